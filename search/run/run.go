package run

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"reflect"

	"github.com/nograd-go/nograd/search"
	"github.com/nograd-go/nograd/search/run/internal/folder"
	"github.com/nograd-go/nograd/search/run/internal/source"
)

// A Run is a search or a sampler with a folder, new or resumed. It runs once.
type Run struct {
	request Request // resolved
	header  folder.Header
	task    *Task
	method  method
	notes   []error // for the start

	dir    folder.Dir
	store  *folder.Store // nil until a new run has begun
	label  folder.Label  // of the checkpoint that it goes on from
	before *Request      // as a resumed run had stored it; nil for a new one
	moved  bool          // its data has other paths than before
	closed bool
}

// A method is a kind of run, as the driver sees it.
type method interface {
	// verify checks the limits against the work that is done, and the files that the method builds on.
	verify(context.Context) error

	// ended reports whether a summary is that of the method's present state, with all its results stored.
	ended(Summary) bool

	// open readies the files that grow during the run, and close closes them.
	open(*Evaluators) error
	close()

	// save makes those files safe, and writes a checkpoint.
	save() error

	// advance takes steps until there is a reason to stop, and stores the results. The summary is nil if they
	// could not be stored. The error is a refusal if the method could not take its first step.
	advance(context.Context, Hooks) (*Summary, error)

	// plots lists the pictures, the main one first.
	plots(Hooks) []plot
}

// A refusal is why a run could not start after all, so that there is nothing to resume.
type refusal struct{ error }

func (r refusal) Unwrap() error { return r.error }

// New resolves a request, and readies its run. Only Run makes the folder, which must be new or empty.
func New(path string, task *Task, request Request) (*Run, error) {
	task, err := request.suit(task)
	if err != nil {
		return nil, err
	}
	resolved, err := request.Resolve(task)
	if err := cmp.Or(CheckFolder(path), err); err != nil {
		return nil, err
	}
	if task.Func == nil && task.Train == nil {
		return nil, errors.New("the task has a model but no data; expected one from a Source or from NewTask")
	}
	r := &Run{request: resolved, task: task, dir: folder.Dir(filepath.Clean(path)), notes: request.surprises(task, &resolved)}
	r.header = folder.Header{ID: rand.Text(), Kind: resolved.Kind, Origin: source.OriginOf(task)}
	r.header.Float64 = resolved.Starts64 != nil
	if resolved.Kind == Sampling {
		r.method, err = newSampling(r)
	} else {
		r.method, err = newSearching(r)
	}
	if err != nil {
		return nil, err
	}
	return r, nil
}

// Request returns what the run does, with every option filled in. Its slices must not be changed.
func (r *Run) Request() Request { return r.request }

// Close unlocks the folder of a run that is not to be run after all. Run does that itself.
func (r *Run) Close() {
	if r.store != nil {
		r.store.Close()
	}
	r.closed = true
}

// Run goes on until there is a reason to stop or ctx ends, and stores what it has whatever the cause.
// A run that had finished, and whose limits are the same, is only verified.
//
// With an error, the summary's reason is [Interrupted], [Failed], [search.Diverged], [search.Unbounded], [Unmixed],
// [search.Infeasible] or [search.OnlyNaN]. Or else it is empty, and there is nothing to resume.
func (r *Run) Run(ctx context.Context, h Hooks) (Summary, error) {
	if r.closed {
		return Summary{}, errors.New("the run has been closed")
	}
	defer r.Close()
	if err := r.method.verify(ctx); err != nil {
		return Summary{}, err
	}
	if summary, ok := r.finished(h); ok {
		if r.moved || !reflect.DeepEqual(r.before.Options, r.request.Options) {
			if err := r.store.SaveJSON(folder.SettingsFile, r.request.settings(&r.header)); err != nil {
				return Summary{}, err
			}
		}
		return r.conclude(ctx, summary)
	}
	evaluators, err := h.evaluators(ctx, r.request.Compute, r.task)
	if err != nil {
		return Summary{}, err
	}
	defer evaluators.Close() //nolint:errcheck // The results are complete by then.

	summary, err := r.drive(ctx, h, evaluators)
	switch {
	case err == nil:
		return r.conclude(ctx, summary)
	case errors.As(err, new(refusal)):
		if r.store != nil {
			r.store.Abandon()
		}
		return Summary{}, err
	case r.store.IsGone():
		return Summary{}, fmt.Errorf("%s: was removed while its run went on, so the results are lost", r.dir)
	}
	return summary, err
}

