package advice

import (
	"cmp"
	"math"
	"slices"

	"gonum.org/v1/gonum/stat"

	"github.com/nograd-go/nograd/flat"
	"github.com/nograd-go/nograd/search"
	"github.com/nograd-go/nograd/search/run/internal/source"
)

// units give each parameter a natural centre and size. They are 0 and 1, but for the last
// layer of a regression whose targets are far from those: it takes their mean and spread.
type units struct{ centre, scale []float32 }

// start returns the model's initial vector in the units.
func (u units) start(model source.Model, seed uint64) []float32 {
	start := model.Init(seed)
	for i, x := range start {
		start[i] = u.centre[i] + float32(u.scale[i]*x)
	}
	return start
}

// Place returns the start and the scale of a model's search. If start is nil, that is the model's initial vector
// with the last layer of a regression at the targets' mean and spread. The scale is [search.Scales] in those units.
func Place(t *source.Task, start []float32, c search.Config) (_, scale []float32) {
	u := findUnits(t, start)
	if start == nil {
		start = u.start(t.Model, c.Seed)
	}
	scale = search.Scales(t.Model.Model)
	if max(c.Sigma, c.LearningRate) <= 1 { // Larger steps are in the targets' units already.
		for i := range scale {
			scale[i] *= u.scale[i]
		}
	}
	return start, scale
}

// findUnits takes a start for the layers before the last, or nil for the initial ones.
func findUnits(t *source.Task, start []float32) units {
	n := t.Model.Len()
	u := units{make([]float32, n), slices.Repeat([]float32{1}, n)}
	last, ok := lastLayer(t.Model.Model)
	if !ok {
		return u
	}
	weight, biased := last.Tensors[0], len(last.Tensors) > 1
	means, spreads, ok := targetMoments(t, last)
	if !ok {
		return u
	}
	features := 0.0
	for row, mean := range means {
		spread := cmp.Or(spreads[row], math.Abs(mean), 1)
		if !biased {
			spread = math.Hypot(spread, mean)
		}
		if spread >= 0.25 && spread <= 2 && math.Abs(mean) <= 1 || last.Act != flat.Identity && mean <= 1 {
			continue
		}
		if features == 0 {
			features = featureSize(t, weight, start)
		}
		width := weight.Shape[1:].Size()
		for i := range width {
			u.scale[weight.Offset+row*width+i] = float32(min(1e30, max(1e-30, spread/features)))
		}
		if biased {
			at := last.Tensors[1].Offset + row
			u.centre[at], u.scale[at] = float32(mean), float32(max(1e-30, spread))
		}
	}
	return u
}

// lastLayer finds a dense layer or a convolution whose sums are the outputs of a regression.
func lastLayer(model *flat.Model) (flat.Node, bool) {
	kind := model.Loss().Kind
	if _, classifies := model.ClassAxis(); classifies || kind == 0 || kind == flat.BinaryCrossEntropy {
		return flat.Node{}, false
	}
	for _, n := range slices.Backward(model.Nodes()) {
		switch n.Layer.(type) {
		case flat.Dense, flat.Conv:
			linear := n.Act == flat.Identity || n.Act == flat.ReLU || n.Act == flat.Softplus // The last two are, for large positive targets.
			return n, linear && model.Output().Size()%n.Tensors[0].Shape[0] == 0
		case flat.Flatten, flat.Reshape, flat.GlobalAvgPool:
			if n.Act == flat.Identity && n.From == "" {
				continue
			}
		}
		break
	}
	return flat.Node{}, false
}

// targetMoments returns the mean and the deviation of the targets for each of the last layer's units.
// A unit that a formula takes for something else, such as the logarithm of a deviation, gets a centre and a scale for that.
func targetMoments(t *source.Task, last flat.Node) (means, spreads []float64, ok bool) {
	labels, outputs, rows := t.Train.Data().Labels(), t.Model.Output().Size(), last.Tensors[0].Shape[0]
	if width := labels.Width(); width != outputs && width != 1 {
		return nil, nil, false
	}
	unit := func(output int) int { return output % rows }
	if _, ok := last.Layer.(flat.Conv); ok {
		unit = func(output int) int { return output * rows / outputs }
	}
	const most = 1 << 20
	columns := make([][]float64, rows)
	for sample := 0; sample < labels.Len(); sample += 1 + labels.Len()/max(64, most/outputs) {
		for i := range outputs {
			columns[unit(i)] = append(columns[unit(i)], float64(labels.At(sample*labels.Width()+i%labels.Width())))
		}
	}
	for _, column := range columns {
		mean, spread := stat.PopMeanStdDev(column, nil)
		means, spreads = append(means, mean), append(spreads, spread)
	}
	if t.Model.Loss().Kind != flat.FormulaLoss {
		return means, spreads, true
	}
	return casting{t.Train, means, spreads, unit}.units()
}

// featureSize returns the root mean square of the last layer's inputs, or 1 if that is near enough. It
// finds that from the outputs of some samples, for random weights.
func featureSize(t *source.Task, weight flat.Tensor, start []float32) float64 {
	const seeds, samples = 8, 64
	batch := spreadOver(t.Train.Data().Len(), samples)
	workspace, outputs := t.Train.NewWorkspace(), make([]float32, len(batch)*t.Model.Output().Size())
	var outer, inner float64
	for seed := range uint64(seeds) {
		params := t.Model.Init(seed)
		if start != nil {
			copy(params[:weight.Offset], start)
		}
		workspace.BatchOutputs(outputs, params, batch)
		outer += squares(outputs) / float64(len(outputs))
		inner += squares(params[weight.Offset:][:weight.Shape.Size()]) / float64(weight.Shape[0])
	}
	if size := math.Sqrt(outer / inner); size > 0 && size < 0.25 || size > 2 && !math.IsInf(size, 0) {
		return size
	}
	return 1
}

func squares(values []float32) (sum float64) {
	for _, v := range values {
		sum += float64(float64(v) * float64(v))
	}
	return sum
}

// spreadOver returns up to most of so many indices, evenly spaced.
func spreadOver(n, most int) []int {
	indices := make([]int, min(n, most))
	for i := range indices {
		indices[i] = int((2*int64(i) + 1) * int64(n) / int64(2*len(indices)))
	}
	return indices
}
