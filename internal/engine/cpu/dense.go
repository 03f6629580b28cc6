package cpu

import (
	"math/bits"
	"slices"

	"github.com/nograd-go/nograd/internal/engine/kernel"
	"github.com/nograd-go/nograd/internal/engine/plan"
)

// denseVectors is the most vectors in a register block of the dense kernels, and the fastest.
const denseVectors = 1 << (kernel.DenseBlocks - 1)

// A denseLayer calls the dense kernel of one register block.
type denseLayer struct {
	run     kernel.DenseFunc // nil if it does not suit the step
	in, out *layout
	outputs int // in a block
}

// denseLayer suits a dense step whose block of so many vectors fits the first cache. Its
// sums are then so short that the main kernel's tables would cost a good share.
func (g *Program) denseLayer(s *plan.Step, vectors int) denseLayer {
	if !g.plan.Flat(s) || s.Normed || s.Resumes() || vectors > denseVectors || vectors&(vectors-1) != 0 {
		return denseLayer{}
	}
	d := denseLayer{g.set.Dense[bits.Len(uint(vectors))-1][s.Act], &g.values[s.In[0]], &g.values[s.Out[0]], kernel.DenseSums / vectors}
	if d.out.C < d.outputs || d.in.rows*d.in.cols != 1 || d.out.rows*d.out.cols != 1 || 4*(d.in.size+d.out.size)*vectors > l1Bytes {
		return denseLayer{}
	}
	return d
}

func (d *denseLayer) call(a *Arena, weights, biases []float32, vectors, step int) {
	in, out := d.in, d.out
	dst, src, whole := a.value(out), a.value(in), out.C&-d.outputs
	d.run(dst, src, weights, biases[:whole], in.C, vectors, in.size, out.size, step)
	if last := out.C - d.outputs; whole < out.C { // The last block overlaps the one before.
		d.run(dst[last*out.lanes:], src, weights[last*in.C:], biases[last:out.C], in.C, vectors, in.size, out.size, step)
	}
}

// dense gives the step that has just been compiled a faster way, if it has one for the tile's vectors.
// The largest block serves tiles that fill three quarters of it.
func (g *Program) dense(i int) {
	s := &g.plan.Steps[i]
	var layers [maxVectors + 1]denseLayer // by the vectors in the tile
	var filled [maxVectors + 1]int
	for n := 1; n <= g.vectors; n++ {
		if filled[n] = ceilDiv(n, denseVectors) * denseVectors; 4*n >= 3*filled[n] && filled[n] <= g.vectors {
			layers[n] = g.denseLayer(s, denseVectors)
		} else if filled[n] = n; g.plan.Repeats(i) > 1 { // In a loop a short tile is the rule.
			layers[n] = g.denseLayer(s, n)
		}
	}
	if !slices.ContainsFunc(layers[:], func(d denseLayer) bool { return d.run != nil }) {
		return
	}
	general, zeros := g.ops[i], make([]float32, s.Dims.C)
	g.ops[i] = []op{func(a *Arena) {
		d := &layers[a.vectors]
		if d.run == nil {
			for _, o := range general {
				o(a)
			}
			return
		}
		space, biases := a.weights(s), zeros
		if s.Bias != plan.None {
			biases = space[s.Bias:]
		}
		d.call(a, space[s.Weight:], biases, filled[a.vectors], 0)
	}}
}
