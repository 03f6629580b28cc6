package run

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"reflect"
	"slices"

	"github.com/nograd-go/nograd/internal/files/array"
	"github.com/nograd-go/nograd/internal/memory"
	"github.com/nograd-go/nograd/internal/option"
	"github.com/nograd-go/nograd/internal/spelling"
	"github.com/nograd-go/nograd/search"
)

// SearchOptions say how long a search runs, and on what.
type SearchOptions struct {
	Options
	Limits
	Batch int // as in [search.Options]
}

func (o SearchOptions) options() search.Options {
	return search.Options{
		Evals: o.Evals, Batch: o.Batch, Time: o.Time, StopLoss: o.StopLoss, Patience: o.Patience,
		CheckpointEvery: o.CheckpointEvery, Workers: o.Workers,
	}
}

// searchSettings is the content of a search's settings.json.
type searchSettings struct {
	settings
	storedLimits
	Batch int `json:"batch"`
	search.Config
}

// A Search is a strategy with a folder. It runs once.
type Search struct {
	// SearchOptions, but for Batch, may be changed before Run. They replace a resumed search's own from then on.
	SearchOptions

	tenancy
	before   searchSettings
	strategy *search.Strategy
}

// NewSearch readies a search from start, which if nil is the model's initial vector for the seed, with the last
// layer of a regression at the targets' mean and spread. It calls [Choose], and sets c.Noiseless, and c.Scale if that is nil.
// Only Run makes the folder, which must be new or empty.
func NewSearch(path string, task *Task, start []float32, c search.Config, o SearchOptions) (s *Search, err error) {
	model, samples := task.Model, task.Train.Data().Len()
	c, o, err = Choose(model, c, o)
	if err := cmp.Or(CheckFolder(path), err); err != nil {
		return nil, err
	}
	if start != nil && len(start) != model.Len() {
		return nil, fmt.Errorf("the start has %d parameters; expected the model's %d", len(start), model.Len())
	}
	u := findUnits(task, start)
	if start == nil {
		start = u.start(model, c.Seed)
	}
	if c.Scale == nil {
		c.Scale = search.Scales(model.Model)
		for i := 0; max(c.Sigma, c.LearningRate) <= 1 && i < len(c.Scale); i++ { // Larger steps are in the targets' units already.
			c.Scale[i] *= u.scale[i]
		}
	}
	if o.Batch == 0 && task.Train.Data().Inputs().Width() == 0 { // A number of episodes is a batch already.
		o.Batch = search.AllSamples
	}
	s = &Search{SearchOptions: o}
	if c, err = c.Resolve(model.Len()); err != nil {
		return nil, err
	}
	s.before.Batch = o.options().BatchSizeFor(c, samples)
	c.Noiseless = s.before.Batch == samples && !task.Train.Noisy()
	if s.strategy, err = search.New(start, c); err != nil {
		return nil, err
	}
	s.before.Config = s.strategy.Config()
	s.before.settings, err = s.plan(path, Searching, task)
	return s, err
}

// ResumeSearch locks the folder, and readies its search to go on from the last
// checkpoint. The task must be the same as before; nil stands for [Folder.Task].
func (f *Folder) ResumeSearch(task *Task) (_ *Search, err error) {
	s := new(Search)
	defer s.closeAfter(&err)
	if err := s.reopen(f, Searching, task, &s.before); err != nil {
		return nil, err
	}
	if s.strategy, err = search.Load(f.File(checkpointFile)); err != nil {
		return nil, err
	}
	c := s.strategy.Config()
	c.Lower, c.Upper, c.Frozen, c.Scale = nil, nil, nil, nil
	if s.label, err = f.readLabel(s.strategy.Label, reflect.DeepEqual(c, s.before.Config) && len(s.strategy.Best()) == s.task.Model.Len()); err != nil {
		return nil, err
	}
	s.SearchOptions = SearchOptions{s.before.options(), s.before.limits(), s.before.Batch}
	return s, nil
}

// Config returns the strategy's settings, with defaults filled in.
func (s *Search) Config() search.Config { return s.strategy.Config() }

// Run searches until there is a reason to stop, and saves what it has whatever that is. With an error, the
// summary's reason is [Interrupted], [Failed], [search.Diverged] or [search.OnlyNaN], or else empty: there is nothing to resume.
// A search that had finished, and whose limits are the same, is only verified.
func (s *Search) Run(ctx context.Context, h Hooks) (summary SearchSummary, err error) {
	defer s.Close()
	settings := s.before
	settings.storedLimits = s.stored()
	if settings.settings, err = s.current(s.before.settings, s.Options); err != nil {
		return summary, err
	}
	switch made := s.strategy.Evals(); {
	case s.Evals == 0 && s.Time == 0:
		return summary, option.Errorf("%s: would have no budget; expected {Evals} or {Time}", s.path)
	case s.Evals != s.before.Evals && s.Evals != 0 && s.Evals < made:
		return summary, option.Errorf("%s: has made %s evaluations; expected {Evals}, which is the total, to be at least that", s.path, spelling.Count(made))
	}
	if summary, ok := s.finished(h); ok && reflect.DeepEqual(settings.storedLimits, s.before.storedLimits) {
		return summary, cmp.Or(s.amend(s.before, settings), s.failure(summary))
	}
	e, err := h.evaluators(ctx, s.Compute, s.task)
	if err != nil {
		return summary, err
	}
	defer e.Close() //nolint:errcheck // The results are complete by then.
	r, err := s.begin(settings, h, e)
	if err != nil {
		return summary, s.abandon(err)
	}
	return s.search(ctx, h, e, r)
}

