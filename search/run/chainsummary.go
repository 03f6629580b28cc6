package run

import (
	"bufio"
	"cmp"
	"context"
	"encoding/binary"
	"io"
	"math"
	"slices"

	"gonum.org/v1/gonum/stat"

	"github.com/nograd-go/nograd/flat"
	"github.com/nograd-go/nograd/search"
	"github.com/nograd-go/nograd/search/mcmc"
)

// These bound the memory and time of a summary, however long the run.
const (
	maxDiagnosed   = 1 << 20 // losses of all chains,
	leastDiagnosed = 16      // unless that leaves a chain fewer than these
	maxScored      = 100     // vectors
)

// A ChainSummary is the content of a sampler's summary.json.
type ChainSummary struct {
	Loss         Float  `json:"loss"`
	ConstantLoss *Float `json:"constant_loss,omitempty"` // of a posterior: that of the best constant prediction
	Score
	TestVectors     int64         `json:"test_vectors,omitzero"`
	Acceptance      Float         `json:"acceptance"`
	BulkESS         Float         `json:"ess_bulk"`
	TailESS         Float         `json:"ess_tail"`
	RHat            Float         `json:"rhat"`
	PredictionRHat  *Float        `json:"prediction_rhat,omitempty"` // the worst among some outputs; nil if there are none
	PredictionESS   *Float        `json:"prediction_ess,omitempty"`
	DiagnosticsThin int64         `json:"diagnostics_thin"`
	Warning         string        `json:"warning,omitzero"`
	SamplesPerMove  float64       `json:"samples_per_move,omitzero"` // with minibatches
	Chains          int           `json:"chains"`
	Draws           int64         `json:"draws"`
	Steps           int64         `json:"steps"`
	Evals           int64         `json:"evals"`
	Seconds         float64       `json:"seconds"`
	Reason          search.Reason `json:"reason"`

	Advice   Advice   `json:"advice,omitzero"`   // on the warning
	Doubts   []Advice `json:"doubts,omitempty"`  // of a posterior
	Checksum string   `json:"checksum,omitzero"` // of the rest, and the run's id

	Unchanged bool `json:"-"` // the run had finished before
}

// SummarizeChains returns what can be said of chains that have ended, from the losses of each one's draws.
func SummarizeChains(s *mcmc.Sampler, losses [][]float64) ChainSummary {
	d, c := mcmc.Diagnose(losses), s.Config()
	return ChainSummary{
		Loss: Float(stat.Mean(slices.Concat(losses...), nil)), Acceptance: Float(s.Acceptance()),
		BulkESS: Float(d.BulkESS), TailESS: Float(d.TailESS), RHat: Float(d.RHat), DiagnosticsThin: 1, Warning: d.Warning,
		Chains: c.Chains, Draws: s.Draws(), Steps: max(0, s.Steps()-c.Warmup),
		SamplesPerMove: s.SamplesPerMove(), Evals: s.Evals(), Seconds: s.Elapsed().Seconds(), Reason: OutOfSteps,
	}
}

// summarise reads the assembled draws. Once ctx has ended it leaves out the held-out score.
func (r *Chains) summarise(ctx context.Context, e *Evaluators) (ChainSummary, error) {
	config, draws := r.sampler.Config(), r.sampler.Draws()
	thin := strideFor(draws, int64(max(leastDiagnosed, maxDiagnosed/config.Chains)))
	losses, mean, err := readLosses(r.losses(), draws, thin)
	if err != nil {
		return ChainSummary{}, err
	}
	s := SummarizeChains(r.sampler, losses)
	s.Loss, s.DiagnosticsThin, s.Reason = Float(mean), thin, Interrupted
	switch d, ok, err := r.diagnosePredictions(ctx); {
	case err != nil && reasonFor(ctx, err) == Interrupted:
		return s, nil
	case err != nil:
		return s, err
	case ok:
		s.PredictionRHat, s.PredictionESS = new(Float(d.RHat)), new(Float(d.BulkESS))
		s.Warning = cmp.Or(s.Warning, predictionWarning(d, config.Chains))
	}
	if s.Warning != "" {
		s.Advice = r.advise(s, losses)
	}
	if s.Steps < r.Steps {
		return s, nil
	}
	if e.Test != nil {
		test, vectors, err := r.scoreDraws(ctx, e.newScorer())
		if err != nil && reasonFor(ctx, err) == Interrupted {
			return s, nil
		} else if err != nil {
			return s, err
		}
		s.Score, s.TestVectors = e.export(test), vectors
	}
	if r.Config().Posterior {
		constant, _, err := bestConstant(context.WithoutCancel(ctx), r.task)
		if err != nil {
			return s, err
		} else if !math.IsNaN(constant) {
			s.ConstantLoss = new(Float(constant))
		}
		s.Doubts = r.doubtPosterior(mean, constant)
	}
	s.Reason = OutOfSteps
	return s, nil
}

