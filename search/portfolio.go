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
	vectors:      44,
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
	{new: withPGPE, sigma: 0.4, rate: 0.4, redraws: true},
	{new: withSepCMAES, sigma: 4},
	{new: withPGPE, sigma: 1, rate: 0.5, redraws: true},
	{new: withPGPE, sigma: 10, rate: 3},
	{new: withSepCMAES, sigma: 0.5, redraws: true},
}

// The schedule of a portfolio, in generations and in shares of the budget.
const (
	stretch       = 25   // the fewest generations over which progress is measured
	duels         = 32   // generations that compare two attempts' results
	lastFirst     = 0.35 // A first attempt that has got this far is not interrupted.
	lastOther     = 0.55 // No other starts later.
	attemptShare  = 0.08
	leastProgress = 0.01 // in a stretch, as a share of all that an attempt has made
)

// The stages of a portfolio.
const (
	attempting = iota
	duelling
	finishing
)

// portfolio is for rewards, which are often flat, or lead to a policy that avoids all risk. It runs pgpe, and if that
// stalls early it makes further attempts from the start, with other tactics. Each attempt's result meets that of
// the leading one on the same seeds, and the final leader gets the rest of the budget.
type portfolio struct {
	*space
	trial, leader attempt
	pair          *eval.Rows // the leader's best vector when it won, and the trial's
	state         struct {
		Attempts, Stage    int64
		Age, Since, Due    int64   // generations of the stage: so far, and at the start and the end of this stretch
		Began              float64 // the share of the budget that was spent before the stage
		First, Before, Sum float64 // the first generation's mean loss; the least losses' mean in the stretch before, and their sum in this one
	}
}

type attempt struct {
	askTeller
	own    *space
	number int
}

func newPortfolio(s *space) *portfolio {
	p := &portfolio{space: s, pair: eval.NewRows(2, len(s.start), slices.Repeat(s.start, 2))}
	p.setSites(0)
	p.enter(attempting, 0)
	return p
}

func (p *portfolio) newAttempt(number int) attempt {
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
	own, err := newSpace(start, c, p.frame, p.set)
	if err != nil { // Only a σ so large that the bounds leave it no float32 can cause that.
		own = new(*p.space)
	}
	own.record = nil
	return attempt{t.new(own), own, number}
}

// sites holds the numbers of both attempts, on which the fields depend.
func (p *portfolio) sites() int {
	return p.trial.number%len(tactics)*len(tactics) + p.leader.number%len(tactics)
}

func (p *portfolio) setSites(n int) {
	p.trial, p.leader = p.newAttempt(n/len(tactics)), p.newAttempt(n%len(tactics))
}

func (p *portfolio) fields() []any {
	fields := []any{&p.state, p.pair.Row(0), p.pair.Row(1)}
	for _, a := range []attempt{p.trial, p.leader} {
		fields = append(append(fields, &a.own.generation, &a.own.config.Seed), a.fields()...)
	}
	return fields
}

func (p *portfolio) active() *attempt {
	if p.state.Stage == finishing {
		return &p.leader
	}
	return &p.trial
}

func (p *portfolio) spread(k int) float64 { return p.active().spread(k) }

func (p *portfolio) best() []float32 {
	if p.state.Attempts > 0 && p.state.Stage != finishing {
		return p.pair.Row(0)
	}
	return p.active().best()
}

func (p *portfolio) reserve() []float32 {
	if p.state.Stage == finishing {
		return p.pair.Row(0)
	}
	return p.trial.best()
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
	return p.active().ask()
}

func (p *portfolio) tell(losses []float64, spent float64) {
	if p.state.Stage == duelling {
		p.duel(losses, spent)
		return
	}
	a := p.active()
	a.own.crew, a.own.workers, a.own.ctx, a.own.cut = p.crew, p.workers, p.ctx, false
	a.tell(losses, spent)
	if p.cut = a.own.cut; p.cut {
		return
	}
	a.own.generation++
	if p.state.Stage == attempting && p.isOver(losses, spent) {
		copy(p.pair.Row(1), p.trial.best())
		p.enter(duelling, spent)
	}
}

// isOver notes a generation, and reports whether the attempt has stalled or has had its share.
func (p *portfolio) isOver(losses []float64, spent float64) bool {
	s := &p.state
	mean, least := summarize(losses)
	if s.Age++; s.Age == 1 {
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

func (p *portfolio) enter(stage int64, spent float64) {
	s := &p.state
	s.Stage, s.Began, s.Age, s.Since, s.Due, s.Sum = stage, spent, 0, 0, stretch, 0
}

// duel adds up by how much the trial's result beats the leader's. After the last round it starts the next stage.
func (p *portfolio) duel(losses []float64, spent float64) {
	s := &p.state
	if gap := losses[0] - losses[1]; gap-gap == 0 {
		s.Sum += gap
	} else if order := compareLosses(losses[0], losses[1]); order != 0 {
		s.Sum += float64(order) * 1e300
	}
	if s.Age++; s.Age < duels {
		return
	}
	next := p.trial.number + 1
	if s.Sum > 0 || s.Attempts == 0 {
		p.leader = p.trial
		copy(p.pair.Row(0), p.pair.Row(1))
	}
	s.Attempts++
	p.trial = p.newAttempt(next)
	if spent < lastOther {
		p.enter(attempting, spent)
	} else {
		p.enter(finishing, spent)
	}
}
