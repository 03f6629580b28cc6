package search

import (
	"cmp"
	"context"
	"math"
	"slices"

	"gonum.org/v1/gonum/stat"

	"github.com/nograd-go/nograd/eval"
)

// candidates are the vectors from which a keeper's result is chosen. The last is the leader.
type candidates struct {
	collection
	trials [][]float64 // by candidate: the losses, if they have been measured afresh
}

func (k *keeping) candidates() *candidates {
	var places []int
	for place := range k.kept.room {
		if !k.kept.isEmpty(place) {
			places = append(places, place)
		}
	}
	c := &candidates{collection: k.newCollection(len(places) + 1)}
	c.readings = newReadings(c.room, k.kept.columns)
	for i, place := range places {
		c.keep(i, k.kept.point(place), k.kept.reading(place))
	}
	c.keep(len(places), k.leader.point(0), k.leader.reading(0))
	return c
}

// concludeMembers is conclude for a keeper. After a failure it returns that, and gives what members it can without evaluating.
func (r *runner) concludeMembers(ctx context.Context, m *measuring, result *Result, failure error) error {
	k := m.base()
	if k.generation == 0 || failure != nil && k.noisy {
		if failure == nil {
			result.Reason = OutOfTime
		}
		return failure
	}
	c := k.candidates()
	if failure == nil {
		if err := r.verify(ctx, m, c); err != nil {
			return err
		}
		result.Reason = cmp.Or(r.reason(), OutOfTime)
	}
	var feasible []int
	best := 0
	for i := range c.room {
		if k.violation(c.reading(i)) == 0 {
			feasible = append(feasible, i)
		}
		if k.beats(c.reading(i), c.reading(best)) {
			best = i
		}
	}
	if feasible != nil {
		chosen := m.choose(c.readings, feasible)
		slices.SortStableFunc(chosen, func(a, b int) int { return compareLosses(c.reading(a)[0], c.reading(b)[0]) })
		best = chosen[0]
		for i := 0; i < len(chosen) && len(k.objectives)+len(k.descriptors) > 0; i++ {
			result.Members = append(result.Members, r.member(c, chosen[i]))
		}
	}
	r.report(m, result, c, best)
	return failure
}

// report makes a candidate the result.
func (r *runner) report(m *measuring, result *Result, c *candidates, best int) {
	k, member := m.base(), r.member(c, best)
	result.Best, result.Best64, result.Loss = member.Vector, member.Vector64, member.Loss
	result.MetricNames, result.Metrics, result.StartLoss, result.Trials = k.metrics, member.Metrics, k.startLoss, 1
	if c.trials != nil {
		result.Trials = len(c.trials[best])
		result.StandardError = stat.StdErr(stat.StdDev(c.trials[best], nil), float64(result.Trials))
	}
	for _, column := range k.violated(c.reading(best)) {
		result.Violated = append(result.Violated, append([]string{lossName}, k.metrics...)[column])
	}
	switch {
	case result.Reason == "":
	case !(member.Loss < math.Inf(1)):
		result.Reason = OnlyNaN
	case result.Violated != nil:
		result.Reason = Infeasible
	case math.IsInf(member.Loss, -1):
		result.Reason = Unbounded
	case result.Reason != ReachedLoss:
		result.Unconverged, result.Unconfirmed = m.standing() == descending, m.standing() == foundOnce
	}
}

func (r *runner) member(c *candidates, i int) Member {
	m := Member{Vector: make([]float32, c.width), Loss: c.reading(i)[0], Metrics: slices.Clone(c.reading(i)[1:])}
	for k := range m.Vector {
		x := r.space.parameter(c.point(i), k)
		if m.Vector[k] = float32(x); c.precise {
			m.Vector64 = append(m.Vector64, x)
		}
	}
	return m
}

// verify replaces the candidates' readings with means over fresh seeds, if they are noisy. They were kept for
// their best readings, which are partly luck. It takes up to a fifth as many evaluations as the search did.
func (r *runner) verify(ctx context.Context, m *measuring, c *candidates) error {
	const tested, leastTrials, mostTrials = 3, 4, 400
	k, judge := m.base(), cmp.Or(r.Judge, r.evaluator)
	if err := m.meet(ctx, r.trial(0)); err != nil {
		return err
	}
	fresh := newReadings(c.room, c.columns)
	if !k.noisy {
		first := max(0, c.room-tested)
		before, again := c.values[first*c.columns:], fresh.values[first*c.columns:]
		if k.config.Noiseless {
			return nil
		}
		if err := eval.Measure(ctx, judge, c.population(first, c.room-first), r.trial(0), again); err != nil || !differ(before, again) {
			return err
		}
	}
	trials := int(min(mostTrials, max(leastTrials, r.tally.Evals/5/int64(c.room))))
	if judge.Samples() > 0 && !r.noisy() && k.minibatched { // All the data has no noise.
		return eval.Measure(ctx, judge, c.population(0, c.room), r.trial(0), c.values)
	}
	c.trials = make([][]float64, c.room)
	for trial := 1; trial <= trials; trial++ {
		if err := eval.Measure(ctx, judge, c.population(0, c.room), r.trial(trial), fresh.values); err != nil {
			return err
		}
		addToMean(c.values, fresh.values, trial)
		for i := range c.trials {
			c.trials[i] = append(c.trials[i], fresh.reading(i)[0])
		}
	}
	return nil
}
