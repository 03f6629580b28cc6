package gpu

import (
	"github.com/nograd-go/nograd/eval"
	"github.com/nograd-go/nograd/gpu/internal/cuda"
	"github.com/nograd-go/nograd/internal/memory"
)

// place puts the members of a request that this round takes on the card, from that slot on.
func (e *engine) place(r *request, slot int) {
	size := uint64(4 * e.plan.Params)
	dst := e.members + uint64(slot)*size
	for i := 0; e.plan.Episode != nil && i < r.taken; i++ {
		e.upload(e.seeds+uint64(8*(slot+i)), memory.As[byte](r.seed[:]))
	}
	switch population := r.population.(type) {
	case nil:
		e.upload(dst, memory.Bytes(r.vector))
	case *eval.Gaussian:
		e.generate(dst, population, r)
	case *eval.LowRank:
		args := e.generate(dst, &population.Gaussian, r)
		for _, m := range population.Matrices {
			if args.Gamma, args.Beta, args.Tiles, args.Samples = uint64(m.Offset), uint64(population.Rank), uint64(m.Rows), uint64(m.Columns); r.taken > 0 {
				e.launch(e.program.LowRank, ceilDiv(m.Rows*m.Columns, cuda.Lanes), r.taken, args)
			}
		}
	case *eval.Rows:
		for i := range r.taken {
			e.upload(dst+uint64(i)*size, memory.Bytes(population.Row(r.done+i)))
		}
	default:
		for i := 0; i < r.taken && r.err == nil; i += e.maker.most {
			var members []float32
			members, r.err = e.maker.members(population, r.done+i, min(e.maker.most, r.taken-i))
			e.upload(dst+uint64(i)*size, memory.Bytes(members))
		}
	}
}

// generate makes Gaussian members on the card, from vectors that cross the bus once for the request. It returns the kernel's arguments.
func (e *engine) generate(dst uint64, g *eval.Gaussian, r *request) (args cuda.Args) {
	if r.taken == 0 {
		return args
	}
	if e.sent != r.id {
		for i, vector := range [...][]float32{g.Mean, g.Sigma, g.Lower, g.Upper} {
			e.upload(e.gaussian+uint64(4*e.plan.Params*i), memory.Bytes(vector))
		}
		e.sent = r.id
	}
	args = cuda.Args{Out: dst, In: e.gaussian, Weight: g.Seed, First: uint64(g.First + r.done)}
	if g.Mirrored {
		args.Bias |= cuda.Mirrored
	}
	if g.Lower != nil {
		args.Bias |= cuda.Bounded
	}
	e.launch(e.program.Gaussian, 1, r.taken, args)
	return args
}
