package gpu

import (
	"slices"

	"github.com/nograd-go/nograd/eval"
	"github.com/nograd-go/nograd/gpu/internal/cuda"
	"github.com/nograd-go/nograd/internal/engine/rewrite"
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
		e.generate(dst, &eval.LowRank{Gaussian: *population}, r)
	case *eval.LowRank:
		e.generate(dst, population, r)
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

// generate makes members on the card, from vectors that cross the bus once for the request. The population may have no matrices.
func (e *engine) generate(dst uint64, l *eval.LowRank, r *request) {
	if r.taken == 0 {
		return
	}
	if e.sent != r.id {
		for i, vector := range [...][]float32{l.Mean, l.Sigma, l.Lower, l.Upper} {
			e.upload(e.gaussian+uint64(4*e.plan.Params*i), memory.Bytes(vector))
		}
		e.sent, e.loaded = r.id, e.loaded && e.factors == nil
	}
	args := cuda.Args{Out: dst, In: e.gaussian, Weight: l.Seed, First: uint64(l.First + r.done)}
	if l.Mirrored {
		args.Bias |= cuda.Mirrored
	}
	if l.Lower != nil {
		args.Bias |= cuda.Bounded
	}
	e.betweenMatrices(e.program.Gaussian, l, r.taken, args)
	for _, m := range l.Matrices {
		args = withMatrix(args, m, l.Rank)
		if i := slices.IndexFunc(e.factors, func(f rewrite.Factors) bool { return f.Offset == m.Offset }); i >= 0 {
			args.InTiles, args.OtherTiles = uint64(e.factors[i].Left), uint64(e.factors[i].Right)
			e.launch(e.program.Factors, ceilDiv(l.Rank*(m.Rows+m.Columns), cuda.Lanes), r.taken, args)
		} else {
			e.launch(e.program.LowRank, ceilDiv(m.Rows*m.Columns, cuda.Lanes), r.taken, args)
		}
	}
}

func withMatrix(args cuda.Args, m eval.Matrix, rank int) cuda.Args {
	args.Gamma, args.Beta, args.Tiles, args.Samples = uint64(m.Offset), uint64(rank), uint64(m.Rows), uint64(m.Columns)
	return args
}

// betweenMatrices launches a kernel of plain noise on each run of parameters that lies in no matrix.
func (e *engine) betweenMatrices(k cuda.Kernel, l *eval.LowRank, members int, args cuda.Args) {
	from := 0
	upTo := func(end int) {
		if args.Gamma, args.Beta = uint64(from), uint64(end); from < end {
			e.launch(k, (end-from)/(2*cuda.Lanes)+2, members, args) // A thread makes two, and starts at a multiple of 32.
		}
	}
	for _, m := range l.Matrices {
		upTo(m.Offset)
		from = m.Offset + m.Rows*m.Columns
	}
	upTo(len(l.Mean))
}