// drive takes the run from its first checkpoint to its summary.
func (r *Run) drive(ctx context.Context, h Hooks, e *Evaluators) (Summary, error) {
	defer r.method.close()
	if err := r.begin(e); err != nil {
		return Summary{}, refusal{err}
	}
	if r.store.Unlocked {
		h.note(fmt.Errorf("%s: this file system has no locks; run only one nograd in the folder at a time", r.dir))
	}
	h.note(r.notes...)

	summary, failure := r.method.advance(ctx, h)
	if summary == nil {
		return Summary{Outcome: Outcome{Reason: Failed}}, failure
	}
	if failure != nil {
		summary.Reason = reasonFor(ctx, failure)
	}
	if err := r.saveSummary(h, summary); err != nil {
		summary.Reason, failure = Failed, firstFailure(ctx, failure, err)
	}
	return *summary, failure
}

// begin leaves a folder that can be resumed.
func (r *Run) begin(e *Evaluators) (err error) {
	fresh := r.store == nil
	if fresh {
		var modelText []byte
		if r.task.Func == nil {
			if modelText, err = source.Text(r.task.Model); err != nil {
				return err
			}
			r.header.ModelHash = source.Hash(modelText)
		}
		if r.store, err = folder.Claim(string(r.dir), modelText); err != nil {
			return err
		}
	}
	if err := r.method.open(e); err != nil {
		return err
	}
	if fresh {
		if err := r.method.save(); err != nil {
			return err
		}
	}
	r.header.Version = folder.Version
	return r.store.Begin(r.request.settings(&r.header))
}

// saveCheckpoint comes only while the data is as it was, so that nothing that is stored rests on other data.
func (r *Run) saveCheckpoint(write func(io.Writer) error) error {
	if err := source.CheckUnchanged(r.task); err != nil {
		return err
	}
	return r.store.Save(folder.CheckpointFile, write)
}

func (r *Run) saveSummary(h Hooks, s *Summary) (err error) {
	for _, p := range r.method.plots(h) {
		if p.draw != nil {
			err = r.store.Save(p.name, p.draw)
		} else {
			err = r.store.Remove(p.name) // An earlier plot would be out of date.
		}
		if err != nil {
			return err
		}
	}
	return r.store.SaveSummary(r.header, s.stored(r.request.Kind))
}

// finished returns the summary, if the run came to its end, and all its results are there as it wrote them.
func (r *Run) finished(h Hooks) (s Summary, ok bool) {
	if r.before == nil || r.isExtended() || r.dir.LoadJSON(folder.SummaryFile, &s) != nil || s.Reason == Interrupted || s.Reason == Failed {
		return s, false
	}
	if p := r.method.plots(h)[0]; p.draw != nil && !r.dir.Holds(p.name) {
		return s, false
	}
	if !r.method.ended(s) || !r.dir.Sealed(r.header) {
		h.note(fmt.Errorf("%s: its results are not as the run wrote them, and will be written again", r.dir))
		return s, false
	}
	s.Unchanged = true
	return s, true
}

// conclude adds the notes to the summary of a run that came to its end, or returns why its results are not worth having.
func (r *Run) conclude(ctx context.Context, s Summary) (Summary, error) {
	if isDeadEnd(s.Reason) {
		return s, r.explainDeadEnd(ctx, s)
	}
	s.Notes = append(s.Notes, s.warnings(r.task)...)
	if s.Unchanged {
		s.Notes = append(s.Notes, fmt.Errorf("%s had already finished, so its results are unchanged", r.dir))
	}
	return s, nil
}

func reasonFor(ctx context.Context, failure error) search.Reason {
	if ctx.Err() != nil && errors.Is(failure, ctx.Err()) {
		return Interrupted
	}
	return Failed
}

// firstFailure returns a failure, unless that is only an interruption, and else the error that followed it.
func firstFailure(ctx context.Context, failure, later error) error {
	if failure != nil && reasonFor(ctx, failure) == Failed {
		return failure
	}
	return later
}
