package probe

import (
	"context"
	"fmt"
	"math"

	"github.com/nograd-go/nograd/internal/engine/cpu"
	"github.com/nograd-go/nograd/internal/engine/crew"
	"github.com/nograd-go/nograd/internal/engine/graph"
	"github.com/nograd-go/nograd/internal/engine/kernel"
	"github.com/nograd-go/nograd/internal/memory"
	"github.com/nograd-go/nograd/internal/seed"
)

// MaxSamples is the most that one estimate takes.
const MaxSamples = 256

// worthAWorker is the operations that repay waking one.
const worthAWorker = 500_000

// An Estimator runs a plan on a crew, which its caller reserves. Its results have the same bits for any crew, and on every tuned set of kernels.
type Estimator struct {
	*Plan
	set     *kernel.Set
	crew    *crew.Crew
	workers []worker
	lanes   []int32 // where the vectors of a channel's sums lie
	work    float64 // for each sample

	memory []float32 // the rows, and after them one of zeros
	stride int
	starts []int32 // of the rows
	room   int     // for samples

	// The call in progress.
	Request
	samples, perItem int
	product          productJob
	calibration      calibrationJob
}

type worker struct {
	trunk  *cpu.Arena
	probes []*cpu.Arena // by site
	vector []float32    // what the passes read of the parameters, and room for a column
	stale  bool

	scratch, sums []float32
	mac           kernel.MAC
}

// A Request is a vector to probe, and how.
type Request struct {
	Params         []float32
	Inputs, Labels *cpu.Table

	Steps []float32 // by site: how far an output moves, or the share of itself by which a parameter does
	Seed  uint64    // of their signs
	Turn  int64     // decides which units move, where there are fewer passes than units
}

// NewEstimator compiles the plan, which must serve no other estimator, for a crew of so many workers.
func (p *Plan) NewEstimator(set *kernel.Set, c *crew.Crew, workers int) (_ *Estimator, err error) {
	e := &Estimator{Plan: p, set: set, crew: c, lanes: ramp(itemVectors, set.Lanes), work: float64(p.trunk.plan.SampleWork())}
	if p.trunk.program, err = cpu.Compile(p.trunk.plan, set); err != nil {
		return nil, err
	}
	floats := p.trunk.program.Floats()
	for _, s := range p.sites {
		if s.program == nil {
			if s.program, err = cpu.Compile(s.plan, set); err != nil {
				return nil, err
			}
		}
		floats, e.work = max(floats, s.program.Floats()), e.work+float64(s.passes)*s.work
		if s.multiplies() {
			s.cover(set.Lanes)
		}
	}
	if err := memory.Check("the workers of nodes", 4*float64(workers)*float64(floats+p.dim)); err != nil {
		return nil, err
	}
	for range workers {
		shared := memory.Aligned[float32](floats)
		w := worker{
			trunk: p.trunk.program.NewArenaIn(shared), vector: make([]float32, p.dim+p.extra),
			scratch: memory.Aligned[float32](MaxSamples), sums: memory.Aligned[float32](itemChannels * itemVectors * set.Lanes),
		}
		arenas := map[*part]*cpu.Arena{}
		for _, s := range p.sites {
			if arenas[s.part] == nil {
				arenas[s.part] = s.program.NewArenaIn(shared)
			}
			w.probes = append(w.probes, arenas[s.part])
		}
		e.workers = append(e.workers, w)
	}
	return e, nil
}

// open starts a call, and takes more memory if it has more samples than any before it.
func (e *Estimator) open(r Request) error {
	e.Request, e.samples = r, r.Inputs.Len()
	for i := range e.workers {
		e.workers[i].stale = true
	}
	if e.samples <= e.room {
		return nil
	}
	room := ceilDiv(e.samples, 32) * 32
	stride := room + 16 // an odd number of cache lines
	if (e.rows+1)*stride > math.MaxInt32/4 {
		return fmt.Errorf("nodes would keep %d values for each of %d samples, which is too many; take a smaller batch", e.rows, e.samples)
	}
	if err := memory.Check(fmt.Sprintf("nodes with a batch of %d", e.samples), float64(stride)*float64(e.SampleBytes())); err != nil {
		return err
	}
	e.room, e.stride, e.memory, e.starts = room, stride, memory.Aligned[float32]((e.rows+1)*stride), ramp(e.rows, stride)
	for _, s := range e.sites {
		if s.multiplies() {
			s.layOutTurned(room, stride, e.rows)
		}
	}
	return nil
}

func (e *Estimator) row(i int) []float32 { return e.memory[i*e.stride:][:e.room] }

// Estimate stores the slope of the loss along each free parameter, and returns the loss.
func (e *Estimator) Estimate(ctx context.Context, slope []float32, r Request) (loss float64, err error) {
	if err := e.open(r); err != nil {
		return 0, err
	}
	workers, unit := e.workersFor(e.work), max(16, e.set.Lanes)
	e.perItem = ceilDiv(e.samples, workers*unit) * unit
	if err := e.crew.Run(ctx, (*passJob)(e), ceilDiv(e.samples, e.perItem), workers); err != nil {
		return 0, err
	}
	clear(slope)
	for i, s := range e.sites {
		if s.Layer == nil {
			for pass := range s.passes {
				at := s.Indices[s.unit(r.Turn, pass)]
				slope[at] = sum(e.row(s.credit + pass)[:e.samples]) * e.weightOf(s, e.samples) / e.shift(i, pass, r.Params[at])
			}
			continue
		}
		if s.Layer.Op == graph.Lookup {
			e.scatter(s, slope)
			continue
		}
		e.product = productJob{e, s, slope}
		if err := e.crew.Run(ctx, &e.product, e.product.items(), e.workersFor(float64(s.Layer.Size()*len(s.taps)))); err != nil {
			return 0, err
		}
	}
	for _, x := range e.row(e.lossRow)[:e.samples] {
		loss += float64(x)
	}
	return e.Conclude(e.set, slope, e.Params, loss, e.samples), nil
}

func (e *Estimator) workersFor(work float64) int {
	return int(min(float64(len(e.workers)), max(1, work*float64(e.samples)/worthAWorker)))
}

// shift returns how far a pass of a site moves a parameter with that value, after rounding.
func (e *Estimator) shift(site, pass int, x float32) float32 {
	const small = 0.1 // Parameters near zero move as if they were this large.
	step := e.Steps[site] * max(small, x, -x)
	if seed.Derive(e.Seed, uint64(site)<<32|uint64(pass))&1 == 0 {
		step = -step
	}
	return x + float32(step) - x
}