func (s *Search) begin(settings searchSettings, h Hooks, e *Evaluators) (*recorder, error) {
	fresh, err := s.claim(h, historyFile)
	if err != nil {
		return nil, err
	}
	r, err := newRecorder(s.store, s.label, s.strategy.Evals(), s.Limits, s.before.Batch, e)
	if err != nil {
		return nil, err
	}
	if fresh {
		err = s.checkpoint(r)
	}
	if settings.Version = folderVersion; err == nil {
		err = s.store.begin(settings)
	}
	if err != nil {
		_, _ = r.close() // The first error is the cause.
		return nil, err
	}
	return r, nil
}

func (s *Search) checkpoint(r *recorder) error {
	l, err := r.label(s.before.ID)
	if err = cmp.Or(s.task.checkUnchanged(), err); err != nil {
		return err
	}
	s.strategy.Label = l.String()
	return s.store.save(checkpointFile, s.strategy.WriteCheckpoint)
}

func (s *Search) search(ctx context.Context, h Hooks, e *Evaluators, r *recorder) (SearchSummary, error) {
	o := s.options()
	o.Batch, o.Judge, o.Save = s.before.Batch, e.Judge, func(*search.Strategy) error { return s.checkpoint(r) }
	o.OnGeneration = func(p search.Progress) error {
		err := r.record(ctx, p)
		if h.Progress != nil {
			h.Progress(Progress{s.Share(p.Evals, p.Elapsed), p.Evals, p.Elapsed, p.Loss, r.test.loss, r.test.accuracy})
		}
		return err
	}
	made := s.strategy.Evals()
	result, failure := search.Run(ctx, e.Train, s.strategy, o)
	if changed := !reflect.DeepEqual(s.stored(), s.before.storedLimits); changed && failure == nil && made > 0 && result.Evals == made && h.Note != nil {
		h.Note("the search has gone no further, since " + s.Explain(result.Reason) + "; raise or lift that limit too")
	}
	summary := SummarizeSearch(result)
	if failure == nil {
		summary.Score, failure = r.finish(ctx, result.Best)
	}
	if failure == nil {
		failure = cmp.Or(array.Guard(func() error { return summary.compare(ctx, result, s.task) }), s.task.checkUnchanged())
	}
	history, err := r.close()
	if result.Best == nil { // The options were refused.
		return SearchSummary{}, s.abandon(failure)
	}
	if failure != nil {
		summary.Reason = reasonFor(ctx, failure)
	}
	if err = s.saveResults(h, result.Best, history, &summary, err); err != nil && summary.Reason != Failed {
		summary.Reason, failure = Failed, err
	}
	if failure != nil {
		return summary, s.stopped(&summary.Reason, failure)
	}
	return summary, s.failure(summary)
}

// saveResults saves the vector even after an earlier error.
func (s *Search) saveResults(h Hooks, best []float32, history History, summary *SearchSummary, earlier error) error {
	err := cmp.Or(s.store.save(BestFile, func(w io.Writer) error { return array.Write(w, []int{len(best)}, best) }), earlier)
	if err == nil && h.Curve != nil {
		err = s.store.save(CurveFile, func(w io.Writer) error { return h.Curve(w, history) })
	} else if err == nil {
		err = s.store.remove(CurveFile) // which would be out of date
	}
	if err != nil {
		return err
	}
	summary.Checksum = s.before.seal([]any{reread(*summary), hash(memory.Bytes(best))})
	return s.store.saveJSON(summaryFile, summary)
}

// failure returns why a search that came to its end has no results worth having.
func (s *Search) failure(summary SearchSummary) error {
	if summary.Reason != search.OnlyNaN && summary.Reason != search.Diverged {
		return nil
	}
	return option.Errorf("%s: stopped after %s evaluations: %s; try a smaller {Sigma}, {LearningRate} or starting vector, or scale the data",
		s.path, spelling.Count(summary.Evals), s.Explain(summary.Reason))
}

// finished returns the summary, if the search came to its end, and all its results are there as it wrote them.
func (s *Search) finished(h Hooks) (summary SearchSummary, ok bool) {
	if s.store == nil || s.store.loadJSON(summaryFile, &summary) != nil || summary.Evals != s.strategy.Evals() ||
		summary.Reason == Interrupted || summary.Reason == Failed || h.Curve != nil && !s.store.holds(CurveFile) {
		return summary, false
	}
	best, err := array.Read(s.store.File(BestFile))
	ok = err == nil && summary.sealed(s.before.settings, best) && (summary.Checksum != "" || slices.Equal(best.Floats, s.strategy.Best()))
	if summary.Unchanged = true; !ok && h.Note != nil {
		h.Note(s.path + ": its best vector or its summary is not as the run wrote it, and will be written again")
	}
	return summary, ok
}
