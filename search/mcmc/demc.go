package mcmc

import (
	"context"
	"errors"
	"math"
	"slices"

	"github.com/nograd-go/nograd/search/internal/registry"
)

var demcEntry = entry{
	Method: registry.Method{Name: "demc", Options: []string{"Step", "Coords"}},
	new:    newDEMC,
	check:  checkDEMC,
}

const (
	archiveEvery     = 10      // steps
	maxArchiveValues = 1 << 25 // unless that is fewer than leastArchive vectors
	leastArchive     = 16
)

// demc is DE-MCz, from ter Braak and Vrugt, "Differential evolution Markov chain
// with snooker updater and fewer chains" (2008), without the snooker move. A
// proposal adds the difference of two states in an archive. Here the archive is
// a ring that fills during warm-up only, so its memory is fixed, and the
// proposal afterwards is a fixed symmetric one.
type demc struct {
	moves
	archive          []float32
	capacity, seeded int // vectors in the archive: at most, and at first
}

func archiveCapacity(dim int) int {
	return max(leastArchive, min(max(1024, 20*dim), maxArchiveValues/dim))
}

func checkDEMC(c *Config, dim int) (float64, error) {
	if c.Warmup == 0 {
		return 0, errors.New("demc spreads its chains and fills its archive in warm-up, but there is none")
	}
	return 4 * float64(archiveCapacity(dim)) * float64(dim), nil
}

func newDEMC(w *walkers) algorithm {
	s := &demc{moves: newMoves(w, w.Chains), capacity: archiveCapacity(w.dim)}
	s.seeded, s.archive = min(s.capacity, max(leastArchive, 10*w.dim)), make([]float32, s.capacity*w.dim)
	for i := range s.sizes {
		s.sizes[i] = 2.38 / math.Sqrt(2*float64(w.moved()))
	}
	// The first differences give steps of plain Metropolis's size, wherever the chains start.
	spread := slices.Repeat([]float32{float32(w.firstStep() / s.sizes[0] / math.Sqrt2)}, w.dim)
	for i := range s.seeded {
		w.set.Normal(s.state(i), w.Seed, uint32(i), 0)
		w.set.Perturb(s.state(i), w.row(i%w.Chains), spread, 1)
	}
	return s
}

func (s *demc) fields() []any         { return []any{s.sizes, s.archive} }
func (s *demc) state(i int) []float32 { return s.archive[i*s.dim:][:s.dim] }

// archived returns how many states the chains have added.
func (s *demc) archived() int64 { return min(s.tally.Steps, s.Warmup) / archiveEvery * int64(s.Chains) }

func (s *demc) step(ctx context.Context) error {
	s.shake()
	filled := int(min(int64(s.capacity), max(int64(s.seeded), s.archived())))
	for chain, size := range s.sizes {
		first := s.below(chain, drawFirst, filled)
		a, b := s.state(first), s.state((first+1+s.below(chain, drawSecond, filled-1))%filled)
		x, coords, noise := s.open(chain)
		// A little noise reaches what the differences do not span.
		length := 0.0
		for _, c := range coords {
			length += math.Abs(float64(a[c] - b[c]))
		}
		jitter := float32(size*0.1*length/float64(len(coords)) + 1e-4*s.firstStep())
		if s.leaps(chain) {
			size = 1
		}
		for k, c := range coords {
			x[c] += float32(size)*(a[c]-b[c]) + jitter*noise[k]
		}
	}
	if err := s.evaluate(ctx); err != nil {
		return err
	}
	for chain := range s.sizes {
		if s.tally.Steps == 0 { // spreads out chains that start together
			s.decide(chain, 0, false)
			continue
		}
		accepted := s.decide(chain, s.betaNow, true)
		if s.record(accepted); !s.leaps(chain) {
			s.tune(&s.sizes[chain], accepted)
		}
		if s.adapting && (s.tally.Steps+1)%archiveEvery == 0 {
			copy(s.state(int((s.archived()+int64(chain))%int64(s.capacity))), s.row(chain))
		}
	}
	return nil
}

// leaps reports whether a chain takes a whole difference, which can carry it to another mode.
func (s *demc) leaps(chain int) bool { return s.below(chain, drawKind, 10) == 0 && s.tally.Steps > 0 }
