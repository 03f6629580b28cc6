package mcmc

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/nograd-go/nograd/internal/seed"
	"github.com/nograd-go/nograd/search/internal/registry"
)

var smcEntry = entry{
	Method:     registry.Method{Name: "smc", Options: []string{"ABC", "Evals"}},
	new:        newSMC,
	check:      checkSMC,
	direct:     true,
	ownsWarmup: true,
}

// maxSMC is the most free parameters, for which the fit of a mixture takes cubic time.
const maxSMC = 1000

// The phases of smc, in order.
const (
	seeking   = iota // for a mode, and drawing the particles
	annealing        // from their distribution to the target
	settling         // until they are steady
	weighing         // the evidence
	drawing
)

// smc is sequential Monte Carlo (Del Moral, Doucet and Jasra, "Sequential Monte Carlo samplers", 2006). Hundreds of particles are
// annealed from a wide distribution to the target, in rounds. A round resamples them, fits a mixture to them, and moves them until
// they have forgotten where they were. Then the moves are fixed, and some particles go on as chains, whose steps take as many moves as a round did.
type smc struct {
	particles
	size    int // the number of particles
	fitter  *fitter
	weights []float64
	peak    peak
	rival   peak // another mode, unless its energy is infinite
	state   struct {
		Phase, Moves   int64
		Round, Turn    int64 // within the phase, and within the round or the step
		Steady, Sweep  int64 // rounds in a row, and the moves in a step
		Heat           float64
		Level, Spread  float64 // the mean energy and the sum of the log widths, before the round
		Threshold      float64 // of the distance, for ABC
		RoundsAccepted float64
	}
	evidence evidence
}

func particleCount(c *Config, dim int) int {
	if c.ABC {
		return max(1024, min(6000, 48*dim))
	}
	return max(384, min(max(6000, 16*dim), 48*dim))
}

func checkSMC(c *Config, dim int) (bytes float64, err error) {
	switch {
	case dim > maxSMC:
		return 0, fmt.Errorf("smc keeps matrices over all parameters, and takes at most %d, not %d; use hmc, or freeze some", maxSMC, dim)
	case c.Evals != 0 && !c.ABC:
		return 0, errEvals
	case c.ABC && (c.Beta != 1 || c.LogLoss):
		return 0, errors.New("the loss of ABC is a distance, which no beta multiplies")
	case c.ABC && c.Evals == 0:
		c.Evals = DefaultEvals
	}
	return 8 * float64(dim) * float64(5*max(c.Chains, particleCount(c, dim))+(2*maxComponents+1)*dim), nil
}

func newSMC(w *walkers) algorithm {
	n := particleCount(&w.Config, w.dim)
	s := &smc{particles: newParticles(w, n, max(n, w.Chains)), size: n, weights: make([]float64, n), peak: newPeak(w.dim), rival: newPeak(w.dim)}
	s.fitter = newFitter(s.mixture, n)
	s.fitter.points = s.archive
	s.state.Threshold = math.Inf(1)
	for i := range s.known {
		s.known[i].Loss = math.NaN()
		copy(s.point(i), w.firstPoint(0))
	}
	return s
}

func (s *smc) fields() []any {
	return slices.Concat([]any{&s.state, &s.evidence}, s.particles.fields(), s.peak.fields(), s.rival.fields())
}

func (s *smc) restore() bool {
	if n := s.mixture.shared.Count; n < 0 || n > maxComponents || n == 0 && s.state.Phase != seeking {
		return false
	}
	s.mixture.prepare()
	return true
}

func (s *smc) at(chain int) ([]float64, float64) { return s.point(chain), s.known[chain].Loss }

// step makes one move. Its steps are those of the chains.
func (s *smc) step(ctx context.Context) (err error) {
	s.seed, s.betaNow, s.unfinished = seed.Derive(s.Seed, uint64(s.state.Moves)), s.Beta, true
	switch s.state.Phase {
	case seeking:
		err = s.begin(ctx)
	case weighing:
		err = s.weigh(ctx)
	case drawing:
		err = s.moveChains(ctx)
	default:
		err = s.moveParticles(ctx)
	}
	if err == nil {
		s.state.Moves++
	}
	return err
}

// move moves the first n particles, and returns its kind and how many accepted it.
func (s *smc) move(ctx context.Context, turn int64, n int) (kind, accepted int, err error) {
	kind = s.kindOf(turn)
	s.propose(kind, n)
	if err := s.evaluate(ctx, n); err != nil {
		return 0, 0, err
	}
	for i := range n {
		p := &s.proposed[i]
		if s.state.Heat < 1 {
			p.Base += s.peak.baseEnergy(s.proposal(i))
		}
		if p.Loss > s.state.Threshold {
			p.Energy = math.Inf(1)
		}
	}
	return kind, s.decide(kind, n, s.state.Heat), nil
}

func (s *smc) moveChains(ctx context.Context) error {
	_, accepted, err := s.move(ctx, s.state.Moves, s.Chains)
	if err != nil {
		return err
	}
	s.tally.Proposed += int64(s.Chains)
	s.tally.Accepted += int64(accepted)
	s.state.Turn = (s.state.Turn + 1) % s.state.Sweep
	s.unfinished = s.state.Turn != 0
	return nil
}

