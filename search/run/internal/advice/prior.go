package advice

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"gonum.org/v1/gonum/mat"

	"github.com/nograd-go/nograd/flat"
	"github.com/nograd-go/nograd/internal/seed"
	"github.com/nograd-go/nograd/search/mcmc"
	"github.com/nograd-go/nograd/search/run/internal/source"
)

// StatedPriors returns those in a model's file.
func StatedPriors(model source.Model) (priors []mcmc.Prior) {
	params := model.Params()
	for _, t := range model.Tensors() {
		if text := params[t.Offset].Prior; text != "" {
			priors = append(priors, mcmc.Prior{From: t.Offset, To: t.Offset + t.Shape.Size(), Law: text})
		}
	}
	return priors
}

// DefaultSpace returns the coordinates of a posterior, and the priors of its layers. A layer's tensor gets a normal prior whose deviation is
// inferred too (Neal, "Bayesian learning for neural networks", 1996), on a scale that lets a unit's sum vary a few times as much as its
// inputs. Other parameters and a linear regression get none, so that the data alone decides. The start may be nil.
func DefaultSpace(t *source.Task, frozen []bool, start []float32) (space mcmc.Space) {
	const wide = 3
	layers := start
	if frozen == nil { // Frozen layers are part of the model, but no other start may change the prior.
		layers = nil
	}
	u, model, isFlat := findUnits(t, layers), t.Model, isLinearRegression(t)
	nu := 1.0
	if IsNet(t) { // With Cauchy's tails, two layers trade their scales over many decades, and the chains mix several times more slowly.
		nu = 30
	}
	first, other := model.Init(0), model.Init(1)
	if start == nil {
		start = first
	}
	space.Centre, space.Scale = u.centre, u.scale
	for _, node := range model.AllNodes() {
		_, embeds := node.Layer.(flat.Embedding)
		_, own := node.Layer.(flat.Formula)
		for _, tensor := range node.Tensors {
			from, to := tensor.Offset, tensor.Offset+tensor.Shape.Size()
			mean, deviation := float32(0), float32(1)
			if first[from] == other[from] { // It starts as a constant.
				mean, deviation = first[from], wide*max(1, first[from], -first[from])
			} else if !embeds {
				deviation = float32(wide / math.Sqrt(float64(tensor.Shape[min(1, len(tensor.Shape)):].Size())))
			}
			for i := from; i < to; i++ {
				if own {
					mean, deviation = 0, cmp.Or(max(start[i], -start[i]), 1)
				}
				space.Centre[i] += mean
				space.Scale[i] *= deviation
			}
			if !own && !isFlat {
				space.Priors = append(space.Priors, mcmc.Prior{From: from, To: to, Law: mcmc.Hierarchical, Nu: nu})
			}
		}
	}
	return space
}

// isLinearRegression reports whether a model is one dense layer that predicts numbers, and the data fixes all its weights.
func isLinearRegression(t *source.Task) bool {
	nodes := t.Model.Nodes()
	last, ok := lastLayer(t.Model.Model)
	if _, dense := last.Layer.(flat.Dense); !ok || !dense || last.Act != flat.Identity || IsNet(t) {
		return false
	}
	weights := last.Tensors[0].Shape[1] + len(last.Tensors) - 1
	if t.Samples() < weights+3 { // An unknown noise needs so many for the posterior to have a variance.
		return false
	}
	return len(nodes) > 1 || len(last.In) > 1 || hasFullRank(t, len(last.Tensors) > 1)
}

