package run

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"math"
	"slices"

	"github.com/nograd-go/nograd/internal/files/array"
	"github.com/nograd-go/nograd/internal/option"
	"github.com/nograd-go/nograd/internal/spelling"
	"github.com/nograd-go/nograd/search"
	"github.com/nograd-go/nograd/search/run/internal/advice"
	"github.com/nograd-go/nograd/search/run/internal/folder"
	"github.com/nograd-go/nograd/search/run/internal/source"
)

// searching is the method of a search.
type searching struct {
	*Run
	strategy   *search.Strategy
	evaluators *Evaluators
	recorder   *recorder
	history    map[string][]float64 // once the search has stopped
	members    folder.MemberTable   // likewise
}

func (r *Request) searchOptions() search.Options {
	return search.Options{
		Evals: r.Evals, Batch: r.Batch, Time: r.Time, StopLoss: r.StopLoss, Patience: r.Patience,
		CheckpointEvery: r.CheckpointEvery, Workers: r.Workers,
	}
}

// newSearching fills in what depends on the data: the start, the scale and the size of a batch.
func newSearching(r *Run) (method, error) {
	request, t := &r.request, r.task
	if t.Func == nil && request.Batch == 0 && t.Train.Data().Inputs().Width() == 0 { // A number of episodes is a batch already.
		request.Batch = search.AllSamples
	}
	request.Batch = request.searchOptions().BatchSize(request.Search, t.Samples())
	if t.Func == nil { // Only its owner knows whether a function is noisy.
		request.Search.Noiseless = request.Batch == t.Samples() && !t.Train.Noisy()
	}
	strategy, err := request.newStrategy(t)
	if err != nil {
		return nil, err
	}
	return &searching{Run: r, strategy: strategy}, nil
}

func loadSearching(r *Run) (method, error) {
	strategy, err := search.Load(r.dir.File(folder.CheckpointFile))
	if err != nil {
		return nil, err
	}
	stored := strategy.Config()
	stored.Centring = r.request.Search.Centring // A run finds its own from the model, as it does the scale.
	if c := r.request.Search; c.Sigma == 0 {    // Each parameter has its own.
		stored.Sigma, stored.LearningRate = 0, c.LearningRate
	}
	agrees := sameJSON(stored, r.request.Search) && len(strategy.Best()) == r.task.Dim()
	return &searching{Run: r, strategy: strategy}, r.readLabel(strategy.Label, agrees)
}

func (s *searching) verify(context.Context) error {
	switch limits, made := s.request.Limits, s.strategy.Evals(); {
	case limits.Evals == 0 && limits.Time == 0:
		return option.Errorf("%s: would have no budget; expected {Evals} or {Time}", s.dir)
	case s.before != nil && limits.Evals != s.before.Evals && limits.Evals < made:
		return option.Errorf("%s: has made %s evaluations; expected {Evals}, which is the total, to be at least that", s.dir, spelling.Count(made))
	}
	return nil
}

func (s *searching) ended(summary Summary) bool {
	holdsMembers := s.dir.Holds(folder.MembersFile) && s.dir.Holds(folder.MemberTableFile)
	if summary.Evals != s.strategy.Evals() || summary.Members > 0 && !holdsMembers {
		return false
	}
	if s.header.ID != "" {
		return true
	}
	best, err := array.Read(s.dir.File(folder.BestFile)) // A run of version 1 has no checksum of this.
	return err == nil && slices.Equal(best.Floats, s.strategy.Best())
}

func (s *searching) open(e *Evaluators) (err error) {
	s.evaluators = e
	s.recorder, err = newRecorder(s.Run, e, s.strategy.Evals())
	return err
}

func (s *searching) close() {
	if s.recorder != nil {
		_, _ = s.recorder.history.Close() // After advance this fails, and before it there is nothing to lose.
	}
}

func (s *searching) save() error {
	label, err := s.recorder.label(s.header.ID)
	if err != nil {
		return err
	}
	s.strategy.Label = label.String()
	return s.saveCheckpoint(s.strategy.WriteCheckpoint)
}

