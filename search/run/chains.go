package run

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/nograd-go/nograd/internal/option"
	"github.com/nograd-go/nograd/internal/spelling"
	"github.com/nograd-go/nograd/search/mcmc"
)

// ChainOptions say how long chains run, and on what.
type ChainOptions struct {
	Options
	Steps int64 // of each chain, after warm-up; zero means 10,000, or what suits a posterior
}

// Check returns why new chains of a model would be refused in that folder, whatever their data. It takes no memory.
func (o ChainOptions) Check(path string, c ChainConfig, model Model) error {
	if err := c.check(model); err != nil || c.Posterior { // The rest then depends on the data.
		return err
	}
	c.setLengths(DefaultWarmup, DefaultSteps, &o.Steps)
	return o.check(path, c, model)
}

func (o ChainOptions) check(path string, c ChainConfig, model Model) error {
	resolved, err := c.Resolve(max(countFree(model, c.Frozen), min(1, model.Len())))
	if err != nil {
		return err
	}
	return cmp.Or(o.checkSteps(resolved, 0), o.checkRoom(path, resolved, model.Len(), 0))
}

func (o ChainOptions) checkSteps(c mcmc.Config, taken int64) error {
	const most = 1e12
	switch {
	case max(o.Steps, c.Warmup) > most:
		return option.Errorf("{Steps} is %d and {Warmup} is %d; expected at most %g of each", o.Steps, c.Warmup, most)
	case o.Steps < c.Thin:
		return option.Errorf("{Steps} is %d and {Thin} is %d, which would keep no draw; expected at least as many steps as that", o.Steps, c.Thin)
	case o.Steps < taken-c.Warmup:
		return option.Errorf("the chains have taken %s steps after warm-up; expected {Steps}, which is the total, to be at least that", spelling.Count(taken-c.Warmup))
	}
	return nil
}

// checkRoom refuses a run that would fill the disk. The peak is in assembly,
// when the draws still to come and a new copy of all of them are there together.
func (o ChainOptions) checkRoom(path string, c mcmc.Config, dim int, drawn int64) error {
	total, each := o.Steps/c.Thin, float64(c.Chains)*(4*float64(dim)*float64(max(1, c.Length))+8)
	free, known := freeBytes(path)
	for above := path; !known && above != filepath.Dir(above); { // The folder may not be there yet.
		above = filepath.Dir(above)
		free, known = freeBytes(above)
		if _, err := os.Stat(above); err == nil {
			break
		}
	}
	if need := float64(2*total-drawn) * each; known && need > free {
		return option.Errorf("%s: the draws take %s, and need %s free while they are assembled, but the disk has %s; expected a larger {Thin}, or fewer {Steps}",
			path, spelling.Size(float64(total)*each), spelling.Size(need), spelling.Size(free))
	}
	return nil
}

// chainSettings is the content of a sampler's settings.json.
type chainSettings struct {
	settings
	Steps        int64 `json:"steps"`
	DefaultPrior bool  `json:"default_prior,omitzero"`
	ChainConfig
}

// Chains are a sampler with a folder. They run once.
type Chains struct {
	// ChainOptions may be changed before Run. They replace a resumed run's own from then on.
	ChainOptions

	tenancy
	before  chainSettings
	sampler *mcmc.Sampler
}