// hasFullRank reports whether no input is a combination of the others, as the last of a column's categories is if there is a bias.
func hasFullRank(t *source.Task, biased bool) bool {
	const widest, dependent = 2000, 1e-11
	inputs := t.Train.Data().Inputs()
	n := inputs.Width()
	if n > widest {
		return false
	}
	means, row := make([]float64, n), mat.NewVecDense(n, nil)
	for i := 0; biased && i < inputs.Len()*n; i++ {
		means[i%n] += (float64(inputs.At(i)) - means[i%n]) / float64(i/n+1)
	}
	gram := mat.NewSymDense(n, nil)
	for sample := range inputs.Len() {
		for i, mean := range means {
			row.SetVec(i, float64(inputs.At(sample*n+i))-mean)
		}
		gram.SymRankOne(gram, 1, row)
	}
	var factor mat.Cholesky
	if !factor.Factorize(gram) {
		return false
	}
	for i := range n {
		if left := factor.RawU().At(i, i); left*left <= dependent*gram.At(i, i) {
			return false
		}
	}
	return true
}

// Starts returns a start for each of a posterior's chains. Chains that start apart show whether they have mixed.
func Starts(t *source.Task, c mcmc.Config) [][]float32 {
	u := findUnits(t, nil)
	starts := [][]float32{u.start(t.Model, c.Seed)}
	for chain := 1; chain < c.Chains; chain++ {
		start := u.start(t.Model, seed.Derive(c.Seed, uint64(chain)))
		if t.Model.LogPrior() == "" { // That might forbid another start.
			scatterConstants(t.Model, start, seed.Derive(c.Seed, uint64(chain)))
		}
		for i, frozen := range c.Frozen {
			if frozen {
				start[i] = starts[0][i]
			}
		}
		starts = append(starts, start)
	}
	return starts
}

// scatterConstants moves the parameters that every seed starts alike, by up to a fifth of their size.
func scatterConstants(model source.Model, start []float32, key uint64) {
	for offset, p := range model.Params() {
		noise := make([]float32, p.Shape.Size())
		seed.Uniform(noise, key, 0, offset)
		for i := 0; p.Init == flat.Constant && i < len(noise); i++ {
			start[offset+i] += 0.4 * (noise[i] - 0.5) * cmp.Or(start[offset+i], 1)
		}
	}
}

// A Prior names a tensor, and says what its prior is.
type Prior struct {
	Tensor string `json:"tensor"`
	Prior  string `json:"prior"`
}

// DescribePriors returns those of a model's tensors that are not frozen.
func DescribePriors(model source.Model, c mcmc.Config) (priors []Prior) {
	for _, t := range model.Tensors() {
		from, to := t.Offset, t.Offset+t.Shape.Size()
		if c.Frozen != nil && !slices.Contains(c.Frozen[from:to], false) {
			continue
		}
		centre, scale, text := float32(0), float32(1), "flat"
		if c.Scale != nil {
			centre, scale = c.Centre[from], c.Scale[from]
		}
		switch i := slices.IndexFunc(c.Priors, func(p mcmc.Prior) bool { return p.From <= from && from < p.To }); {
		case i >= 0 && c.Priors[i].Law == mcmc.Hierarchical:
			text = fmt.Sprintf("normal(%.3g, s), with s from student_t(%g, 0, %.3g)", centre, max(1, c.Priors[i].Nu), scale)
		case i >= 0:
			text = c.Priors[i].Law
		case c.PriorStd != 0:
			text = fmt.Sprintf("normal(%.3g, %.3g)", centre, float64(scale)*c.PriorStd)
		}
		if c.Lower != nil && !math.IsInf(c.Lower[from], 0) {
			text += fmt.Sprintf(", above %g", c.Lower[from])
		}
		if c.Upper != nil && !math.IsInf(c.Upper[from], 0) {
			text += fmt.Sprintf(", below %g", c.Upper[from])
		}
		priors = append(priors, Prior{t.Name, text})
	}
	if c.LogPrior {
		priors = append(priors, Prior{"log_prior", "as in the model file"})
	}
	switch {
	case c.LogLoss && c.NoisePrior != 0:
		priors = append(priors, Prior{"noise", "half-Cauchy of the targets' spread, integrated out"})
	case c.LogLoss:
		priors = append(priors, Prior{"noise", "flat in its logarithm, integrated out"})
	}
	return priors
}
