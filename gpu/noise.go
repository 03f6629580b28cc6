package gpu

import (
	"context"
	"math"
	"sync"

	"github.com/nograd-go/nograd/eval"
	"github.com/nograd-go/nograd/gpu/internal/cuda"
	"github.com/nograd-go/nograd/internal/check"
	"github.com/nograd-go/nograd/internal/memory"
)

// A summing is a call of SumNoise. There is one for the card, so that such calls allocate nothing.
type summing struct {
	sync.Mutex
	errand func(*engine) error

	population    eval.LowRank // with no matrices if it is a plain Gaussian
	odd, even     []float64
	first, second []float32
	pair          [2]float32
}

// SumNoise makes a population's noise again on the card, for a strategy's update. The population is an [eval.Gaussian] or an [eval.LowRank].
// With z the noise of each member or mirrored pair, it stores Σ odd·z in first. Unless second is nil, it stores Σ even·z² there.
// The sums have the bits that package search gets on the CPU.
func (e *Evaluator) SumNoise(ctx context.Context, population eval.Population, odd, even []float64, first, second []float32) error {
	check.Length("a member", population.Dim(), e.Dim())
	check.Length("first", len(first), e.Dim())
	if err := e.checkBatch(nil); err != nil {
		return err
	}
	s := &e.summing
	s.Lock()
	defer s.Unlock()
	switch p := population.(type) {
	case *eval.Gaussian:
		s.population = eval.LowRank{Gaussian: *p}
	case *eval.LowRank:
		check.Length("second", len(second), 0)
		s.population = *p
	default:
		panic("nograd: SumNoise takes a Gaussian or a LowRank")
	}
	check.Length("First", s.population.First, 0)
	if second != nil {
		check.Length("second", len(second), e.Dim())
		check.Length("even", len(even), len(odd))
	}
	s.odd, s.even, s.first, s.second = odd, even, first, second
	return e.send(ctx, s.errand)
}

// sum borrows the room of the partial losses for the weights, and that of the population's vectors for the sums.
func (s *summing) sum(e *engine) error {
	if e.stage == nil || e.plan.Ports != nil { // An estimator's stage lacks the kernels.
		e.use(e.main)
	}
	e.sent = 0
	p, room := &s.population, cuda.Threads*e.most.members
	for first := 0; first < len(s.odd); first += room {
		streams := min(room, len(s.odd)-first)
		for i := range streams {
			if s.pair[0] = float32(s.odd[first+i]); s.second != nil {
				s.pair[1] = float32(s.even[first+i])
			} else if p.Rank > 0 {
				s.pair[1] = float32(s.odd[first+i] / math.Sqrt(float64(p.Rank)))
			}
			e.upload(e.partials+uint64(8*i), memory.Bytes(s.pair[:]))
		}
		args := cuda.Args{Out: e.gaussian, In: e.partials, Weight: p.Seed, First: uint64(first), InTiles: uint64(streams)}
		e.betweenMatrices(e.program.SumNoise, p, 1, args)
		for _, m := range p.Matrices {
			e.launch(e.program.SumLowRank, ceilDiv(m.Rows*m.Columns, cuda.Lanes), 1, withMatrix(args, m, p.Rank))
		}
	}
	e.fetch(s.first, e.gaussian)
	e.fetch(s.second, e.gaussian+uint64(4*e.plan.Params))
	return nil
}
