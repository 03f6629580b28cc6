package cpu

import (
	"github.com/nograd-go/nograd/internal/engine/graph"
	"github.com/nograd-go/nograd/internal/engine/kernel"
	"github.com/nograd-go/nograd/internal/engine/plan"
)

// A tile has up to usualVectors. One that goes through a loop in time may have more, since each step costs a few calls.
const usualVectors, maxVectors = kernel.Ways, 2 * kernel.Ways

// tileVectors returns as many vectors of that size as fit in the first cache, and more
// where that saves enough calls or idle rows. Where dense layers matter it returns
// at least two, so that each weight that is loaded serves two products.
func (g *Program) tileVectors(size int) int {
	dense, vectors := int64(0), 1
	for i := range g.plan.Repeated() {
		if s := &g.plan.Repeated()[i]; s.Dims.H*s.Dims.W*s.Window() == 1 || s.Op == plan.Bands && s.Dims.Size() == s.Width() {
			dense += g.plan.StepMultiplyAdds(s)
		}
	}
	if 20*dense > g.plan.MultiplyAdds() || g.piece > 0 {
		vectors = 2
	}
	if g.piece > 0 && !g.streamStaysInCache() && 4*size*usualVectors <= l2Bytes {
		return usualVectors
	}
	most := usualVectors
	if g.plan.Scans() != nil && 4*size*maxVectors <= l1Bytes {
		most = maxVectors
	}
	for next := 2 * vectors; next <= most; next *= 2 {
		bytes, saving := 4*size*next, 1-g.vectorCost(next)/g.vectorCost(vectors)
		if bytes <= l1Bytes || bytes <= l1Bytes*4/3 && saving > 0.02 || bytes <= 2*l2Bytes && saving > 0.15 {
			vectors = next
		}
	}
	return vectors
}

// vectorCost estimates the time of each vector in a tile of so many, in multiply-adds, if the caches are no limit.
func (g *Program) vectorCost(vectors int) float64 {
	const call, dispatch = 100, 4 // of a kernel; of an instruction, beside its rows
	var cost float64
	for i := range g.plan.Steps {
		s, repeats := &g.plan.Steps[i], float64(g.plan.Repeats(i))
		if s.Op == plan.Contract && g.span > 0 {
			cost += repeats * call * float64(vectors/g.span-1)
		}
		if s.Op != plan.Loops {
			cost += repeats * (call + float64(vectors)*float64(g.plan.Work(s)))
		}
		for _, l := range s.Loops {
			groups, few := groupsOf(graph.Size(l.Rows) * vectors)
			cost += repeats * (call + float64(l.RowWork())*float64(groups*(dispatch+kernel.Ways)+few*(dispatch+kernel.FewWays)))
		}
	}
	return cost / float64(vectors)
}

// TileCost estimates the time of so many samples, at most a tile, in units that serve to compare programs.
// Beside the tile's own work it counts how a few vectors wait on each instruction.
func (g *Program) TileCost(samples int) float64 {
	const latency = 4
	vectors := ceilDiv(samples, g.set.Lanes)
	cost := g.vectorCost(vectors)*float64(vectors) + float64(g.hoistedWork)
	for i := range g.plan.Steps {
		for _, l := range g.plan.Steps[i].Loops {
			cost += float64(g.plan.Repeats(i)) * latency * float64(l.RowWork())
		}
	}
	return cost
}
