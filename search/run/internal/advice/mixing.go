package advice

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat"

	"github.com/nograd-go/nograd/eval/ensemble"
	"github.com/nograd-go/nograd/flat"
	"github.com/nograd-go/nograd/search/mcmc"
	"github.com/nograd-go/nograd/search/run/internal/folder"
	"github.com/nograd-go/nograd/search/run/internal/source"
)

// Stride returns the step between the draws to diagnose, so that all chains together give about that many at most.
func Stride(chains int, draws, most int64) int64 {
	const least = 16 // for each chain
	each := max(least, most/int64(chains))
	return max(1, (draws+each-1)/each)
}

// DiagnosePredictions returns the worst diagnostics among some outputs of some training samples, from about so many vectors.
// Chains can agree on the loss and yet predict differently. It reports false if there is nothing to judge by.
func DiagnosePredictions(ctx context.Context, t *source.Task, draws *folder.Draws, vectors int64) (worst mcmc.Diagnostics, ok bool, err error) {
	const samples, outputs = 8, 2
	if t.Func != nil || t.Model.IsSimulator() || draws.Len == 0 {
		return worst, false, nil
	}
	model := t.Model
	batch, size := spreadOver(t.Samples(), samples), model.Output().Size()
	var watched []int
	for sample := range batch {
		for k := range min(size, outputs) {
			watched = append(watched, sample*size+(sample*outputs+k)*max(1, size/(samples*outputs))%size)
		}
	}
	values := make([][][]float64, len(watched)) // by output, chain and draw
	for i := range values {
		values[i] = make([][]float64, draws.Chains)
	}
	mean, workspace, vector := ensemble.Mean(model.Model), t.Train.NewWorkspace(), make([]float32, model.Len())
	prediction, stride := make([]float32, len(batch)*size), Stride(draws.Chains, draws.Len, vectors)
	for chain := range draws.Chains {
		for draw := int64(0); draw < draws.Len; draw += stride {
			if err := cmp.Or(ctx.Err(), draws.Read(vector, chain, draw)); err != nil {
				return worst, false, err
			}
			workspace.BatchOutputs(prediction, vector, batch)
			prediction = mean.AppendProbabilities(prediction[:0], prediction)
			for i, at := range watched {
				values[i][chain] = append(values[i][chain], float64(prediction[at]))
			}
		}
	}
	for _, chains := range values {
		switch d := mcmc.Diagnose(chains); {
		case math.IsNaN(d.BulkESS): // An output may well be constant.
		case !ok:
			worst, ok = d, true
		default:
			worst.RHat, worst.BulkESS = max(worst.RHat, d.RHat), min(worst.BulkESS, d.BulkESS)
		}
	}
	if ok {
		worst.Warning = predictionWarning(worst, draws.Chains)
	}
	return worst, ok, nil
}

// predictionWarning allows a higher R-hat than for the loss, since it is the worst of many.
func predictionWarning(d mcmc.Diagnostics, chains int) string {
	const mostRHat, leastESS = 1.05, 40 // for each chain
	switch {
	case d.RHat > mostRHat:
		return fmt.Sprintf("the chains predict differently: the R-hat of predictions is %.3f, and should be at most %g", d.RHat, mostRHat)
	case d.BulkESS < float64(leastESS*chains):
		return fmt.Sprintf("the predictions have not mixed enough: their effective sample size is %d, and should be at least %d", int(d.BulkESS), leastESS*chains)
	}
	return ""
}

// OnMixing says what would help chains that have not mixed. The losses are those of each chain's draws.
func OnMixing(t *source.Task, s *mcmc.Sampler, rHat float64, losses [][]float64) Code {
	const enough = 100 // draws to judge by
	c, accepted := s.Config(), s.Acceptance()
	tuned := !slices.Contains([]string{"elliptical", "smc"}, c.Algorithm) && (c.Algorithm != "trajectory" || c.Length == 1)
	untuned := tuned && (accepted < 0.03 || accepted > 0.9 && c.Algorithm != "pcn" && c.Algorithm != "hmc")
	learns := c.Algorithm == "adaptive" || c.Algorithm == "demc"
	switch {
	case c.PriorStd == 0 && c.Priors == nil && t.Func == nil && hasFlatDirections(t.Model):
		return NeedsPrior
	case len(losses[0]) < enough, c.Algorithm == "smc":
		return MoreSteps
	case untuned && c.Step != 0 && !learns:
		return OtherStep
	case untuned, learns && rHat > 1.1, slices.ContainsFunc(losses, stillFalling):
		return LongerWarmup
	}
	return MoreSteps
}

// hasFlatDirections reports whether the loss stays the same for ever in some directions. That is so if
// hidden units can trade scales or saturate, or if a softmax ignores a shift.
func hasFlatDirections(model source.Model) bool {
	_, classifies := model.ClassAxis()
	layers := slices.DeleteFunc(model.AllNodes(), func(n flat.Node) bool { return len(n.Tensors) == 0 })
	return classifies || len(layers) > 1
}

// stillFalling reports whether a chain's losses start far above where they settle.
func stillFalling(losses []float64) bool {
	mean, deviation := stat.MeanStdDev(losses[len(losses)/2:], nil)
	return stat.Mean(losses[:len(losses)/10], nil) > mean+5*deviation
}

// FindRidge returns a parameter that varies widely, but that the ones before it fix to within the rounding of float32, or −1.
// Chains on an endless ridge stop there. The draws are by parameter, and then chain.
func FindRidge(draws [][][]float64) int {
	const mostParameters, values, rounding = 100, 1000, 0x1p-21
	var basis [][]float64
	for k, chains := range draws[:min(len(draws), mostParameters)] {
		all := slices.Concat(chains...)
		if len(all) < values {
			break
		}
		column := make([]float64, values)
		for i, at := range spreadOver(len(all), values) {
			column[i] = all[at]
		}
		size := floats.Norm(column, 2)
		floats.AddConst(-stat.Mean(column, nil), column)
		spread := floats.Norm(column, 2)
		for _, unit := range basis {
			floats.AddScaled(column, -floats.Dot(column, unit), unit)
		}
		left := floats.Norm(column, 2)
		if left < rounding*size && spread > size/10 && len(slices.Compact(all)) > values/2 {
			return k
		}
		if left > 0 {
			basis = append(basis, floats.ScaleTo(column, 1/left, column))
		}
	}
	return -1
}
