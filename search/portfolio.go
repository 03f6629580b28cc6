package search

import (
	"math"
	"slices"

	"github.com/nograd-go/nograd/eval"
	"github.com/nograd-go/nograd/internal/seed"
	"github.com/nograd-go/nograd/search/internal/registry"
)

var portfolioEntry = entry{
	Method:       registry.Method{Name: "portfolio", Options: []string{"LearningRate"}},
	new:          askAndTell(newPortfolio),
	defaults:     Config{Population: 64, Sigma: 0.3, LearningRate: 0.03},
	leastMembers: 4,
	mirrored:     true,
	vectors:      22,
	perMember:    0.25,
}

// A tactic is a strategy with multiples of the portfolio's σ and learning rate.
type tactic struct {
	new         func(*space) askTeller
	sigma, rate float64

	// redraws gives the start random signs. If that is a net's initial weights, the result is as good as another draw of those.
	redraws bool
}

func withPGPE(s *space) askTeller     { return newPGPE(s) }
func withSepCMAES(s *space) askTeller { return newSepCMAES(s) }
func withGA(s *space) askTeller       { return newGA(s) }

// Attempts take these in turn. pgpe follows the average member, which suits a smooth reward. ga and sep-cmaes follow
// the best few, and so hold on to a rare success. Wide noise crosses the plateau around a policy that does nothing.
var tactics = []tactic{
	{new: withPGPE, sigma: 1, rate: 1},
	{new: withGA, sigma: 4},
	{new: withPGPE, sigma: 0.6, rate: 0.8, redraws: true},
	{new: withSepCMAES, sigma: 4},
	{new: withPGPE, sigma: 1, rate: 1, redraws: true},
	{new: withSepCMAES, sigma: 0.5, redraws: true},
	{new: withPGPE, sigma: 10, rate: 3},
}

// The schedule of a portfolio, in generations and in shares of the budget.
const (
	stretch       = 25   // the fewest generations over which progress is measured, and those in which an attempt cools
	duels         = 32   // generations that compare two attempts' results
	leastProgress = 0.01 // in a stretch, as a share of all that the attempt has made
	lastFirst     = 0.35 // A first attempt that has got this far is not interrupted.
	lastOther     = 0.6  // No other starts later.
	attemptShare  = 0.08
)

// The stages of a portfolio. Each attempt has the first three.
const (
	attempting = iota
	cooling    // its steps shrink to nothing
	duelling
	finishing
)

// portfolio is for rewards, which are often flat, or lead to a policy that avoids all risk. It runs pgpe, and if that
// stalls early it makes further attempts from the start, with other tactics. Each attempt's result meets the best
// so far on the same seeds. The rest of the budget goes to pgpe from the winner.
type portfolio struct {
	*space
	attempt askTeller
	own     *space     // the attempt's
	tactic  int        // its place in the list
	pair    *eval.Rows // the best result so far, and the latest
	state   struct {
		Attempts, Stage int64   // the attempts are those that have ended
		Age, Since, Due int64   // generations of the stage: so far, and at the start and the end of this stretch
		Began           float64 // the share of the budget that was spent before the stage
		First           float64 // the attempt's first mean loss
		Before, Sum     float64 // the least losses' mean in the stretch before, and their sum in this one
	}
}

func newPortfolio(s *space) *portfolio {
	p := &portfolio{space: s, pair: eval.NewRows(2, len(s.start), slices.Repeat(s.start, 2))}
	p.setVariant(0)
	p.enter(attempting, 0)
	return p
}

func (p *portfolio) variant() int { return p.tactic }

// setVariant starts an attempt.
func (p *portfolio) setVariant(number int) {
	t, c, start := tactics[number%len(tactics)], p.config, slices.Clone(p.start)
	c.Sigma, c.LearningRate = c.Sigma*t.sigma, c.LearningRate*t.rate
	if p.state.Attempts > 0 {
		c.Seed = seed.Derive(c.Seed, math.MaxUint64-uint64(p.state.Attempts))
	}
	for _, i := range p.free {
		if t.redraws && seed.Derive(c.Seed, uint64(i))%2 == 1 {
			start[i] = float32(2*p.zero(i)) - start[i]
		}
	}
	if p.state.Stage == finishing {
		start = p.pair.Row(0)
	}
	own, err := newSpace(start, c, p.frame, p.set)
	if err != nil { // The start or the noise has left the range of float32.
		own = new(*p.space)
	}
	p.attempt, p.own, p.tactic = t.new(own), own, number
}

