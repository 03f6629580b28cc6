package mcmc

import (
	"context"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/nograd-go/nograd/search/internal/registry"
)

var hmcEntry = entry{
	Method:   registry.Method{Name: "hmc", Options: []string{"Leaps"}},
	defaults: Config{Leaps: 512},
	new:      newHMC,
	check:    func(c *Config, dim int) (float64, error) { return 8 * float64(dim) * float64(2*c.Chains+32), nil },
	direct:   true,
}

// acceptance is the chance that the step size aims at.
const acceptance = 0.75

// hmc is Hamiltonian Monte Carlo (Neal, "MCMC using Hamiltonian dynamics", 2011), with forces from forward passes alone. The leapfrog
// keeps volume and can be reversed for any force that is a function of the position, and each path is accepted on the true
// energy. So a poor force costs acceptance, and never correctness. All chains share the step, the masses and the path's length.
type hmc struct {
	*walkers
	points   []float64 // by chain
	energies []float64 // likewise; NaN before the first step
	forces   forces

	widths  []float64 // by coordinate: the inverse roots of the masses
	squares []float64 // of the slopes, summed since the widths last changed
	state   struct {
		Step, Leaps float64
		Summed      float64 // slopes in squares
	}

	// The step in progress.
	ends, momentum, slope, pending []float64
	paths                          []path
	noise                          []float32
	found                          survey
}

// A path is what a chain's proposal has shown.
type path struct {
	gain    float64 // the fall of the kinetic energy
	outward bool    // it was still moving away from its start
	summed  float64
}

func newHMC(w *walkers) algorithm {
	n := w.Chains * w.dim
	s := &hmc{
		walkers: w, energies: slices.Repeat([]float64{math.NaN()}, w.Chains), widths: make([]float64, w.dim), squares: make([]float64, w.dim),
		ends: make([]float64, n), momentum: make([]float64, w.dim), slope: make([]float64, w.dim), pending: make([]float64, w.dim),
		paths: make([]path, w.Chains), noise: make([]float32, w.dim),
	}
	for chain := range w.Chains {
		s.points = append(s.points, w.firstPoint(chain)...)
	}
	for k, e := range w.embedding.entries {
		if s.widths[k] = 0.01; !e.isBounded() && !e.grouped && w.embedding.start[e.index] != 0 {
			s.widths[k] *= math.Abs(w.embedding.start[e.index]) / e.unit
		}
	}
	s.forces = newForces(w, s.widths)
	s.state.Step, s.state.Leaps = 0.1, float64(min(8, w.Leaps))
	return s
}

func (s *hmc) fields() []any {
	return []any{s.points, s.energies, s.widths, s.squares, &s.state, s.forces.calibrated}
}

func (s *hmc) restore() bool { return s.state.Leaps >= 1 && s.state.Leaps <= float64(s.Leaps) }

func (s *hmc) point(chain int) []float64         { return s.points[chain*s.dim:][:s.dim] }
func (s *hmc) at(chain int) ([]float64, float64) { return s.point(chain), s.loss[chain] }

func (s *hmc) step(ctx context.Context) error {
	if err := s.start(ctx); err != nil {
		return err
	}
	clear(s.pending)
	for chain := range s.Chains {
		if err := s.follow(ctx, chain); err != nil {
			return err
		}
	}
	if err := s.survey(ctx, &s.found, s.ends); err != nil {
		return err
	}
	var chances, outward float64
	for chain, p := range s.paths {
		logRatio := s.energies[chain] - s.found.energies[chain] + p.gain
		accepted := s.passes(logRatio, chain, drawAccept)
		if s.record(accepted); accepted {
			copy(s.point(chain), s.ends[chain*s.dim:])
			s.loss[chain], s.energies[chain] = s.found.losses[chain], s.found.energies[chain]
		}
		chance := 0.0
		if !math.IsNaN(logRatio) {
			chance = math.Exp(min(0, logRatio))
		}
		if chances += chance; p.outward {
			outward += chance
		}
		s.state.Summed += p.summed
	}
	if s.adapting {
		s.adapt(chances/float64(s.Chains), outward/max(chances, 1e-9))
	}
	return nil
}