// NewChains readies chains from starts, as [mcmc.New] takes them. Nil is the model's initial vector for the
// seed or, for a posterior, one for each chain. Only Run makes the folder, which must be new or empty.
func NewChains(path string, task *Task, starts [][]float32, c ChainConfig, o ChainOptions) (r *Chains, err error) {
	if len(starts) > 1 {
		c.Chains = cmp.Or(c.Chains, len(starts))
	}
	if i := slices.IndexFunc(starts, func(start []float32) bool { return len(start) != task.Model.Len() }); i >= 0 {
		return nil, fmt.Errorf("the start has %d parameters; expected the model's %d", len(starts[i]), task.Model.Len())
	}
	if err := cmp.Or(CheckFolder(path), c.check(task.Model)); err != nil {
		return nil, err
	}
	if c.Posterior {
		c.temper(task)
		c.chooseSampler(task, &o.Steps)
	} else {
		c.setLengths(DefaultWarmup, DefaultSteps, &o.Steps)
	}
	given, space := c, mcmc.Space{Frozen: c.Frozen}
	if c.Posterior {
		c.PriorStd = cmp.Or(c.PriorStd, 1)
	}
	if err := o.check(path, c, task.Model); err != nil {
		return nil, err
	}
	if c.Posterior {
		space, starts = given.place(task, starts)
	} else if starts == nil {
		starts = [][]float32{task.Model.Init(c.Seed)}
	}
	r = &Chains{ChainOptions: o}
	if r.sampler, err = space.New(starts, c.Config); err != nil {
		return nil, err
	}
	c.Config = r.sampler.Config()
	r.before.ChainConfig, r.before.DefaultPrior = c, c.Posterior && given.PriorStd == 0
	r.before.settings, err = r.plan(path, Sampling, task)
	return r, err
}

// ResumeChains locks the folder, and readies its chains to go on from the last
// checkpoint. The task must be the same as before; nil stands for [Folder.Task].
func (f *Folder) ResumeChains(task *Task) (_ *Chains, err error) {
	r := new(Chains)
	defer r.closeAfter(&err)
	if err := r.reopen(f, Sampling, task, &r.before); err != nil {
		return nil, err
	}
	if r.sampler, err = mcmc.Load(f.File(checkpointFile)); err != nil {
		return nil, err
	}
	c := r.sampler.Config()
	if r.label, err = f.readLabel(r.sampler.Label, c == r.before.Config && r.draws().each[0] == r.task.Model.Len()*max(1, c.Length)); err != nil {
		return nil, err
	}
	r.ChainOptions = ChainOptions{r.before.options(), r.before.Steps}
	return r, nil
}

// Config returns the sampler's settings, with defaults filled in.
func (r *Chains) Config() ChainConfig { return r.before.ChainConfig }

// Taken returns the steps that each chain has taken, warm-up included.
func (r *Chains) Taken() int64 { return r.sampler.Steps() }

func (r *Chains) draws() series[float32] {
	params, _ := r.sampler.State(0)
	return series[float32]{r.store, DrawsFile, r.Config().Chains, []int{len(params)}}
}

func (r *Chains) losses() series[float64] {
	return series[float64]{r.store, LossFile, r.Config().Chains, nil}
}

// Run samples to the end or until ctx ends, and then writes the results. With an error, the summary's
// reason is [Interrupted] or [Failed], or else empty: there is nothing to resume. Chains that had finished are only verified.
func (r *Chains) Run(ctx context.Context, h Hooks) (summary ChainSummary, err error) {
	defer r.Close()
	settings := r.before
	settings.Steps = r.Steps
	if settings.settings, err = r.current(r.before.settings, r.Options); err != nil {
		return summary, err
	}
	if err := r.checkSteps(r.Config().Config, r.sampler.Steps()); err != nil {
		return summary, fmt.Errorf("%s: %w", r.path, err)
	}
	if err := r.verify(ctx); err != nil {
		return summary, err
	}
	if summary, ok := r.finished(h); ok {
		return summary, r.amend(r.before, settings)
	}
	e, err := h.evaluators(ctx, r.Compute, r.task)
	if err != nil {
		return summary, err
	}
	defer e.Close() //nolint:errcheck // The results are complete by then.
	spools, err := r.begin(settings, h)
	if err != nil {
		return summary, r.abandon(err)
	}
	defer spools.close()

	if err = r.advance(ctx, h, e, spools); err != nil && reasonFor(ctx, err) == Interrupted {
		err = nil
	} else if err != nil && r.sampler.Steps() == 0 { // The start was refused.
		spools.close()
		return summary, r.abandon(err)
	}
	if err == nil { // After a failure the spools stay.
		summary, err = r.saveResults(ctx, h, e, spools)
	}
	if err != nil {
		summary.Reason = Failed
	} else if summary.Reason != Interrupted {
		return summary, nil
	}
	err = r.stopped(&summary.Reason, cmp.Or(err, ctx.Err()))
	return summary, err
}

