package search

import (
	"context"

	"github.com/nograd-go/nograd/eval"
)

// An algorithm is the state of a strategy. All that it will do follows from its space and its fields.
// The space that it embeds has defaults for the methods from travelled on.
type algorithm interface {
	// members returns the evaluations that the next generation takes.
	members() int

	// best returns the recommended vector.
	best() []float32

	// spread returns the deviation of members in the k'th free parameter.
	spread(k int) float64

	// fields lists the state for a checkpoint.
	fields() []any

	// travelled returns how far the vector has gone, in the units of the learning rate or else of sigma.
	// It is zero if steps can grow by themselves, so that nothing limits the distance.
	travelled() float64

	// exact returns the values that best rounds, or nil if it has no more digits.
	exact() []float64

	// reserve returns a vector that the final evaluations should compare with best, or the zero point.
	reserve() point

	standing() standing

	// restore derives the rest of the state once the fields have been read. It reports false if they are damaged.
	restore() bool

	// A variant is a number on which the fields depend, and which the settings do not give. The checkpoint keeps it.
	variant() int
	setVariant(n int)
}

// A standing is what a strategy that restarts knows of its best vector.
type standing int

const (
	unknown    standing = iota
	infeasible          // it breaks a constraint, as all vectors so far have
	averaging           // the loss is noisy
	descending          // the descent that found it had not ended
	foundOnce           // other descents ended at other losses
	settled
	confirmed // so many descents have found it that the search is over
)

func (*space) travelled() float64 { return 0 }
func (*space) exact() []float64   { return nil }
func (*space) reserve() point     { return point{} }
func (*space) standing() standing { return unknown }
func (*space) restore() bool      { return true }
func (*space) variant() int       { return 0 }
func (*space) setVariant(int)     {}

// A method is an algorithm that can make a generation on an evaluator.
type method interface {
	algorithm

	// attach lends the evaluator for the steps until detach, or says why it will not do.
	attach(eval.Evaluator) error
	detach()

	// step makes one generation, and returns its losses. Spent is the share of the budget used before it.
	// After an error, or if the space has been cut short, the same step can be taken again.
	step(ctx context.Context, batch eval.Batch, spent float64) (losses []float64, err error)

	// work returns the cost of a generation, in whole evaluations.
	work() int

	// collapsed reports whether members differ by little more than rounding.
	collapsed() bool
}

// An askTeller is an algorithm that proposes a population, and learns from its losses alone.
type askTeller interface {
	algorithm
	ask() eval.Population
	tell(losses []float64, spent float64)
}

// askTell makes a method of an askTeller: a step is to ask, to evaluate, and to tell.
type askTell struct {
	askTeller
	space     *space
	asked     eval.Population // nil until the next generation has been asked for
	evaluator eval.Evaluator
	losses    []float64
	average   *averager // nil unless the strategy needs its ranks to be reliable
}

// askAndTell turns the constructor of an askTeller into that of its method.
func askAndTell[A askTeller](construct func(*space) A) func(*space) method {
	return func(s *space) method { return &askTell{askTeller: construct(s), space: s} }
}

// askRepeatedly is askAndTell for a strategy whose step size wanders if noise decides the ranks.
func askRepeatedly[A askTeller](construct func(*space) A) func(*space) method {
	return func(s *space) method {
		return &askTell{askTeller: construct(s), space: s, average: &averager{space: s}}
	}
}

func (m *askTell) attach(e eval.Evaluator) error {
	m.evaluator = e
	return nil
}

func (m *askTell) members() int { return m.askTeller.members() * m.average.rounds() }

func (m *askTell) detach()   { m.evaluator = nil }
func (m *askTell) work() int { return m.members() }

// collapsed is false for a strategy that restarts by itself.
func (m *askTell) collapsed() bool { return m.standing() == unknown && collapsed(m.space, m, m.best()) }

// ask returns the same population until tell, or nil if it was cut short.
func (m *askTell) ask() eval.Population {
	if m.asked == nil {
		if population := m.askTeller.ask(); !m.space.cut {
			m.asked = population
		}
	}
	return m.asked
}

func (m *askTell) tell(losses []float64, spent float64) {
	m.space.record.consider(m.asked, losses)
	m.askTeller.tell(losses, spent)
	if !m.space.cut {
		m.asked = nil
	}
}

func (m *askTell) step(ctx context.Context, batch eval.Batch, spent float64) ([]float64, error) {
	population := m.ask()
	if population == nil {
		return nil, nil
	}
	m.losses = resized(m.losses, population.Len())
	if err := m.average.evaluate(ctx, m.evaluator, population, batch, m.losses); err != nil {
		return nil, err
	}
	if m.tell(m.losses, spent); !m.space.cut {
		m.average.adapt()
	}
	return m.losses, nil
}
