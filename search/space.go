package search

import (
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/nograd-go/nograd/internal/engine/crew"
	"github.com/nograd-go/nograd/internal/engine/kernel"
	"github.com/nograd-go/nograd/internal/seed"
)

// space is what all algorithms share: where the search may go, and how far it has got.
type space struct {
	config       Config
	start        []float32
	scale        []float32 // of the noise; zero where frozen
	stride       []float32 // the scale of steps that a learning rate sets
	lower, upper []float32 // both nil, or neither
	free         []int32   // the parameters that are not frozen

	generation int64
	set        *kernel.Set
	crew       *crew.Crew // lent by Run; else nil
}

func newSpace(start []float32, c Config, set *kernel.Set) (*space, error) {
	c.Lower, c.Upper, c.Frozen, c.Scale = slices.Clone(c.Lower), slices.Clone(c.Upper), slices.Clone(c.Frozen), slices.Clone(c.Scale)
	s := &space{config: c, start: slices.Clone(start), scale: make([]float32, len(start)), stride: make([]float32, len(start)), set: set}
	if len(c.Lower)+len(c.Upper) > 0 {
		s.lower, s.upper = make([]float32, len(start)), make([]float32, len(start))
	}
	for i, x := range start {
		lower, upper, scale := at(c.Lower, i, float32(math.Inf(-1))), at(c.Upper, i, float32(math.Inf(1))), at(c.Scale, i, 1)
		if at(c.Frozen, i, false) {
			lower, upper = x, x
		}
		switch {
		case x-x != 0:
			return nil, fmt.Errorf("parameter %d of the starting vector is %g; expected a finite number", i, x)
		case !(scale > 0) || scale-scale != 0:
			return nil, fmt.Errorf("parameter %d has the scale %g; expected a positive number", i, scale)
		case !(lower <= upper) || lower > math.MaxFloat32 || upper < -math.MaxFloat32:
			return nil, fmt.Errorf("parameter %d has the bounds [%g, %g], with no number between them", i, lower, upper)
		}
		if s.lower != nil {
			s.lower[i], s.upper[i], s.start[i] = lower, upper, min(upper, max(lower, x))
		}
		// Noise or steps wider than the bounds would put every member on them.
		s.stride[i] = min(scale, (upper-lower)/4/float32(max(c.LearningRate, 1e-30)))
		if s.scale[i] = min(scale, (upper-lower)/4/float32(c.Sigma)); s.scale[i] > 0 {
			s.free = append(s.free, int32(i))
		}
	}
	if len(s.free) == 0 {
		return nil, errors.New("every parameter is frozen")
	}
	return s, nil
}

func at[T any](values []T, i int, otherwise T) T {
	if len(values) == 0 {
		return otherwise
	}
	return values[i]
}

// seed returns the seed of the current generation's random numbers.
func (s *space) seed() uint64 { return seed.Derive(s.config.Seed, uint64(s.generation)) }

// clamp moves x into the bounds.
func (s *space) clamp(x []float32) {
	if s.lower != nil {
		s.set.Clamp(x, s.lower, s.upper)
	}
}

// widest returns the largest useful noise for a parameter. It is finite, so that members are.
func (s *space) widest(i int32) float32 {
	if s.lower == nil {
		return 1e15
	}
	return min(1e15, (s.upper[i]-s.lower[i])/2)
}

// checkStored refuses to keep that many vectors of that length.
func (s *space) checkStored(vectors, length int) error {
	if n := int64(vectors) * int64(length); n > maxStored {
		return fmt.Errorf("%s would keep %d values for a population of %d; the limit is %d", s.config.Algorithm, n, s.config.Population, int64(maxStored))
	}
	return nil
}

// share does the items of a job, on all workers if it has enough values to repay waking them.
func (s *space) share(job crew.Job, items, values int) {
	const worthAWorker = 20_000
	s.crew.Each(job, items, values/worthAWorker)
}
