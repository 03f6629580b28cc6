package cpu

import (
	"slices"

	"github.com/nograd-go/nograd/internal/engine/kernel"
	"github.com/nograd-go/nograd/internal/engine/plan"
	"github.com/nograd-go/nograd/internal/memory"
)

// Loss is a data loss compiled for a program's output.
type Loss struct {
	run    kernel.LossFunc
	delta  float32
	target layout
	at     []int32

	inOrder bool // the target has the layout of a tiled table
}

// NewLoss compiles a data loss.
func (g *Program) NewLoss(loss plan.Loss) *Loss {
	l := &Loss{run: g.set.Loss[loss.Name()], delta: float32(loss.Delta), target: g.target}
	if loss.Classes() {
		l.target.C, l.target.pixel, l.target.size = 1, g.set.Lanes, g.target.size/g.target.C
	}
	l.at = tiled(l.target.elements(), &l.target, max(g.vectors, channelPositions)) // It serves a Retainer's tiles too.
	l.inOrder = slices.IsSorted(l.at)
	return l
}

// Losses returns the summed terms of the loss for each sample of the tile. They last until the next call.
func (a *Arena) Losses(l *Loss, labels *Table) []float64 {
	out := &a.values[len(a.values)-1]
	target := a.value(&l.target)
	if l.inOrder && len(labels.tiles) > 0 && !labels.bytes {
		target = memory.Floats(labels.tiles[a.first*l.target.size:])
	} else {
		a.load(labels, &l.target, l.at, 0, 1)
	}
	l.run(a.losses[:a.vectors*out.lanes], a.value(out), target, out.H*out.W, out.C, l.delta)
	return a.losses[:a.samples]
}
