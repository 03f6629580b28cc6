package search

import (
	"cmp"
	"context"
	"math"
	"slices"

	"github.com/nograd-go/nograd/eval"
)

// candidates are the vectors from which a keeper's result is chosen. The last is the leader.
type candidates struct {
	collection
	trials  int      // whose means the readings are
	squares readings // the sums of those trials' squared deviations
}

func (k *keeping) candidates() *candidates {
	var places []int
	for place := range k.kept.room {
		if !k.kept.isEmpty(place) {
			places = append(places, place)
		}
	}
	c := &candidates{collection: k.newCollection(len(places) + 1), trials: 1}
	c.readings = newReadings(c.room, k.kept.columns)
	for i, place := range places {
		c.keep(i, k.kept.point(place), k.kept.reading(place))
	}
	c.keep(len(places), k.leader.point(0), k.leader.reading(0))
	return c
}

// standardError returns that of one of a candidate's numbers.
func (c *candidates) standardError(i, column int) float64 {
	if c.trials == 1 {
		return 0
	}
	return math.Sqrt(c.squares.reading(i)[column] / float64(c.trials*(c.trials-1)))
}

// feasible returns the candidates that meet the constraints by so many standard errors.
func (c *candidates) feasible(g *goals, errors float64) (places []int) {
	for i := range c.room {
		doubtful := func(column int) bool { return c.reading(i)[column]+errors*c.standardError(i, column) > 0 }
		if g.violation(c.reading(i)) == 0 && !slices.ContainsFunc(g.constraints, doubtful) {
			places = append(places, i)
		}
	}
	return places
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
	best, feasible := 0, c.feasible(&k.goals, 2)
	if feasible == nil {
		feasible = c.feasible(&k.goals, 0)
	}
	for i := range c.room {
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
	result.MetricNames, result.Metrics, result.StartLoss = k.metrics, member.Metrics, k.startLoss
	result.Trials, result.StandardError = c.trials, c.standardError(best, 0)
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

// verify replaces the candidates' readings if they are noisy, since they were kept for their best readings, which are partly luck.
func (r *runner) verify(ctx context.Context, m *measuring, c *candidates) error {
	const tested = 3
	k, judge := m.base(), cmp.Or(r.Judge, r.evaluator)
	switch err := m.meet(ctx, r.trial(0)); {
	case err != nil, k.config.Noiseless:
		return err
	case k.minibatched && !r.noisy():
		return eval.Measure(ctx, judge, c.population(0, c.room), r.trial(0), c.values)
	case !k.noisy:
		first := max(0, c.room-tested)
		again := newReadings(c.room-first, c.columns)
		err := eval.Measure(ctx, judge, c.population(first, again.count()), r.trial(0), again.values)
		if err != nil || !differ(c.values[first*c.columns:], again.values) {
			return err
		}
	}
	return r.average(ctx, judge, c)
}

// average measures the candidates with fresh seeds. It takes about a fifth as many evaluations as the search did.
func (r *runner) average(ctx context.Context, judge eval.Evaluator, c *candidates) error {
	const leastTrials, mostTrials = 4, 400
	fresh := newReadings(c.room, c.columns)
	c.trials = int(min(mostTrials, max(leastTrials, r.tally.Evals/5/int64(c.room))))
	c.squares = readings{make([]float64, len(c.values)), c.columns}
	for trial := 1; trial <= c.trials; trial++ {
		if err := eval.Measure(ctx, judge, c.population(0, c.room), r.trial(trial), fresh.values); err != nil {
			return err
		}
		for i := 0; trial > 1 && i < len(c.values); i++ { // This is Welford's method.
			step := fresh.values[i] - c.values[i]
			c.squares.values[i] += step * step * float64(trial-1) / float64(trial)
		}
		addToMean(c.values, fresh.values, trial)
	}
	return nil
}