// moveParticles takes a turn of a round, or ends the round.
func (s *smc) moveParticles(ctx context.Context) error {
	if s.roundIsOver() {
		return s.endRound(ctx)
	}
	kind, _, err := s.move(ctx, s.state.Turn, s.size)
	if err != nil {
		return err
	}
	s.tuneMove(kind)
	s.state.RoundsAccepted += s.tuning.Accepted
	s.state.Turn++
	return nil
}

func (s *smc) roundIsOver() bool {
	forgotten, longest := 0.5, int64(min(8+2*s.dim, 32))
	if s.state.Phase == settling {
		forgotten, longest = 0.3, int64(40+10*s.dim)
	}
	if s.ABC {
		longest = max(8, s.Evals/int64(10*s.size))
	}
	turn := s.state.Turn
	return turn >= longest || turn >= 2 && (turn <= 12 || turn%4 == 0) && s.memory() < forgotten
}

func (s *smc) endRound(ctx context.Context) error {
	switch {
	case s.ABC:
		s.lowerThreshold()
	case s.state.Heat < 1:
		s.raiseHeat()
	default:
		return s.settle(ctx)
	}
	return nil
}

// beginRound fits the mixture to the particles, of which so many differ.
func (s *smc) beginRound(distinct int) {
	copy(s.archive, s.points)
	if distinct > 2*s.dim+4 {
		s.fitter.improve(s.mixture, 3)
	}
	if s.state.Phase == settling {
		s.fitter.chooseNu()
		s.fitter.improve(s.mixture, 1)
		if s.tuning.Fresh < 0.6 {
			s.fitter.grow()
		}
	}
	s.forgetMixture()
	s.state.Round, s.state.Turn, s.state.RoundsAccepted = s.state.Round+1, 0, 0
}

func (s *smc) forgetMixture() {
	for i := range s.known {
		s.known[i].Mixture = math.NaN()
	}
}

// raiseHeat takes the step towards the target that leaves the particles' weights half of their effective number.
func (s *smc) raiseHeat() {
	const maxRounds = 3000
	alive, most := 0.0, math.Inf(-1)
	for _, k := range s.known[:s.size] {
		if gain := k.Base - k.Energy; finite(gain) {
			alive, most = alive+1, max(most, gain)
		}
	}
	suffices := func(rise float64) bool {
		var sum, squares float64
		for i, k := range s.known[:s.size] {
			s.weights[i] = 0
			if gain := k.Base - k.Energy; finite(gain) {
				s.weights[i] = math.Exp(rise * (gain - most))
			}
			sum, squares = sum+s.weights[i], squares+s.weights[i]*s.weights[i]
		}
		return sum*sum >= alive/2*squares
	}
	if left := 1 - s.state.Heat; suffices(left) || s.state.Round > maxRounds {
		s.state.Heat = 1
	} else {
		low, high := math.Log(max(1e-300, s.state.Heat/1000)), math.Log(left)
		for high-low > 0.05 {
			if middle := (low + high) / 2; suffices(math.Exp(middle)) {
				low = middle
			} else {
				high = middle
			}
		}
		suffices(math.Exp(low))
		s.state.Heat += math.Exp(low)
	}
	s.beginRound(s.resample(s.weights, s.size))
}

// settle ends a round at the full heat. Where the start was far off, the particles may still be on their way.
func (s *smc) settle(ctx context.Context) error {
	const steadyRounds, maxRounds = 3, 80
	state, level, spread := &s.state, 0.0, 0.0
	for _, k := range s.known[:s.size] {
		level += k.Energy / float64(s.size)
	}
	for k := range s.dim {
		_, width := s.mixture.width(k)
		spread += math.Log(width)
	}
	if err := s.checkDrift(); err != nil {
		return err
	}
	root := math.Sqrt(float64(s.dim))
	steady := state.Phase == settling && math.Abs(level-state.Level) < 0.1*root && math.Abs(spread-state.Spread) < 0.12*root
	straggler := -1
	if state.Phase == settling && state.Round < maxRounds/4 && s.mixture.shared.Count < maxComponents {
		straggler = s.findStraggler()
	}
	if steady && straggler < 0 && state.Steady+1 >= steadyRounds || state.Phase == settling && state.Round >= maxRounds {
		if err := s.checkRounding(ctx); err != nil {
			return err
		}
		state.Phase, state.Sweep, state.Turn = weighing, state.Turn, 0
		return nil
	}
	state.Level, state.Spread, state.Steady = level, spread, state.Steady+1
	if !steady {
		state.Steady = 0
	}
	first := state.Phase == annealing
	if first {
		state.Phase, state.Round = settling, 0
	}
	s.beginRound(s.size)
	if first {
		s.offer(&s.peak)
		s.offer(&s.rival)
	}
	if straggler >= 0 && s.mixture.shared.Count < maxComponents {
		s.mixture.addLike(s.point(straggler), leastWeight)
	}
	return nil
}

// beginChains takes particles from all over the list, in which relatives are neighbours.
func (s *smc) beginChains() {
	for i := range s.weights {
		s.weights[i] = 1
	}
	s.resample(s.weights, s.Chains)
	s.state.Phase, s.state.Turn = drawing, 0
}