// advise says what would help chains that have not mixed.
func (r *Chains) advise(s ChainSummary, losses [][]float64) Advice {
	const enough = 100 // draws to judge by
	c, model := r.Config(), r.task.Model
	// Hidden units can trade scales, or saturate, and a softmax ignores a shift: the loss is flat for ever in some directions.
	_, classifies := model.ClassAxis()
	hidden := len(slices.DeleteFunc(model.AllNodes(), func(n flat.Node) bool { return len(n.Tensors) == 0 })) > 1
	tuned := c.Algorithm != "elliptical" && (c.Algorithm != "trajectory" || c.Length == 1)
	untuned := tuned && (s.Acceptance < 0.03 || s.Acceptance > 0.9 && c.Algorithm != "pcn")
	learns := c.Algorithm == "adaptive" || c.Algorithm == "demc"
	switch {
	case c.PriorStd == 0 && (hidden || classifies):
		return NeedsPrior
	case len(losses[0]) < enough:
		return MoreSteps
	case untuned && c.Step != 0 && !learns:
		return OtherStep
	case untuned, learns && s.RHat > 1.1, slices.ContainsFunc(losses, stillFalling):
		return LongerWarmup
	}
	return MoreSteps
}

// stillFalling reports whether a chain's losses start far above where they settle.
func stillFalling(losses []float64) bool {
	mean, deviation := stat.MeanStdDev(losses[len(losses)/2:], nil)
	return stat.Mean(losses[:len(losses)/10], nil) > mean+5*deviation
}

// strideFor returns the least stride that visits no more than most of n things.
func strideFor(n, most int64) int64 { return max(1, (n+most-1)/most) }

// readLosses returns every thin'th loss of each chain, and the mean of all losses.
func readLosses(s series[float64], draws, thin int64) (chains [][]float64, mean float64, err error) {
	file, err := s.open(draws)
	if err != nil {
		return nil, 0, err
	}
	defer file.close()
	chains = make([][]float64, s.chains)
	in, word, sum := bufio.NewReaderSize(nil, 64<<10), make([]byte, 8), 0.0
	for chain := range chains {
		in.Reset(file.from(chain, 0))
		chains[chain] = make([]float64, 0, draws/thin+1)
		for draw := range draws {
			if _, err := io.ReadFull(in, word); err != nil {
				return nil, 0, err
			}
			loss := math.Float64frombits(binary.LittleEndian.Uint64(word))
			if sum += loss; draw%thin == 0 {
				chains[chain] = append(chains[chain], loss)
			}
		}
	}
	return chains, sum / (float64(draws) * float64(s.chains)), nil
}

// scoreDraws returns the mean held-out score of some vectors, which are spread
// evenly over the chains and their draws, and take turns within a trajectory.
func (r *Chains) scoreDraws(ctx context.Context, scorer *scorer) (mean heldOut, vectors int64, err error) {
	draws, dim := r.draws(), scorer.Train.Dim()
	file, err := draws.open(r.sampler.Draws())
	if err != nil {
		return unscored, 0, err
	}
	defer file.close()
	all, length, draw := int64(draws.chains)*file.draws, int64(draws.each[0]/dim), make([]float32, draws.each[0])
	vectors = min(maxScored, all*length)
	for i := range vectors {
		at := (2*i + 1) * all / (2 * vectors)
		if err := binary.Read(file.from(int(at/file.draws), at%file.draws), binary.LittleEndian, draw); err != nil {
			return unscored, 0, err
		}
		test, err := scorer.score(ctx, draw[int(i%length)*dim:][:dim])
		if err != nil {
			return unscored, 0, err
		}
		mean.loss += test.loss
		mean.accuracy += test.accuracy
	}
	return heldOut{mean.loss / float64(vectors), mean.accuracy / float64(vectors)}, vectors, nil
}
