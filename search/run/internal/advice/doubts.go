package advice

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/stat"

	"github.com/nograd-go/nograd/flat"
	"github.com/nograd-go/nograd/search"
	"github.com/nograd-go/nograd/search/mcmc"
	"github.com/nograd-go/nograd/search/run/internal/source"
)

// OnSearch returns the reasons to doubt a search's result. Its held-out loss and accuracy are NaN if it has none.
func OnSearch(t *source.Task, r search.Result, testLoss, testAccuracy float64, constant Constant) (doubts []Code) {
	switch {
	case r.Reason == search.ReachedLoss:
	case r.Loss >= r.StartLoss:
		doubts = append(doubts, NotBelowStart)
	case r.KeptEarlier:
		doubts = append(doubts, NotBelowEarlier)
	case r.Tethered:
		doubts = append(doubts, Tethered)
	case r.Unconverged:
		doubts = append(doubts, Unconverged)
	case r.Unconfirmed:
		doubts = append(doubts, Unconfirmed)
	}
	if t.Func != nil {
		return doubts
	}
	penalty, loss := 0.0, t.Model.Loss()
	for _, x := range r.Best {
		penalty += loss.L1*math.Abs(float64(x)) + loss.L2*float64(x)*float64(x)
	}
	isOffset := func(mean, deviation float64) bool { return math.Abs(mean) > 20*deviation }
	switch {
	case r.Loss-penalty >= constant.Loss && r.Reason != search.ReachedLoss:
		doubts = append(doubts, NotBelowConstant)
	case testLoss-penalty >= constant.TestLoss && (t.TestError == nil || testAccuracy <= constant.TestAccuracy):
		doubts = append(doubts, NoBetterHeldOut)
	case r.Loss-penalty > constant.Loss/100 && hasRawInput(t, isOffset):
		doubts = append(doubts, OffsetInputs)
	}
	return doubts
}

// OnMetrics is OnSearch for a search with constraints, objectives or descriptors. Its loss need not be below the start's, or a constant's.
func OnMetrics(r search.Result) []Code {
	switch {
	case r.KeptStart:
		return []Code{NotBelowStart}
	case r.Unconverged:
		return []Code{Unconverged}
	case r.Unconfirmed:
		return []Code{Unconfirmed}
	}
	return nil
}

// Overfits reports whether the held-out losses of a search's history, some of which are NaN, end far above their least.
// With few parameters for the samples, an earlier vector was only lucky on the held-out ones.
func Overfits(t *source.Task, loss float64, heldOut []float64) bool {
	const samplesForOne = 20
	heldOut = slices.DeleteFunc(slices.Clone(heldOut), math.IsNaN)
	if len(heldOut) == 0 || t.Dim()*samplesForOne < t.Samples() {
		return false
	}
	least, last := slices.Min(heldOut), heldOut[len(heldOut)-1]
	return loss < least && last-least > max(0.25*math.Abs(least), 0.02*(heldOut[0]-least))
}

// OnPosterior returns the reasons to doubt a posterior whose draws have that mean loss. The noise is zero unless it was given.
func OnPosterior(t *source.Task, loss, noise float64, constant Constant, priors []mcmc.Prior) (doubts []Code) {
	// A draw fits worse than the best vector does, by about its parameters' share of the samples.
	allowed := 1.2 + 3*float64(t.Dim())/float64(t.Samples())
	if constant.Loss > 0 && t.Model.Loss().Kind != flat.FormulaLoss && noise == 0 && loss > min(allowed, 4)*constant.Loss {
		doubts = append(doubts, BadFit)
	}
	isFarFromOne := func(mean, deviation float64) bool {
		size := math.Hypot(mean, deviation)
		return size > 10 || size < 0.03
	}
	isDefault := func(p mcmc.Prior) bool { return p.Law == mcmc.Hierarchical && p.From < p.To }
	if slices.ContainsFunc(priors, isDefault) && hasRawInput(t, isFarFromOne) {
		doubts = append(doubts, PriorInputs)
	}
	if last, ok := lastLayer(t.Model.Model); ok && t.Model.Loss().Kind != flat.FormulaLoss {
		if _, spreads, ok := targetMoments(t, last); ok && slices.Max(spreads) > 5*slices.Min(spreads) {
			doubts = append(doubts, SharedNoise)
		}
	}
	return doubts
}

// hasRawInput reports whether the first layer takes its inputs as they are, and one of them is such by its mean and its deviation.
func hasRawInput(t *source.Task, such func(mean, deviation float64) bool) bool {
	const samples, most = 256, 1024
	inputs := t.Train.Data().Inputs()
	if t.Model.IsSimulator() || inputs.Bytes != nil {
		return false
	} else if _, dense := t.Model.Nodes()[0].Layer.(flat.Dense); !dense {
		return false
	}
	rows := spreadOver(inputs.Len(), samples)
	column := make([]float64, len(rows))
	return slices.ContainsFunc(spreadOver(inputs.Width(), most), func(i int) bool {
		for k, row := range rows {
			column[k] = float64(inputs.At(row*inputs.Width() + i))
		}
		mean, deviation := stat.PopMeanStdDev(column, nil)
		return deviation > 0 && such(mean, deviation)
	})
}