// verify checks the draws so far against the checkpoint. One of version 1 knows only their number.
func (r *Chains) verify(ctx context.Context) error {
	sums := make([]uint64, 2)
	if r.store != nil {
		for i, s := range []interface {
			checksum(context.Context, int64) (uint64, error)
			changed(int64) error
		}{r.draws(), r.losses()} {
			var err error
			if sums[i], err = s.checksum(ctx, r.sampler.Draws()); err != nil {
				return err
			}
			if i < len(r.label.Sums) && sums[i] != r.label.Sums[i] {
				return s.changed(r.sampler.Draws())
			}
		}
	}
	r.label.Sums = sums
	return nil
}

func (r *Chains) begin(settings chainSettings, h Hooks) (*drawSpools, error) {
	if err := r.checkRoom(r.path, r.Config().Config, r.task.Model.Len(), r.sampler.Draws()); err != nil {
		return nil, err
	}
	fresh, err := r.claim(h, spoolName(DrawsFile), spoolName(LossFile))
	if err != nil {
		return nil, err
	}
	draws, err := r.draws().spool(r.sampler.Draws(), r.label.Sums[0])
	if err != nil {
		return nil, err
	}
	losses, err := r.losses().spool(r.sampler.Draws(), r.label.Sums[1])
	if err != nil {
		draws.close()
		return nil, err
	}
	s := &drawSpools{draws: draws, losses: losses}
	if fresh {
		err = r.checkpoint(s)
	}
	if settings.Version = folderVersion; err == nil {
		err = r.store.begin(settings)
	}
	if err != nil {
		s.close()
		return nil, err
	}
	return s, nil
}

func (r *Chains) checkpoint(s *drawSpools) error {
	if err := cmp.Or(r.task.checkUnchanged(), s.draws.sync(), s.losses.sync()); err != nil {
		return err
	}
	r.sampler.Label = label{ID: r.before.ID, Sums: []uint64{s.draws.sum, s.losses.sum}}.String()
	return r.store.save(checkpointFile, r.sampler.WriteCheckpoint)
}

func (r *Chains) advance(ctx context.Context, h Hooks, e *Evaluators, spools *drawSpools) error {
	options := mcmc.Options{
		Steps: r.Steps, OnDraw: spools.add, CheckpointEvery: r.CheckpointEvery,
		Save: func(*mcmc.Sampler) error { return r.checkpoint(spools) },
	}
	if h.Progress != nil {
		total, scorer, test := r.Config().Warmup+r.Steps, e.newScorer(), unscored
		options.OnStep = func(s *mcmc.Sampler) (err error) {
			params, loss := s.State(0)
			if s.Steps()%(total/25+1) == 0 {
				test, err = scorer.score(ctx, params[:e.Train.Dim()])
			}
			h.Progress(Progress{float64(s.Steps()) / float64(total), s.Evals(), s.Elapsed(), loss, test.loss, test.accuracy})
			return err
		}
	}
	return mcmc.Run(ctx, e.Train, r.sampler, options)
}

func (r *Chains) saveResults(ctx context.Context, h Hooks, e *Evaluators, spools *drawSpools) (summary ChainSummary, err error) {
	if err := spools.assemble(r.sampler.Draws()); err != nil {
		return summary, err
	}
	if summary, err = r.summarise(ctx, e); err == nil {
		err = r.saveTrace(h)
	}
	if err != nil {
		return summary, err
	}
	summary.Checksum = r.before.seal(reread(summary))
	return summary, r.store.saveJSON(summaryFile, summary)
}

// finished returns the summary, if the chains came to their end, and all the results are there as they wrote them.
func (r *Chains) finished(h Hooks) (summary ChainSummary, ok bool) {
	ok = r.store != nil && r.store.loadJSON(summaryFile, &summary) == nil && summary.Reason == OutOfSteps && summary.Steps == r.Steps &&
		summary.Evals == r.sampler.Evals() && !r.store.holds(spoolName(DrawsFile)) && !r.store.holds(spoolName(LossFile)) && (h.Trace == nil || r.store.holds(TraceFile))
	stated := summary.Checksum
	summary.Checksum = ""
	ok = ok && stated == r.before.seal(summary)
	summary.Checksum, summary.Unchanged = stated, true
	return summary, ok
}