// start finds the chains' energies if they are new, or if annealing has changed them.
func (s *hmc) start(ctx context.Context) error {
	if !math.IsNaN(s.energies[0]) && (s.AnnealFrom == 0 || s.tally.Steps > s.Warmup) {
		return s.forces.attach(ctx)
	}
	if err := s.survey(ctx, &s.found, s.points); err != nil {
		return err
	}
	if chain := slices.IndexFunc(s.found.energies, func(x float64) bool { return !finite(x) }); chain >= 0 {
		return errStart(chain, s.found.losses[chain])
	}
	if math.IsNaN(s.energies[0]) {
		s.forces.calibrateAt(s.point(0))
	}
	s.surveyed = 0 // Only proposals count, or a step that is tried again would count fewer.
	copy(s.energies, s.found.energies)
	copy(s.loss, s.found.losses)
	return s.forces.attach(ctx)
}

// follow takes a chain along a path, to its place among the ends. The step and the length are jittered, so that no path is periodic and no chain is stuck.
func (s *hmc) follow(ctx context.Context, chain int) error {
	x, p := s.ends[chain*s.dim:][:s.dim], s.momentum
	copy(x, s.point(chain))
	s.set.Normal(s.noise, s.seed, uint32(chain), 0)
	for k, z := range s.noise {
		p[k] = float64(z)
	}
	step, leaps := s.state.Step*(0.4+0.8*s.uniform(chain, drawFirst)), int(s.state.Leaps*(0.6+0.8*s.uniform(chain, drawSecond)))+1
	path := path{gain: floats.Dot(p, p) / 2}
	for leap := 0; leap <= leaps; leap++ {
		if err := s.forces.slopeAt(ctx, s.slope, x); err != nil {
			return err
		}
		if !finite(floats.Sum(s.slope)) {
			path.gain = math.NaN()
			break
		}
		if leap == 0 && s.adapting {
			for k, g := range s.slope {
				s.pending[k] += g * g
			}
			path.summed++
		}
		kick, drift := step, step
		if leap == 0 || leap == leaps {
			kick /= 2
		}
		if leap == leaps {
			drift = 0
		}
		for k, width := range s.widths {
			p[k] -= kick * width * s.slope[k]
			x[k] += drift * width * p[k]
		}
		if 4*s.tally.Steps < s.Warmup {
			brake(p)
		}
	}
	progress := 0.0
	for k, from := range s.point(chain) {
		progress += (x[k] - from) / s.widths[k] * p[k]
	}
	path.gain, path.outward = path.gain-floats.Dot(p, p)/2, progress > 0
	if math.IsNaN(path.gain) {
		copy(x, s.point(chain))
	}
	s.paths[chain] = path
	return nil
}

// brake limits a momentum to about twice its usual energy, early in the warm-up. A start far above the posterior
// would otherwise gather such speed that it flings some units into saturation, from where they take long to return.
func brake(p []float64) {
	if limit, squares := 2*float64(len(p))+16, floats.Dot(p, p); squares > limit {
		floats.Scale(math.Sqrt(limit/squares), p)
	}
}

// adapt takes the mean chance of acceptance, and the share of paths that were still moving outwards. Paths grow
// until half have turned back, which is where the distance is largest (Hoffman, Radul and Sountsov, "ChEES-HMC", 2021).
func (s *hmc) adapt(chance, outward float64) {
	done := float64(s.tally.Steps+1) / float64(s.Warmup)
	gain := 1.2 - done
	s.state.Step *= math.Exp(gain * (chance - acceptance))
	if chance > 0.1 {
		s.state.Leaps = min(float64(s.Leaps), max(1, s.state.Leaps*math.Exp(0.3*gain*(outward-0.5))))
	}
	floats.Add(s.squares, s.pending)
	if done < 0.8 && s.state.Summed >= float64(s.Chains)*max(3, float64(s.tally.Steps)/4) {
		s.renewWidths()
	}
}

// renewWidths takes each coordinate's from its mean squared slope, which is the target's curvature along it. Units of a net trade
// roles, so none of a tensor's weights is wider than is typical of all. The step changes so that the stiffest coordinates' stays the same.
func (s *hmc) renewWidths() {
	for _, g := range s.embedding.groups {
		mean := 0.0
		for _, k := range g.members {
			mean += s.squares[k] / g.n
		}
		for _, k := range g.members {
			s.squares[k] = (s.squares[k] + 3*mean) / 4
		}
	}
	stiffness := 0.0
	for k, squares := range s.squares {
		width := min(10*s.widths[k], math.Sqrt(s.state.Summed/squares))
		if width > 0 {
			stiffness += math.Pow(s.widths[k]/width, 4) / float64(s.dim)
			s.widths[k] = width
		}
	}
	if stiffness > 0 {
		s.state.Step = min(1, s.state.Step*math.Pow(stiffness, 0.25))
	}
	clear(s.squares)
	s.state.Summed = 0
	s.forces.calibrateAt(s.point(0))
}
