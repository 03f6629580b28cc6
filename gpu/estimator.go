package gpu

import (
	"cmp"
	"context"
	"math"

	"github.com/nograd-go/nograd/eval"
	"github.com/nograd-go/nograd/gpu/internal/cuda"
	"github.com/nograd-go/nograd/internal/check"
	"github.com/nograd-go/nograd/internal/engine/kernel"
	"github.com/nograd-go/nograd/internal/engine/probe"
	"github.com/nograd-go/nograd/internal/memory"
	"github.com/nograd-go/nograd/internal/option"
)

const rowBytes = 4 * probe.MaxSamples

// An estimator makes node perturbation's estimates on the card, where each pass is a member. Calibration is short, and stays on the CPU.
type estimator struct {
	eval.Estimator
	card   *Evaluator
	plan   *probe.Plan
	layout probe.Layout

	trunk  cuda.Trunk
	sites  []cuda.Site
	stages []*stage // the trunk's, and then the sites'

	rows, params, slope, sums uint64

	// The call in progress.
	errand func(*engine) error
	ctx    context.Context
	probe  eval.Probe
	result []float32
	sum    float64
	list   [probe.MaxSamples]int
}

// NewEstimator implements [eval.Prober]. It compiles kernels, and takes no more device memory. The vector goes to the card, and the slopes come back.
func (e *Evaluator) NewEstimator(frozen []bool, passes int) (eval.Estimator, error) {
	pool, err := eval.NewPool(e.problem, 1) // which has no goroutine, and so needs no closing
	if err != nil {
		return nil, err
	}
	s, data := &estimator{card: e}, e.problem.Data()
	if s.Estimator, err = pool.NewEstimator(frozen, passes); err != nil {
		return nil, err
	}
	if s.plan, err = probe.New(e.problem.Model(), data.Labels().Width(), frozen, passes); err != nil {
		return nil, err
	}
	s.layout, s.errand = s.plan.Layout(), s.estimate
	s.trunk = cuda.NewTrunk(s.layout, data.Inputs(), data.Labels())
	for i := range s.layout.Sites {
		s.sites = append(s.sites, cuda.NewSite(s.layout, i, e.Dim()))
	}
	if err := e.send(context.Background(), s.settle); err != nil {
		return nil, err
	}
	return s, nil
}

// settle lays out the stages. After their tables come the rows, the vector, its slopes, and the partial sums of those.
func (s *estimator) settle(e *engine) error {
	const tiles = probe.MaxSamples / cuda.Lanes
	shared, sums, dim := new(scheme), 0, s.card.Dim()
	s.stages = []*stage{shared.newStage(s.layout.Trunk.Plan, s.trunk.Program, e.main.demand)}
	for i, site := range s.sites {
		s.stages, sums = append(s.stages, shared.newStage(s.layout.Sites[i].Plan, site.Program, e.main.demand)), max(sums, site.Sums)
	}
	tables := ceilDiv(4*len(shared.tables), alignment) * alignment
	least, need := capacity{members: 1, tiles: tiles, cells: tiles, resident: e.main.most.resident}, 0
	for _, stage := range s.stages {
		stage.demand.reserved = tables + rowBytes*s.layout.Rows + 4*(2*dim+sums)
		need = max(need, stage.demand.size(least))
	}
	if need > e.bytes {
		return option.Errorf("it needs %d bytes of device memory, and {Memory} allows %d", need, e.bytes)
	}
	for _, stage := range s.stages {
		if err := stage.settle(e.driver, stage.demand.fill(least, e.bytes, tiles), e.base); err != nil {
			return err
		}
	}
	s.rows = s.stages[0].reserved + uint64(tables)
	s.params = s.row(s.layout.Rows)
	s.stages[0].members = s.params
	s.slope, s.sums = s.params+uint64(4*dim), s.params+uint64(8*dim)
	return nil
}

func (s *estimator) row(i int) uint64 { return s.rows + uint64(rowBytes*i) }

func (s *estimator) Estimate(ctx context.Context, p eval.Probe, slope []float32) (float64, error) {
	check.Length("slope", len(slope), s.card.Dim())
	check.Length("Params", len(p.Params), s.card.Dim())
	check.Length("Steps", len(p.Steps), s.Sites())
	if err := cmp.Or(check.Probe(p.Steps, p.Turn), s.card.checkBatch(p.Samples)); err != nil {
		return 0, err
	}
	s.ctx, s.probe, s.result, s.sum = ctx, p, slope, 0
	if err := s.card.send(ctx, s.errand); err != nil {
		return 0, err
	}
	return s.plan.Conclude(kernel.Must(), slope, p.Params, s.sum, s.samples()), nil
}

func (s *estimator) samples() int { return cmp.Or(len(s.probe.Samples), s.card.Samples()) }

