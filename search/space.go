package search

import (
	"context"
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
	earlier      []float32 // the best with which a Run ended, if the search has gone on since
	scale        []float32 // of the noise; zero where frozen
	stride       []float32 // the scale of steps that a learning rate sets
	lower, upper []float32 // both nil, or neither
	free         []int32   // the parameters that are not frozen
	runs         []run     // of those
	frame        *frame    // nil unless the parameters are float64; all the above are then in its coordinates
	record       *record

	generation int64
	repeats    repeats
	set        *kernel.Set

	// Run lends these; else they are nil. Cut says that ctx has cut some work short.
	crew    *crew.Crew
	workers int
	ctx     context.Context
	cut     bool
	summer  noiseSummer // the evaluator, if it is one
	failure error       // of that, which also cuts work short

	minibatched bool
}

// span is the most parameters in one item of work.
const span = 512

// A run is at most a span of neighbouring parameters.
type run struct{ from, to int }

func newSpace(start []float32, c Config, f *frame, set *kernel.Set) (*space, error) {
	c.Lower, c.Upper, c.Frozen, c.Scale = slices.Clone(c.Lower), slices.Clone(c.Upper), slices.Clone(c.Frozen), slices.Clone(c.Scale)
	c.Matrices, c.Integer, c.Centring = slices.Clone(c.Matrices), slices.Clone(c.Integer), c.Centring.clone()
	c.Constraints, c.Objectives, c.Descriptors = slices.Clone(c.Constraints), slices.Clone(c.Objectives), slices.Clone(c.Descriptors)
	if start = slices.Clone(start); f == nil {
		if err := c.admitIntegers(start); err != nil {
			return nil, err
		}
	}
	s := &space{config: c, start: start, scale: make([]float32, len(start)), free: make([]int32, 0, len(start)), frame: f, set: set}
	if c.LearningRate != 0 {
		s.stride = make([]float32, len(start))
	}
	if len(c.Lower)+len(c.Upper) > 0 {
		s.lower, s.upper = make([]float32, len(start)), make([]float32, len(start))
	}
	for i, x := range start {
		lower, upper := c.bounds(i)
		if at(c.Frozen, i, false) {
			lower, upper = x, x
		}
		if x-x != 0 {
			return nil, errStart(i, float64(x))
		}
		if s.lower != nil {
			s.lower[i], s.upper[i], s.start[i] = lower, upper, min(upper, max(lower, x))
		}
		// Noise or steps wider than the bounds would put every member on them.
		scale := at(c.Scale, i, 1)
		if s.isInteger(int32(i)) { // Narrower noise would seldom change it.
			scale = max(scale, float32(s.grain(int32(i))/c.Sigma))
		}
		if s.stride != nil {
			s.stride[i] = min(scale, (upper-lower)/4/float32(max(c.LearningRate, 1e-30)))
		}
		if s.scale[i] = min(scale, (upper-lower)/4/float32(max(c.Sigma, 1e-30))); s.scale[i] > 0 {
			if last := len(s.runs) - 1; last >= 0 && s.runs[last].to == i && i%span != 0 {
				s.runs[last].to++
			} else {
				s.runs = append(s.runs, run{i, i + 1})
			}
			s.free = append(s.free, int32(i))
		}
	}
	if len(s.free) == 0 {
		return nil, errAllFrozen
	}
	s.record = newRecord(s)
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
	most := min(1e32, 1e15*max(1, float32(s.config.Sigma))*s.scale[i])
	if s.lower == nil {
		return most
	}
	return min(most, (s.upper[i]-s.lower[i])/2)
}

// share does the items of a job, on all workers if it has enough values to repay
// waking them. It reports false if the job was cut short. The algorithm must
// then return with its state unchanged, so that the same can be asked of it again.
func (s *space) share(job crew.Job, items, values int) bool {
	const worthAWorker = 20_000
	if s.crew == nil || values < 2*worthAWorker {
		for item := range items {
			_ = job.Do(0, item) // A strategy's jobs do not fail.
		}
	} else if err := s.crew.Run(s.ctx, job, items, values/worthAWorker); err != nil && s.ctx.Err() == nil {
		panic(err)
	} else if err != nil {
		s.cut = true
	}
	return !s.cut
}

// size returns the root mean square of a vector.
func (s *space) size(x []float32) float64 {
	_, squares := s.set.Norms(x)
	return math.Sqrt(squares / float64(len(x)))
}

// farthest returns the largest distance of a parameter from its start, in its own unit.
func (s *space) farthest(x, units []float32) (distance float64) {
	for _, i := range s.free {
		distance = max(distance, math.Abs(float64((x[i]-s.start[i])/units[i])))
	}
	return distance
}

// extent returns the squared length of the free parameters, each in units of its scale.
func (s *space) extent(x []float32) (squares float64) {
	for _, i := range s.free {
		scaled := (float64(x[i]) - s.zero(i)) / float64(s.scale[i])
		squares += scaled * scaled
	}
	return squares
}
