package gpu

import (
	"github.com/nograd-go/nograd/eval"
	"github.com/nograd-go/nograd/gpu/internal/cuda"
	"github.com/nograd-go/nograd/internal/crew"
	"github.com/nograd-go/nograd/internal/kernel"
)

// place puts the members of a request that this round takes on the card, from that slot on.
func (e *engine) place(r *request, slot int) {
	defer func() {
		if cause := recover(); cause != nil {
			r.err = crew.PanicError(cause)
		}
	}()
	size := uint64(4 * e.plan.Params)
	dst := e.members + uint64(slot)*size
	if g, ok := r.population.(*eval.Gaussian); ok {
		e.generate(dst, g, r)
		return
	}
	for i := range r.taken {
		member := r.vector
		if rows, ok := r.population.(*eval.Rows); ok {
			member = rows.Row(r.done + i)
		} else if r.population != nil {
			member = e.member
			r.population.Member(r.done+i, member)
		}
		e.upload(dst+uint64(i)*size, kernel.Bytes(member))
	}
}

// generate makes Gaussian members on the card, from vectors that cross the bus once for the request.
func (e *engine) generate(dst uint64, g *eval.Gaussian, r *request) {
	if r.taken == 0 {
		return
	}
	if e.sent != r.id {
		for i, vector := range [...][]float32{g.Mean, g.Sigma, g.Lower, g.Upper} {
			e.upload(e.gaussian+uint64(4*e.plan.Params*i), kernel.Bytes(vector))
		}
		e.sent = r.id
	}
	args := cuda.Args{Out: dst, In: e.gaussian, Weight: g.Seed, First: uint64(g.First + r.done)}
	if g.Mirrored {
		args.Bias |= cuda.Mirrored
	}
	if g.Lower != nil {
		args.Bias |= cuda.Bounded
	}
	e.launch(e.program.Gaussian, 1, r.taken, args)
}