func (p *portfolio) fields() []any {
	return append([]any{&p.state, p.pair.Row(0), p.pair.Row(1), &p.own.generation, &p.own.config.Seed}, p.attempt.fields()...)
}

func (p *portfolio) restore() bool { return p.state.Attempts >= 0 }

func (p *portfolio) spread(k int) float64 { return p.attempt.spread(k) }

// leads reports whether the present attempt is likely to have the best vector.
func (p *portfolio) leads() bool { return p.state.Attempts == 0 || p.state.Stage == finishing }

func (p *portfolio) best() []float32 {
	if p.leads() {
		return p.attempt.best()
	}
	return p.pair.Row(0)
}

func (p *portfolio) reserve() point {
	if p.leads() {
		return point{x: p.pair.Row(0)}
	}
	return point{x: p.attempt.best()}
}

func (p *portfolio) members() int {
	if p.state.Stage == duelling {
		return p.pair.Len()
	}
	return p.config.Population
}

func (p *portfolio) ask() eval.Population {
	if p.state.Stage == duelling {
		return p.pair
	}
	return p.attempt.ask()
}

func (p *portfolio) tell(losses []float64, spent float64) {
	s, schedule := &p.state, spent
	switch s.Stage {
	case duelling:
		p.duel(losses, spent)
		return
	case cooling:
		schedule += (1 - spent) * float64(s.Age) / stretch
	}
	p.own.crew, p.own.workers, p.own.ctx, p.own.cut = p.crew, p.workers, p.ctx, false
	p.own.summer, p.own.failure = p.summer, nil
	p.attempt.tell(losses, schedule)
	p.cut, p.failure = p.own.cut, p.own.failure
	if p.cut {
		return
	}
	p.own.generation++
	s.Age++
	switch {
	case s.Stage == attempting && p.isOver(losses, spent):
		p.enter(cooling, spent)
	case s.Stage == cooling && s.Age >= stretch:
		copy(p.pair.Row(1), p.attempt.best())
		p.enter(duelling, spent)
	}
}

func (p *portfolio) enter(stage int64, spent float64) {
	s := &p.state
	s.Stage, s.Began, s.Age, s.Since, s.Due, s.Sum = stage, spent, 0, 0, stretch, 0
}

// isOver notes a generation, and reports whether the attempt has stalled or has had its share.
func (p *portfolio) isOver(losses []float64, spent float64) bool {
	s := &p.state
	mean, least := summarize(losses)
	if s.Age == 1 {
		s.First = mean
	}
	s.Sum += least
	switch {
	case s.Attempts == 0 && spent > lastFirst:
		return false
	case s.Attempts > 0 && spent > s.Began+attemptShare:
		return true
	case s.Age < s.Due:
		return false
	}
	// Each stretch is a third as long as all before it, so that slow progress still shows above the noise.
	now := s.Sum / float64(s.Due-s.Since)
	stalled := s.Since > 0 && !(s.Before-now > leastProgress*(s.First-now))
	s.Before, s.Sum, s.Since, s.Due = now, 0, s.Due, s.Due+max(stretch, s.Due/3)
	return stalled
}

// duel adds up by how much the latest result beats the best so far. After the last round it starts the next attempt.
func (p *portfolio) duel(losses []float64, spent float64) {
	s := &p.state
	if gap := losses[0] - losses[1]; gap-gap == 0 {
		s.Sum += gap
	} else {
		s.Sum += float64(compareLosses(losses[0], losses[1])) * 1e300
	}
	if s.Age++; s.Age < duels {
		return
	}
	if s.Sum > 0 || s.Attempts == 0 {
		copy(p.pair.Row(0), p.pair.Row(1))
	}
	s.Attempts++
	if spent < lastOther {
		p.setVariant(int(s.Attempts) % len(tactics))
		p.enter(attempting, spent)
	} else {
		p.enter(finishing, spent)
		p.setVariant(0)
	}
}