func (s *estimator) estimate(e *engine) error {
	e.use(s.stages[0])
	e.upload(s.params, memory.Bytes(s.probe.Params))
	s.zero(e, s.slope, len(s.result))
	for i := 0; i < probe.Parts(s.samples()) && e.err == nil; i++ {
		if err := s.ctx.Err(); err != nil {
			return err
		}
		part := probe.PartOf(s.samples(), s.probe.Seed, s.probe.Turn, i)
		s.firstPass(e, part)
		for site := range s.sites {
			s.passes(e, site, part)
		}
		for done, n := 0, part.End-part.First; done < n && e.err == nil; {
			for _, loss := range memory.As[float32](e.download(s.row(s.layout.LossRow)+uint64(4*done), 4*(n-done))) {
				s.sum, done = s.sum+float64(loss), done+1
			}
		}
	}
	e.fetch(s.result, s.slope)
	return nil
}

// zero needs the trunk at work.
func (s *estimator) zero(e *engine, at uint64, floats int) {
	e.launch(s.trunk.Zero, ceilDiv(floats, cuda.Lanes), 1, cuda.Args{Out: at, Weight: uint64(floats)})
}

func bits(x float32) uint64 { return uint64(math.Float32bits(x)) }

// exchange launches a kernel between the rows and a port of the stage at work.
func (s *estimator) exchange(e *engine, k cuda.Kernel, c slab, port int, args cuda.Args) {
	args.Table, args.Other, args.Tiles = e.args(k).Table, s.rows, uint64(c.tiles())
	args.In, args.InTiles = e.value(c, e.plan.Ports[port])
	args.Out = args.In
	e.launch(k, c.tiles(), c.members, args)
}

func (s *estimator) firstPass(e *engine, part probe.Part) {
	e.use(s.stages[0])
	c, list := slab{members: 1, samples: part.End - part.First}, s.list[:part.End-part.First]
	for i := range list {
		if list[i] = part.First + i; s.probe.Samples != nil {
			list[i] = s.probe.Samples[part.First+i]
		}
	}
	for i, site := range s.layout.Sites {
		if site.Indices == nil {
			e.launch(s.trunk.Signs[i], 1, 1, cuda.Args{Other: s.rows, Weight: part.Seed, Gamma: bits(s.probe.Steps[i])})
			s.zero(e, s.row(site.Credit), site.Outputs*probe.MaxSamples)
		}
	}
	e.prepare(1)
	e.load(&c, list)
	for port, k := range s.trunk.Ports[:s.layout.Given] {
		s.exchange(e, k, c, port, cuda.Args{})
	}
	e.steps(c, 0, len(e.plan.Steps), false)
	for port := s.layout.Given; port < len(s.trunk.Ports); port++ {
		s.exchange(e, s.trunk.Ports[port], c, port, cuda.Args{})
	}
}

// passes makes those of a site, and adds to the slopes.
func (s *estimator) passes(e *engine, i int, part probe.Part) {
	e.use(s.stages[1+i])
	site, kernels, n := s.layout.Sites[i], s.sites[i], part.End-part.First
	weight, change := bits(part.Share*s.plan.Weight(i, n)), len(e.plan.Ports)-1
	for first, room := 0, e.room(s.list[:n]); first < site.Passes; first += room {
		c := slab{members: min(room, site.Passes-first), samples: n}
		pass := cuda.Args{Weight: part.Seed, Gamma: bits(s.probe.Steps[i]), Beta: uint64(first), First: uint64(part.Turn%int64(site.Units))*uint64(site.Passes) + uint64(first)}
		vary := pass
		vary.Out, vary.In, vary.Table = e.members, s.params, e.args(kernels.Vary).Table
		e.launch(kernels.Vary, 1, c.members, vary)
		e.prepare(c.members)
		for port, k := range kernels.Give {
			s.exchange(e, k, c, port, pass)
		}
		e.steps(c, 0, len(e.plan.Steps), false)
		if site.Indices == nil {
			pass.Gamma = weight
			s.exchange(e, kernels.Credit, c, change, pass)
			continue
		}
		vary.Out, vary.Other, vary.Bias, vary.Samples = s.slope, s.params, weight, uint64(n)
		vary.In, vary.InTiles = e.value(c, e.plan.Ports[change])
		e.launch(kernels.Credit, 1, c.members, vary)
	}
	for step, k := range kernels.Slopes {
		args, members := cuda.Args{Out: s.slope, In: s.sums, Other: s.rows, Table: e.args(k).Table, Samples: uint64(n)}, 1
		if step == 0 && kernels.Sums > 0 {
			args.Out, members = s.sums, kernels.Parts
		}
		e.launch(k, 1, members, args)
	}
}
