package run

import (
	"cmp"
	"context"
	"io"

	"github.com/nograd-go/nograd/internal/option"
	"github.com/nograd-go/nograd/internal/spelling"
	"github.com/nograd-go/nograd/search/mcmc"
	"github.com/nograd-go/nograd/search/run/internal/advice"
	"github.com/nograd-go/nograd/search/run/internal/folder"
)

// These bound the memory and time of a summary and its plot, however long the run.
const (
	maxDiagnosed    = 1 << 20 // losses of all chains
	maxScored       = 100     // vectors
	maxTracedChains = 4
	maxTracedDraws  = 400
)

// sampling is the method of a sampler.
type sampling struct {
	*Run
	sampler    *mcmc.Sampler
	evaluators *Evaluators
	sums       [2]uint64 // of the draws so far, and of their losses
	spools     *folder.Spools
	saved      int64 // the steps in the latest checkpoint, or -1 after a failure to write one
}

// newSampling fills in what depends on the data: a posterior's prior, and the starts.
func newSampling(r *Run) (method, error) {
	c, starts := &r.request.Chains, r.request.Starts
	if c.defaultPrior {
		c.Space = advice.Prior(r.task, c.Frozen, starts)
	}
	if starts == nil && c.Posterior {
		starts = advice.Starts(r.task, c.Config)
	} else if starts == nil {
		starts = [][]float32{r.task.Model.Init(c.Seed)}
	}
	sampler, err := mcmc.New(starts, c.Config)
	return &sampling{Run: r, sampler: sampler}, err
}

func loadSampling(r *Run) (method, error) {
	sampler, err := mcmc.Load(r.dir.File(folder.CheckpointFile))
	if err != nil {
		return nil, err
	}
	c := sampler.Config()
	draw, _ := sampler.State(0)
	agrees := sameJSON(c, r.request.Chains.Config) && len(draw) == r.task.Dim()*max(1, c.Length)
	r.request.Chains.Config = c
	return &sampling{Run: r, sampler: sampler}, r.readLabel(sampler.Label, agrees)
}

// taken returns the steps of each chain after warm-up.
func (s *sampling) taken() int64 { return max(0, s.sampler.Steps()-s.request.Chains.Warmup) }

func (s *sampling) verify(ctx context.Context) (err error) {
	if s.request.Steps < s.taken() {
		return option.Errorf("%s: the chains have taken %s steps after warm-up; expected {Steps}, which is the total, to be at least that", s.dir, spelling.Count(s.taken()))
	}
	if err := s.request.checkThin(); err != nil || s.store == nil {
		return err
	}
	s.sums, err = s.store.VerifyDraws(ctx, s.sampler, s.label.Sums)
	return err
}

func (s *sampling) ended(summary Summary) bool {
	return summary.Evals == s.sampler.Evals() && summary.Steps == s.request.Steps && !s.dir.HoldsSpools()
}

func (s *sampling) open(e *Evaluators) (err error) {
	if err := folder.CheckRoom(s.dir, s.sampler, s.request.Steps); err != nil {
		return err
	}
	s.evaluators = e
	s.spools, err = s.store.OpenSpools(s.sampler, s.sums)
	return err
}

func (s *sampling) close() {
	if s.spools != nil {
		s.spools.Close()
	}
}

func (s *sampling) save() error {
	s.saved = -1
	sums, err := s.spools.Sync()
	if err != nil {
		return err
	}
	s.sampler.Label = folder.Label{ID: s.header.ID, Sums: sums}.String()
	if err := s.saveCheckpoint(s.sampler.WriteCheckpoint); err != nil {
		return err
	}
	s.saved = s.sampler.Steps()
	return nil
}

func (s *sampling) advance(ctx context.Context, h Hooks) (*Summary, error) {
	failure := mcmc.Run(ctx, s.evaluators.Train, s.sampler, mcmc.Options{
		Steps: s.request.Steps, OnDraw: s.spools.Add, OnStep: s.progress(ctx, h),
		CheckpointEvery: s.request.CheckpointEvery, Save: func(*mcmc.Sampler) error { return s.save() },
	})
	switch {
	case failure != nil && s.sampler.Steps() == 0 && reasonFor(ctx, failure) == Failed:
		return nil, refusal{failure}
	case s.saved != s.sampler.Steps(): // No checkpoint counts the latest draws, so the spools stay.
		return nil, failure
	}
	if err := s.spools.Assemble(s.sampler.Draws()); err != nil {
		return nil, firstFailure(ctx, failure, err)
	}
	summary := &Summary{
		Outcome: Outcome{Evals: s.sampler.Evals(), Seconds: s.sampler.Elapsed().Seconds(), Reason: OutOfSteps},
		ChainSummary: ChainSummary{
			Chains: s.request.Chains.Chains, Draws: s.sampler.Draws(), Steps: s.taken(),
			Acceptance: Float(s.sampler.Acceptance()), SamplesPerMove: s.sampler.SamplesPerMove(),
		},
	}
	draws, err := s.dir.OpenDraws()
	if err != nil {
		return nil, firstFailure(ctx, failure, err)
	}
	defer draws.Close()
	if err := cmp.Or(failure, s.diagnose(ctx, draws, summary)); err != nil {
		return summary, err
	}
	return summary, s.judge(ctx, draws, summary)
}

