package cpu

import (
	"math"

	"github.com/nograd-go/nograd/internal/engine/kernel"
	"github.com/nograd-go/nograd/internal/engine/plan"
)

// kicks applies a chain of SympNet layers in place, with one call for each run that has one activation.
func (g *Program) kicks(s *plan.Step, out *layout) {
	dim := out.C / 2
	for kicks := s.Kicks; len(kicks) > 0; {
		act, table := kicks[0].Act, []int32(nil)
		for work := 0; len(kicks) > 0 && kicks[0].Act == act && work < callWork; kicks = kicks[1:] {
			k := kicks[0]
			table = append(table, int32(out.at((1-k.Out)*dim, 0, 0)), int32(out.at(k.Out*dim, 0, 0)), int32(k.K), int32(k.Width), int32(math.Float32bits(k.H)))
			work += g.vectors * k.Width * (24 + 4*dim)
		}
		run := g.set.Kick[act.String()]
		g.add(func(a *Arena) {
			run(a.value(out), a.params, table, dim, ceilDiv(a.vectors, kernel.KickVectors)*kernel.KickVectors, out.size)
		})
	}
}
