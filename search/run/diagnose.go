package run

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"

	"github.com/nograd-go/nograd/search/mcmc"
	"github.com/nograd-go/nograd/search/run/internal/advice"
	"github.com/nograd-go/nograd/search/run/internal/folder"
)

// These bound the memory and time of the diagnostics, however long the run.
const (
	maxDiagnosed       = 1 << 20 // losses of all chains
	maxListed          = 1000    // parameters
	maxPredicted       = 1 << 14 // vectors
	maxParameterDraws  = 1 << 17 // of one parameter
	maxParameterValues = 1 << 24 // of all together
)

// Chains are far from mixing above these values of R-hat: of a parameter or the loss, and of a net's predictions.
const farRHat, farPredictionRHat = 1.05, 1.1

// diagnosed is the draws that the diagnostics have looked at, which the plots show too.
type diagnosed struct {
	losses       [][]float64   // by chain
	columns      [][][]float64 // by parameter, and then chain
	names        []string      // of those parameters
	columnStride int64
	far          bool // the chains are far from mixing
}

// parameterNames returns a name for each parameter of a draw.
func (s *sampling) parameterNames() []string {
	if s.task.Func == nil {
		return s.task.Model.Names()
	}
	names := make([]string, s.task.Dim())
	for i := range names {
		names[i] = fmt.Sprintf("params[%d]", i)
	}
	return names
}

// nameParameter puts the parameter's name in an error that has its index.
func (s *sampling) nameParameter(err error) error {
	if e, ok := errors.AsType[*mcmc.ParameterError](err); ok {
		return fmt.Errorf("%s: %w", s.parameterNames()[e.Index], e.Cause)
	}
	return err
}

// diagnose says how well the chains have mixed: in their loss, in each parameter, and in their predictions.
func (s *sampling) diagnose(ctx context.Context, draws *folder.Draws, summary *Summary) error {
	thin, sum := advice.Stride(draws.Chains, draws.Len, maxDiagnosed), 0.0
	losses := make([][]float64, draws.Chains)
	err := draws.EachLoss(func(chain int, draw int64, loss float64) {
		sum += loss
		if draw%thin == 0 {
			losses[chain] = append(losses[chain], loss)
		}
	})
	if err != nil {
		return err
	}
	s.seen = diagnosed{losses: losses}
	d := mcmc.Diagnose(losses)
	summary.Loss, summary.DiagnosticsThin = Float(sum/(float64(draws.Len)*float64(draws.Chains))), thin
	summary.BulkESS, summary.TailESS, summary.RHat = Float(d.BulkESS), Float(d.TailESS), Float(d.RHat)

	worst, err := s.diagnoseParameters(draws, summary)
	if err != nil {
		return err
	}
	isNet := advice.IsNet(s.task)
	if summary.Parameters != nil && !isNet {
		summary.Warning, s.seen.far = worst.Warning, !(worst.RHat <= farRHat) && draws.Chains > 1
	}
	// A constant loss, as on a flat target or at the distance zero, is no fault if the parameters have mixed.
	if isConstant := math.IsNaN(d.BulkESS) && summary.Parameters != nil && !isNet; d.Warning != "" && !isConstant {
		summary.Warning = cmp.Or(summary.Warning, "judging by the loss, "+d.Warning)
	}
	err = s.diagnosePredictions(ctx, draws, summary, isNet)
	if (!isNet || summary.PredictionRHat == nil) && d.RHat > farPredictionRHat {
		s.seen.far = true
	}
	if summary.Warning != "" {
		summary.Advice = advice.OnMixing(s.task, s.sampler, d.RHat, losses)
	}
	return err
}

// diagnosePredictions lets them decide if the parameters cannot. Otherwise it only reports on them, from fewer draws.
func (s *sampling) diagnosePredictions(ctx context.Context, draws *folder.Draws, summary *Summary, isNet bool) error {
	decide, vectors := isNet || summary.Parameters == nil, int64(maxPredicted)
	if !decide {
		vectors /= 4
	}
	predictions, ok, err := advice.DiagnosePredictions(ctx, s.task, draws, vectors)
	if !ok {
		return err
	}
	summary.PredictionRHat, summary.PredictionESS = new(Float(predictions.RHat)), new(Float(predictions.BulkESS))
	if !decide {
		return nil
	}
	if isNet && s.request.Chains.Posterior { // Its loss mixes more slowly, and matters less.
		summary.Warning = ""
	}
	summary.Warning = cmp.Or(summary.Warning, predictions.Warning)
	s.seen.far = s.seen.far || predictions.RHat > farPredictionRHat
	return nil
}

// diagnoseParameters lists the free parameters, if they are few enough, and returns the worst one's diagnostics with its name in the warning.
func (s *sampling) diagnoseParameters(draws *folder.Draws, summary *Summary) (worst mcmc.Diagnostics, err error) {
	var free []int
	frozen := s.sampler.Config().Frozen
	for i := 0; i < s.task.Dim() && len(free) <= maxListed; i++ {
		if frozen == nil || !frozen[i] {
			free = append(free, i)
		}
	}
	listed := len(free) <= maxListed
	if !listed {
		free = free[:1] // for the trace
	}
	s.seen.columnStride = advice.Stride(draws.Chains, draws.Len, min(maxParameterDraws, maxParameterValues/int64(len(free))))
	if s.seen.columns, err = draws.Columns(free, s.seen.columnStride); err != nil || !listed {
		s.seen.names = []string{fmt.Sprint("parameter ", free[0])}
		return worst, err
	}
	names := s.parameterNames()
	for k, i := range free {
		d := mcmc.Diagnose(s.seen.columns[k])
		s.seen.names = append(s.seen.names, names[i])
		summary.Parameters = append(summary.Parameters, Parameter{
			names[i], Float(d.Mean), Float(d.Deviation), Float(d.Quantiles[0]), Float(d.Quantiles[1]), Float(d.Quantiles[2]),
			Float(d.RHat), Float(d.BulkESS), Float(d.TailESS),
		})
		if d.Warning != "" && (worst.Warning == "" || !(d.RHat <= worst.RHat) && !math.IsNaN(worst.RHat)) {
			worst = d
			worst.Warning = "for " + names[i] + ", " + d.Warning
		}
	}
	return worst, nil
}

// checkResolution refuses a posterior of which float32 holds only a few values, although its chains move,
// or whose chains only rounding has stopped.
func (s *sampling) checkResolution(summary *Summary) error {
	const leastSteps = 2
	if k := advice.FindRidge(s.seen.columns); k >= 0 && s.request.Chains.Posterior && summary.Parameters != nil {
		return fmt.Errorf("%s: %w", s.seen.names[k], mcmc.ErrImproper)
	}
	for _, p := range summary.Parameters {
		step := math.Ldexp(0x1p-23, math.Ilogb(float64(p.Mean)))
		if s.request.Chains.Posterior && summary.Acceptance > 0.05 && summary.Draws >= 100 && float64(p.SD) < leastSteps*step {
			return fmt.Errorf("%s: %w", p.Name, mcmc.ErrTooNarrow)
		}
	}
	return nil
}
