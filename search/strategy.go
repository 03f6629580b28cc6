package search

import (
	"cmp"
	"fmt"
	"math"
	"time"

	"github.com/nograd-go/nograd/eval"
	"github.com/nograd-go/nograd/internal/check"
	"github.com/nograd-go/nograd/internal/engine/kernel"
)

// A Strategy proposes populations, and learns from their losses. It serves one goroutine.
type Strategy struct {
	// Label is any text of the caller's, such as whose search this is. Checkpoints keep it.
	Label string

	space  *space
	method method
	tally  tally
	course course

	ended bool // a Run came to its end with this recommendation

	// If the space is mapped, these are what Ask and Best have returned.
	asked mapped
	shown []float32
}

// tally is the counts that a run needs in order to go on.
type tally struct {
	Evals    int64
	Elapsed  time.Duration
	Barren   int64   // generations in a row with no finite loss
	Least    float64 // the least loss of the latest one
	Checked  int64   // the generation at which Best was last evaluated
	Improved int64   // and at which it reached
	Record   float64 // its least loss
}

// course is what tells whether a search has gone wrong.
type course struct {
	First float64 // the mean of the first finite losses; NaN until there are some
	Lost  int64   // generations in a row whose best loss is worse than that
	Reach float64 // the sum of the learning rates so far, or else of the sigmas
}

// New returns a strategy that starts from a copy of start, moved into the bounds.
func New(start []float32, c Config) (*Strategy, error) {
	if c.Centring != nil {
		if _, err := c.Resolve(len(start)); err != nil {
			return nil, err
		}
		start = c.Centring.coordinates(start)
	}
	return newStrategy(start, c, nil)
}

func newStrategy(start []float32, c Config, f *frame) (*Strategy, error) {
	set, err := kernel.Chosen()
	if err != nil {
		return nil, err
	}
	e, err := c.resolve(len(start))
	if err != nil {
		return nil, err
	}
	if c.Centring != nil && f != nil {
		return nil, errCentring
	}
	s := &Strategy{tally: tally{Record: math.Inf(1)}, course: course{First: math.NaN()}}
	if s.space, err = newSpace(start, c, f, set); err != nil {
		return nil, err
	}
	s.method = e.new(s.space)
	if s.method.collapsed() {
		return nil, fmt.Errorf("sigma is %g, which is lost in rounding beside the starting values; expected a larger one", c.Sigma)
	}
	return s, nil
}

// Ask returns the next generation, which is valid until Tell. Its size may
// differ from the configured one, as when de evaluates its parents again.
// Ask and Tell panic for nodes and for the strategies of metrics, which learn from more than losses, and so need [Run].
// After [New64] it is an [eval.Population64].
func (s *Strategy) Ask() eval.Population {
	if !s.space.isMapped() {
		return s.askTell().ask()
	}
	s.asked = mapped{s.askTell().ask(), s.space}
	return &s.asked
}

func (s *Strategy) askTell() *askTell {
	m, ok := s.method.(*askTell)
	if !ok {
		panic("nograd: " + s.Config().Algorithm + " has no population to ask for; use Run")
	}
	return m
}

// Tell takes the losses of the generation that Ask returns, all on the same
// batch. NaN ranks last, and equal losses share a rank. Schedules follow spent,
// the share of the budget used before this generation, from 0 to 1.
func (s *Strategy) Tell(losses []float64, spent float64) {
	check.Length("losses", len(losses), s.Ask().Len())
	if !(spent > 0) {
		spent = 0
	}
	s.askTell().tell(losses, min(spent, 1))
	s.count(len(losses), spent)
}

// count ends a generation.
func (s *Strategy) count(evals int, spent float64) {
	s.course.Reach += cmp.Or(s.Config().LearningRate, s.Config().Sigma) * (1 - min(spent, 1))
	s.space.generation++
	s.tally.Evals += int64(evals)
}

// Best returns the vector that the strategy recommends. It is valid until Tell, and must not be changed.
func (s *Strategy) Best() []float32 {
	if !s.space.isMapped() {
		return s.method.best()
	}
	s.shown = resized(s.shown, len(s.space.start))
	for i := range s.shown {
		s.shown[i] = float32(s.space.parameter(s.recommendation(), i))
	}
	return s.shown
}

// Best64 returns a copy of the recommended vector with all its digits, or nil unless the strategy is from [New64].
func (s *Strategy) Best64() []float64 { return s.parameters64(s.recommendation()) }

func (s *Strategy) recommendation() point { return point{s.method.best(), s.method.exact()} }

// parameters64 returns nil if there is no frame.
func (s *Strategy) parameters64(p point) (values []float64) {
	for i := 0; s.space.frame != nil && i < len(p.x); i++ {
		values = append(values, s.space.parameter(p, i))
	}
	return values
}

// Sigma returns the typical deviation of members in one parameter.
func (s *Strategy) Sigma() float64 {
	const most = 256 // parameters to look at
	n, sum := min(most, len(s.space.free)), 0.0
	for i := range n {
		k := i * len(s.space.free) / n
		spread := s.method.spread(k)
		if f := s.space.frame; f != nil {
			spread *= f.unit[s.space.free[k]]
		}
		sum += spread * spread
	}
	return math.Sqrt(sum / float64(n))
}

// Config returns the settings, with defaults filled in. Its slices must not be changed.
// After [New64] its bounds are distances from the start, in units of the scale.
func (s *Strategy) Config() Config { return s.space.config }

// Evals returns the number of evaluations so far.
func (s *Strategy) Evals() int64 { return s.tally.Evals }

// Generations returns the number of generations so far.
func (s *Strategy) Generations() int64 { return s.space.generation }

// collapsed reports whether an algorithm's members around centre differ by little more than rounding.
func collapsed(s *space, a algorithm, centre []float32) bool {
	for k, i := range s.free {
		if a.spread(k) > 1.2e-7*math.Abs(float64(centre[i]))+1e-12*s.config.Sigma*float64(s.scale[i]) {
			return false
		}
	}
	return true
}
