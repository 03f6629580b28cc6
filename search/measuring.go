package search

import (
	"context"
	"fmt"
	"math"
	"slices"

	"github.com/nograd-go/nograd/eval"
)

// A keeper is an algorithm that learns from metrics, and keeps the members that may be its result.
type keeper interface {
	algorithm
	base() *keeping

	// ask returns the next generation: so many vectors from the first on.
	ask() (asked *vectors, first int)
	tell(found readings, spent float64)

	// choose returns the places of the result's members, among some that are all feasible.
	choose(found readings, feasible []int) []int
}

// keeping is the base of the keepers.
type keeping struct {
	*space
	goals
	metrics []string // nil until they are known
	kept    collection
	leader  collection // the one vector with the least violation so far, and then the least loss
	shown   point      // a copy of that, or another recommendation

	noisy       bool // a vector's reading has been seen to vary, or is known to
	uncertainty uncertainty
	startLoss   float64 // NaN until it is known
}

func newKeeping(s *space, room int) keeping {
	k := keeping{space: s, kept: s.newCollection(room), leader: s.newCollection(1), shown: s.newPoint(), startLoss: math.NaN()}
	k.leader.point(0).set(k.shown)
	return k
}

func (k *keeping) base() *keeping   { return k }
func (k *keeping) best() []float32  { return k.shown.x }
func (k *keeping) exact() []float64 { return k.shown.exact }

// fields includes so many of the kept members.
func (k *keeping) fields(kept int) []any {
	return slices.Concat([]any{&k.noisy, &k.startLoss, k.uncertainty.variance, k.shown.x, k.shown.exact}, k.leader.fields(1), k.kept.fields(kept))
}

func (k *keeping) standing() standing {
	switch leader := k.leader.reading(0); {
	case !(leader[0] < math.Inf(1)):
		return unknown
	case k.violation(leader) > 0:
		return infeasible
	}
	return settled
}

// bind takes the names of the evaluator's metrics, which must stay the same from then on.
func (k *keeping) bind(metrics []string) (err error) {
	if k.metrics != nil && !slices.Equal(metrics, k.metrics) {
		return fmt.Errorf("the metrics are %q; expected %q, as before", metrics, k.metrics)
	}
	if k.metrics != nil {
		return nil
	}
	if k.goals, err = findGoals(k.config, metrics); err != nil {
		return err
	}
	k.uncertainty = newUncertainty(1 + len(metrics))
	k.metrics = append([]string{}, metrics...)
	k.kept.readings, k.leader.readings = newReadings(k.kept.room, 1+len(metrics)), newReadings(1, 1+len(metrics))
	return nil
}

// consider makes a vector the leader if it beats that.
func (k *keeping) consider(vector point, reading []float64) {
	if k.beats(reading, k.leader.reading(0)) {
		k.leader.keep(0, vector, reading)
		k.shown.set(vector)
	}
}

// measuring makes a method of a keeper: a step is to ask, to measure, and to tell.
type measuring struct {
	keeper
	evaluator eval.Evaluator
	found     readings
	again     []float64 // the leader's reading, when that is tested again
	losses    []float64
}

// measureAndTell turns the constructor of a keeper into that of its method.
func measureAndTell[K keeper](construct func(*space) K) func(*space) method {
	return func(s *space) method { return &measuring{keeper: construct(s)} }
}

// attach cannot check a function that names its metrics only once it has been called.
func (m *measuring) attach(e eval.Evaluator) error {
	k := m.base()
	m.evaluator, k.record.off = e, true
	k.noisy = k.noisy || k.minibatched || isNoisy(e)
	if metrics := eval.Metrics(e); len(metrics) > 0 || e.Samples() > 0 {
		return k.bind(metrics)
	}
	return nil
}

func (m *measuring) detach()         { m.evaluator = nil }
func (m *measuring) collapsed() bool { return false }
func (m *measuring) work() int       { return m.members() }
func (m *measuring) members() int    { return m.keeper.members() + m.retests() }

// retests returns the evaluations of the leader in the next generation. At first that is the start. Later
// it is evaluated again whenever the generations have doubled, which shows whether there is noise.
func (m *measuring) retests() int {
	switch k := m.base(); {
	case k.generation == 0:
		return 2
	case !k.noisy && !k.config.Noiseless && k.generation&(k.generation-1) == 0:
		return 1
	}
	return 0
}

// meet calls a function once if it has not named its metrics yet, and checks them. A
// function that fails may give a bare NaN, which says nothing of them.
func (m *measuring) meet(ctx context.Context, batch eval.Batch) error {
	m.again = resized(m.again, 1)
	if len(eval.Metrics(m.evaluator)) == 0 {
		if err := m.evaluator.Evaluate(ctx, m.base().leader.population(0, 1), batch, m.again); err != nil {
			return err
		}
	}
	return m.bindAfter(m.again)
}

// bindAfter binds the evaluator's metrics, unless it has named none and has given only values that are not finite.
func (m *measuring) bindAfter(values []float64) error {
	metrics := eval.Metrics(m.evaluator)
	if len(metrics) == 0 && !slices.ContainsFunc(values, func(x float64) bool { return x-x == 0 }) {
		return nil
	}
	return m.base().bind(metrics)
}

func (m *measuring) step(ctx context.Context, batch eval.Batch, spent float64) ([]float64, error) {
	k := m.base()
	if err := m.meet(ctx, batch); err != nil {
		return nil, err
	}
	asked, first := m.ask()
	if k.cut {
		return nil, nil
	}
	n, columns := m.keeper.members(), k.kept.columns
	m.found, m.again = readings{resized(m.found.values, n*columns), columns}, resized(m.again, columns)
	if m.retests() > 0 {
		if err := eval.Measure(ctx, m.evaluator, k.leader.population(0, 1), batch, m.again); err != nil {
			return nil, err
		}
	}
	if err := eval.Measure(ctx, m.evaluator, asked.population(first, n), batch, m.found.values); err != nil {
		return nil, err
	}
	if err := m.bindAfter(m.found.values); err != nil {
		return nil, err
	}
	if k.kept.columns != columns { // The function has only now named its metrics.
		return m.step(ctx, batch, spent)
	}
	m.learn(asked, first, spent)
	return m.losses, nil
}

// learn changes the state, once nothing can fail any more.
func (m *measuring) learn(asked *vectors, first int, spent float64) {
	k := m.base()
	noisy := k.generation > 0 && m.retests() > 0 && differ(m.again, k.leader.reading(0))
	if k.generation == 0 {
		k.startLoss = m.again[0]
		copy(k.leader.reading(0), m.again)
	}
	m.losses = resized(m.losses, m.found.count())
	for i := range m.losses {
		m.losses[i] = m.found.reading(i)[0]
		k.consider(asked.point(first+i), m.found.reading(i))
	}
	ctx := k.ctx
	k.ctx = context.Background() // So nothing is cut short, with half of the state changed.
	m.tell(m.found, spent)
	k.ctx, k.noisy = ctx, k.noisy || noisy
}

// differ reports whether two readings of a vector differ by more than rounding, as when a sum's order varies.
func differ(a, b []float64) bool {
	return !slices.EqualFunc(a, b, func(x, y float64) bool {
		return compareLosses(x, y) == 0 || math.Abs(x-y) <= 1e-12*math.Abs(x+y)
	})
}
