package run

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/nograd-go/nograd/eval"
	"github.com/nograd-go/nograd/internal/option"
	"github.com/nograd-go/nograd/internal/spelling"
	"github.com/nograd-go/nograd/search/mcmc"
	"github.com/nograd-go/nograd/search/run/internal/advice"
	"github.com/nograd-go/nograd/search/run/internal/folder"
)

// maxScored bounds the vectors that are scored on held-out data.
const maxScored = 100

// sampling is the method of a sampler.
type sampling struct {
	*Run
	sampler    *mcmc.Sampler
	evaluators *Evaluators
	sums       [2]uint64 // of the draws so far, and of their losses
	spools     *folder.Spools
	saved      int64 // the steps in the latest checkpoint, or -1 after a failure to write one
	seen       diagnosed
}

func newSampling(r *Run) (method, error) {
	sampler, err := r.request.newSampler(r.task)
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

// goal returns the steps at which the chains next stop. With no Steps, those double until the diagnostics hold.
func (s *sampling) goal() int64 {
	if s.request.Steps != 0 {
		return s.request.Steps
	}
	goal := max(1, s.request.Chains.firstSteps)
	for goal < s.taken() {
		goal *= 2
	}
	return goal
}

func (s *sampling) verify(ctx context.Context) (err error) {
	if s.goal() < s.taken() {
		return option.Errorf("%s: the chains have taken %s steps after warm-up; expected {Steps}, which is the total, to be at least that", s.dir, spelling.Count(s.taken()))
	}
	if err := s.request.checkThin(); err != nil || s.store == nil {
		return err
	}
	s.sums, err = s.store.VerifyDraws(ctx, s.sampler, s.label.Sums)
	return err
}

func (s *sampling) ended(summary Summary) bool {
	return summary.Evals == s.sampler.Evals() && summary.Steps == s.goal() && !s.dir.HoldsSpools()
}

func (s *sampling) open(e *Evaluators) (err error) {
	if err := folder.CheckRoom(s.dir, s.sampler, s.goal()); err != nil {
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
	var logPrior eval.Evaluator
	if s.request.Chains.LogPrior {
		var err error
		if logPrior, err = eval.NewLogPrior(s.task.Model.Model); err != nil {
			return nil, refusal{err}
		}
		defer logPrior.Close() //nolint:errcheck // The results are complete by then.
	}
	for goal := s.goal(); ; goal *= 2 {
		summary, err := s.advanceTo(ctx, h, goal, logPrior)
		switch {
		case err != nil || s.request.Steps != 0:
			return summary, err
		case summary.Warning == "":
			summary.Reason = Mixed
			return summary, nil
		case !advice.MayGoOn(s.task, s.sampler, goal, s.request.Chains.firstSteps, s.seen.far) || folder.CheckRoom(s.dir, s.sampler, 2*goal) != nil:
			if s.seen.far {
				summary.Reason = Unmixed
			}
			return summary, nil
		}
		spools, err := s.store.OpenSpools(s.sampler, s.spools.Sums())
		if err != nil {
			return summary, err
		}
		s.spools = spools
	}
}

// cannotBeSampled reports whether a sampler has found a fault of the target itself, so that resuming would be of no use.
func cannotBeSampled(err error) bool {
	return errors.As(err, new(*mcmc.ParameterError)) || errors.Is(err, mcmc.ErrRounding)
}

// advanceTo takes the chains to so many steps, and sums up all their draws.
func (s *sampling) advanceTo(ctx context.Context, h Hooks, goal int64, logPrior eval.Evaluator) (*Summary, error) {
	failure := mcmc.Run(ctx, s.evaluators.Train, s.sampler, mcmc.Options{
		Steps: goal, LogPrior: logPrior, OnDraw: s.spools.Add, OnStep: s.progress(ctx, h, goal),
		CheckpointEvery: s.request.CheckpointEvery, Save: func(*mcmc.Sampler) error { return s.save() },
	})
	switch {
	case cannotBeSampled(failure), failure != nil && s.sampler.Evals() == 0 && reasonFor(ctx, failure) == Failed:
		return nil, refusal{s.nameParameter(failure)}
	case s.saved != s.sampler.Steps(): // No checkpoint counts the latest draws, so the spools stay.
		return nil, failure
	}
	if err := s.spools.Assemble(s.sampler.Draws()); err != nil {
		return nil, firstFailure(ctx, failure, err)
	}
	summary := s.newSummary()
	draws, err := s.dir.OpenDraws(s.header.Float64)
	if err != nil {
		return nil, firstFailure(ctx, failure, err)
	}
	defer draws.Close()
	if err := cmp.Or(failure, s.diagnose(ctx, draws, summary)); err != nil {
		return summary, err
	}
	if err := cmp.Or(s.checkResolution(summary), s.judge(ctx, draws, summary)); err != nil {
		return summary, err
	}
	if summary.Warnings = slices.Clone(summary.Doubts); summary.Warning != "" {
		summary.Warnings = append(summary.Warnings, advice.Unmixed)
	}
	return summary, nil
}

// newSummary returns what the sampler itself knows.
func (s *sampling) newSummary() *Summary {
	c := s.request.Chains
	summary := &Summary{
		Outcome: Outcome{Evals: s.sampler.Evals(), Seconds: s.sampler.Elapsed().Seconds(), Reason: OutOfSteps},
		ChainSummary: ChainSummary{
			Posterior: c.Posterior, Chains: c.Chains, Draws: s.sampler.Draws(), Steps: s.taken(),
			Acceptance: Float(s.sampler.Acceptance()), SamplesPerMove: s.sampler.SamplesPerMove(), Threshold: measured(s.sampler.Threshold()),
		},
	}
	if s.task.Func == nil && (c.Posterior || c.Priors != nil) {
		summary.Priors = advice.DescribePriors(s.task.Model, s.sampler.Config())
	}
	if estimate, standardError, ok := s.sampler.LogEvidence(); ok && !c.LogLoss {
		if c.Posterior {
			estimate += advice.LogNormaliser(s.task, c.Beta, c.Noise)
		}
		summary.LogEvidence, summary.LogEvidenceError = measured(estimate), measured(standardError)
	}
	return summary
}

// progress returns what reports each step. It scores the first chain on held-out data 25 times.
func (s *sampling) progress(ctx context.Context, h Hooks, goal int64) func(*mcmc.Sampler) error {
	if h.Progress == nil {
		return nil
	}
	total, scorer, test := s.request.Chains.Warmup+goal, s.evaluators.newScorer(), unscored
	scored := int64(0)
	return func(sampler *mcmc.Sampler) (err error) {
		params, loss := sampler.State(0)
		if steps := sampler.Steps(); steps%(total/25+1) == 0 && steps != scored {
			scored = steps
			test, err = scorer.score(ctx, params[:s.task.Dim()])
		}
		h.Progress(Progress{float64(sampler.Steps()) / float64(total), sampler.Evals(), sampler.Elapsed(), loss, test.loss, test.accuracy})
		return err
	}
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
	summary.Doubts = advice.OnPosterior(s.task, float64(summary.Loss), s.request.Chains.Noise, constant, s.sampler.Config().Priors)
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