// progress returns what reports each step. It scores the first chain on held-out data 25 times.
func (s *sampling) progress(ctx context.Context, h Hooks) func(*mcmc.Sampler) error {
	if h.Progress == nil {
		return nil
	}
	total, scorer, test := s.request.Chains.Warmup+s.request.Steps, s.evaluators.newScorer(), unscored
	return func(sampler *mcmc.Sampler) (err error) {
		params, loss := sampler.State(0)
		if sampler.Steps()%(total/25+1) == 0 {
			test, err = scorer.score(ctx, params[:s.task.Dim()])
		}
		h.Progress(Progress{float64(sampler.Steps()) / float64(total), sampler.Evals(), sampler.Elapsed(), loss, test.loss, test.accuracy})
		return err
	}
}

// diagnose says how well the chains have mixed, in their loss and in their predictions.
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
	d := mcmc.Diagnose(losses)
	summary.Loss, summary.DiagnosticsThin = Float(sum/(float64(draws.Len)*float64(draws.Chains))), thin
	summary.BulkESS, summary.TailESS, summary.RHat, summary.Warning = Float(d.BulkESS), Float(d.TailESS), Float(d.RHat), d.Warning

	predictions, ok, err := advice.DiagnosePredictions(ctx, s.task, draws)
	if ok {
		summary.PredictionRHat, summary.PredictionESS = new(Float(predictions.RHat)), new(Float(predictions.BulkESS))
		summary.Warning = cmp.Or(d.Warning, predictions.Warning)
	}
	if summary.Warning != "" {
		summary.Advice = advice.OnMixing(s.task, s.sampler, d.RHat, losses)
	}
	return err
}

// judge scores the draws on held-out data, and sets a posterior beside a constant prediction.
func (s *sampling) judge(ctx context.Context, draws *folder.Draws, summary *Summary) error {
	if s.evaluators.Test != nil {
		test, vectors, err := s.scoreDraws(ctx, draws)
		if err != nil {
			return err
		}
		summary.Score, summary.TestVectors = s.evaluators.export(test), vectors
	}
	if !s.request.Chains.Posterior {
		return nil
	}
	constant, err := advice.BestConstant(ctx, s.task)
	summary.ConstantLoss = measured(constant.Loss)
	summary.Doubts = advice.OnPosterior(s.task, float64(summary.Loss), constant, s.request.Chains.defaultPrior)
	return err
}

// scoreDraws returns the mean held-out score of some vectors, which are spread
// evenly over the chains and their draws, and take turns within a trajectory.
func (s *sampling) scoreDraws(ctx context.Context, draws *folder.Draws) (mean heldOut, vectors int64, err error) {
	scorer, dim, length := s.evaluators.newScorer(), s.task.Dim(), max(1, s.request.Chains.Length)
	all, draw := int64(draws.Chains)*draws.Len, make([]float32, dim*length)
	vectors = min(maxScored, all*int64(length))
	for i := range vectors {
		at := (2*i + 1) * all / (2 * vectors)
		if err := draws.Read(draw, int(at/draws.Len), at%draws.Len); err != nil {
			return unscored, 0, err
		}
		test, err := scorer.score(ctx, draw[int(i)%length*dim:][:dim])
		if err != nil {
			return unscored, 0, err
		}
		mean.loss += test.loss
		mean.accuracy += test.accuracy
	}
	return heldOut{mean.loss / float64(vectors), mean.accuracy / float64(vectors)}, vectors, nil
}

func (s *sampling) plot(h Hooks) (string, func(io.Writer) error) {
	if h.Trace == nil {
		return folder.TraceFile, nil
	}
	return folder.TraceFile, func(w io.Writer) error {
		t, err := s.trace()
		if err != nil {
			return err
		}
		return h.Trace(w, t)
	}
}

func (s *sampling) trace() (Trace, error) {
	draws, err := s.dir.OpenDraws()
	if err != nil {
		return Trace{}, err
	}
	defer draws.Close()
	c, first := s.request.Chains, make([]float32, 1)
	lines := min(c.Chains, maxTracedChains)
	t := Trace{Algorithm: c.Algorithm, Chains: c.Chains, Loss: make([][]float64, lines), Parameter: make([][]float64, lines)}
	for draw, stride := int64(0), advice.Stride(1, draws.Len, maxTracedDraws); draw < draws.Len; draw += stride {
		t.Steps = append(t.Steps, float64((draw+1)*c.Thin))
		for chain := range lines {
			loss, err := draws.Loss(chain, draw)
			if err := cmp.Or(err, draws.Read(first, chain, draw)); err != nil {
				return t, err
			}
			t.Loss[chain], t.Parameter[chain] = append(t.Loss[chain], loss), append(t.Parameter[chain], float64(first[0]))
		}
	}
	return t, nil
}
