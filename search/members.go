package search

import (
	"cmp"
	"context"
	"math"
	"slices"

	"github.com/nograd-go/nograd/eval"
)

// candidates are the vectors from which a keeper's result is chosen. They are the kept ones and the
// leader, and under noise also the recommendation and, last of all, the start.
type candidates struct {
	collection
	trials  int      // whose means the readings are
	squares readings // the sums of those trials' squared deviations
}

func (k *keeping) newCandidates(n int) *candidates {
	c := &candidates{collection: k.newCollection(n), trials: 1}
	c.readings = newReadings(n, k.kept.columns)
	return c
}

func (k *keeping) candidates() *candidates {
	var places []int
	for place := range k.kept.room {
		if !k.kept.isEmpty(place) {
			places = append(places, place)
		}
	}
	var unmeasured []point
	if k.noisy {
		unmeasured = []point{k.shown, k.newPoint()}
	}
	c := k.newCandidates(len(places) + 1 + len(unmeasured))
	for i, place := range places {
		c.keep(i, k.kept.point(place), k.kept.reading(place))
	}
	c.keep(len(places), k.leader.point(0), k.leader.reading(0))
	for i, vector := range unmeasured {
		c.point(len(places) + 1 + i).set(vector)
	}
	return c
}

// join appends candidates that have had as many trials.
func (c *candidates) join(more *candidates) {
	c.single, c.double = append(c.single, more.single...), append(c.double, more.double...)
	c.values, c.squares.values = append(c.values, more.values...), append(c.squares.values, more.squares.values...)
	c.room += more.room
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
	if failure != nil && (k.generation == 0 || k.noisy) {
		return failure
	}
	if failure == nil {
		if err := m.meet(ctx, r.trial(0)); err != nil {
			return err
		}
	}
	c := k.candidates()
	if failure == nil {
		if err := r.verify(ctx, m, c); err != nil {
			return err
		}
		result.Reason = cmp.Or(r.reason(), OutOfTime)
	}
	start := c.room - 1
	if k.noisy || k.generation == 0 {
		result.StartLoss = c.reading(start)[0]
	} else {
		result.StartLoss = k.startLoss
	}
	if c.trials > 1 && k.objectives == nil && k.descriptors == nil {
		if err := r.approachEdge(ctx, k, c); err != nil {
			return err
		}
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
	result.KeptStart = k.noisy && best == start && len(result.Members) < 2
	r.report(m, result, c, best)
	return failure
}

// report makes a candidate the result.
func (r *runner) report(m *measuring, result *Result, c *candidates, best int) {
	k, member := m.base(), r.member(c, best)
	result.Best, result.Best64, result.Loss = member.Vector, member.Vector64, member.Loss
	result.MetricNames, result.Metrics = k.metrics, member.Metrics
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
	case result.Reason != ReachedLoss && result.Reason != Stagnated:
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
	switch {
	case k.minibatched && !r.noisy(), k.generation == 0 && !k.noisy:
		return eval.Measure(ctx, judge, c.population(0, c.room), r.trial(0), c.values)
	case k.config.Noiseless:
		return nil
	case !k.noisy:
		first := max(0, c.room-tested)
		again := newReadings(c.room-first, c.columns)
		err := eval.Measure(ctx, judge, c.population(first, again.count()), r.trial(0), again.values)
		if err != nil || !differ(c.values[first*c.columns:], again.values) {
			return err
		}
	}
	return r.average(ctx, judge, c, r.trialsFor(c.room))
}

// approachEdge adds candidates between the best one that is sure to be feasible and the nearest with a lower loss, which is not.
// Without them the result would be far from the constraints' edge if the search had kept to its wrong side.
func (r *runner) approachEdge(ctx context.Context, k *keeping, c *candidates) error {
	sure := c.feasible(&k.goals, 2)
	if sure == nil {
		return nil
	}
	inside := slices.MinFunc(sure, func(a, b int) int { return compareLosses(c.reading(a)[0], c.reading(b)[0]) })
	outside := -1
	for i := range c.room {
		if c.reading(i)[0] < c.reading(inside)[0] && (outside < 0 || k.beats(c.reading(i), c.reading(outside))) {
			outside = i
		}
	}
	if outside < 0 {
		return nil
	}
	shares := []float64{0.25, 0.5, 0.7, 0.85, 0.95}
	between := k.newCandidates(len(shares))
	for i, share := range shares {
		for j := range c.width {
			from, to := c.point(inside).at(j), c.point(outside).at(j)
			between.point(i).put(j, from+share*(to-from))
		}
	}
	err := r.average(ctx, cmp.Or(r.Judge, r.evaluator), between, c.trials)
	c.join(between)
	return err
}

// trialsFor returns the seeds for each of so many candidates, so that they take about a fifth as many evaluations as the search has.
func (r *runner) trialsFor(candidates int) int {
	const leastTrials, mostTrials = 4, 400
	return int(min(mostTrials, max(leastTrials, r.tally.Evals/5/int64(candidates))))
}

// mayStop reports whether the recommendation is sure to meet the constraints, if there are any.
func (r *runner) mayStop(ctx context.Context) (bool, error) {
	m, ok := r.method.(*measuring)
	if !ok || !m.base().noisy || m.base().constraints == nil {
		return true, nil
	}
	k, trials := m.base(), 1
	c := k.newCandidates(1)
	c.point(0).set(k.shown)
	if !k.minibatched || r.noisy() {
		trials = r.trialsFor(snapshots)
	}
	err := r.average(ctx, cmp.Or(r.Judge, r.evaluator), c, trials)
	return c.feasible(&k.goals, 3) != nil, err
}

// average measures the candidates with so many fresh seeds.
func (r *runner) average(ctx context.Context, judge eval.Evaluator, c *candidates, trials int) error {
	fresh := newReadings(c.room, c.columns)
	c.trials = trials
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