func (s *searching) advance(ctx context.Context, h Hooks) (*Summary, error) {
	o, made := s.request.searchOptions(), s.strategy.Evals()
	o.Judge = s.evaluators.Judge
	o.Save = func(*search.Strategy) error { return s.save() }
	o.OnGeneration = func(p search.Progress) error {
		err := s.recorder.record(ctx, p)
		if test := s.recorder.test; h.Progress != nil {
			h.Progress(Progress{s.request.share(float64(p.Evals), p.Elapsed.Seconds()), p.Evals, p.Elapsed, p.Loss, test.loss, test.accuracy})
		}
		return err
	}
	result, failure := search.Run(ctx, s.evaluators.Train, s.strategy, o)
	if result.Best == nil {
		return nil, refusal{failure}
	}
	if s.isExtended() && failure == nil && made > 0 && result.Evals == made {
		remedy := "raise or lift that limit too"
		if result.Reason == search.Converged || result.Reason == search.Collapsed {
			remedy = "to look elsewhere, start a new run with another {Seed} or start"
		}
		h.note(option.Errorf("the search has gone no further, since %s; "+remedy, s.request.Explain(result.Reason)))
	}
	summary := &Summary{Outcome: Outcome{Loss: Float(result.Loss), Evals: result.Evals, Seconds: result.Elapsed.Seconds(), Reason: result.Reason}}
	summary.Generations, summary.Members, summary.Violated = result.Generations, len(result.Members), result.Violated
	summary.setMetrics(result)
	if failure == nil && !(result.Loss < math.Inf(1)) && result.Reason != search.Diverged {
		summary.Reason = search.OnlyNaN
	}
	if failure == nil {
		failure = cmp.Or(array.Guard(func() error { return s.judge(ctx, result, summary) }), source.CheckUnchanged(s.task))
	}
	var historyErr error
	s.history, historyErr = s.recorder.history.Close()
	bestErr := s.store.Save(folder.BestFile, func(w io.Writer) error {
		if result.Best64 != nil {
			return array.Write(w, []int{len(result.Best64)}, result.Best64)
		}
		return array.Write(w, []int{len(result.Best)}, result.Best)
	})
	if failure == nil && advice.Overfits(s.task, result.Loss, s.history[searchColumns[columnTestLoss]]) {
		summary.Warnings = append(summary.Warnings, advice.Overfit)
	}
	if err := cmp.Or(bestErr, historyErr, s.saveMembers(result)); err != nil {
		return nil, firstFailure(ctx, failure, err)
	}
	return summary, failure
}

// judge scores a result on held-out data, and sets it beside its start and a constant prediction.
func (s *searching) judge(ctx context.Context, result search.Result, summary *Summary) error {
	t := s.task
	summary.StartLoss = new(Float(result.StartLoss))
	if t.Func == nil && t.Model.Rewards() {
		summary.Return = new(0 - summary.Loss)
	}
	if result.Trials > 1 || t.Func == nil && t.Train.Noisy() {
		summary.StandardError, summary.Episodes = Float(result.StandardError), result.Trials*max(1, t.Samples())
	}
	if err := s.recorder.finish(ctx, result); err != nil {
		return err
	}
	test := s.recorder.test
	constant, err := advice.BestConstant(ctx, t)
	if err != nil {
		return err
	}
	summary.Score = s.evaluators.export(test)
	summary.ConstantLoss, summary.ConstantTestLoss, summary.ConstantAccuracy = measured(constant.Loss), measured(constant.TestLoss), measured(constant.TestAccuracy)
	if summary.Warnings = advice.OnSearch(t, result, test.loss, test.accuracy, constant); advice.UsesMetrics(s.request.Search) {
		summary.Warnings = advice.OnMetrics(result)
	}
	return nil
}

// share returns how near a search is to the end of its budget or its time, from 0 to 1.
func (l Limits) share(evals, seconds float64) (share float64) {
	if l.Evals > 0 {
		share = evals / float64(l.Evals)
	}
	if l.Time > 0 {
		share = max(share, seconds/l.Time.Seconds())
	}
	return min(share, 1)
}

// Explain says why a search with these limits stopped.
func (l Limits) Explain(reason search.Reason) string {
	switch {
	case reason == search.OutOfEvals:
		return fmt.Sprintf("the budget of %s evaluations is spent", spelling.Count(l.Evals))
	case reason == search.OutOfTime:
		return fmt.Sprintf("the time of %v is up", l.Time)
	case reason == search.ReachedLoss && l.StopLoss != nil:
		return fmt.Sprintf("the loss has reached %g", *l.StopLoss)
	case reason == search.Stagnated:
		return fmt.Sprintf("the loss has not fallen for %s generations", spelling.Count(l.Patience))
	case reason == search.Collapsed:
		return "the noise has shrunk to the size of rounding errors"
	case reason == search.Converged:
		return "restart after restart has found the same minimum"
	case reason == search.Unbounded:
		return "the loss is -inf for some parameters, and so has no minimum"
	case reason == search.Infeasible:
		return "no vector has met the constraints"
	case reason == search.Diverged:
		return "the search has diverged: the vector or its loss has grown so large that it cannot recover"
	case reason == search.OnlyNaN:
		return "every loss is NaN or infinite, generation after generation"
	}
	return string(reason)
}
