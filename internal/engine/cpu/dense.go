package cpu

import (
	"github.com/nograd-go/nograd/internal/engine/kernel"
	"github.com/nograd-go/nograd/internal/engine/plan"
)

// suitsDense reports whether a step is a dense layer whose block of vectors fits the
// first cache. Its sums are then so short that the main kernel's tables would cost a good share.
func (g *Program) suitsDense(s *plan.Step) bool {
	if !g.plan.Flat(s) || s.Normed || s.Resumes() || g.set.Dense[s.Act] == nil || s.Dims.C < kernel.DenseOutputs || g.vectors%kernel.DenseVectors != 0 {
		return false
	}
	in, out := &g.values[s.In[0]], &g.values[s.Out[0]]
	return in.rows*in.cols == 1 && out.rows*out.cols == 1 && 4*(in.size+out.size)*kernel.DenseVectors <= l1Bytes
}

// dense gives the step that has just been compiled a faster way, for tiles that fill three quarters of its register blocks.
func (g *Program) dense(i int, in, out *layout) {
	s := &g.plan.Steps[i]
	general, run, zeros := g.ops[i], g.set.Dense[s.Act], make([]float32, out.C)
	whole := out.C / kernel.DenseOutputs * kernel.DenseOutputs
	g.ops[i] = []op{func(a *Arena) {
		vectors := ceilDiv(a.vectors, kernel.DenseVectors) * kernel.DenseVectors
		if 4*a.vectors < 3*vectors {
			for _, o := range general {
				o(a)
			}
			return
		}
		dst, src, space := a.value(out), a.value(in), a.weights(s)
		weights, biases := space[s.Weight:], zeros
		if s.Bias != plan.None {
			biases = space[s.Bias:][:out.C]
		}
		run(dst, src, weights, biases[:whole], in.C, vectors, in.size, out.size)
		if last := out.C - kernel.DenseOutputs; whole < out.C { // The last block overlaps the one before.
			run(dst[last*out.lanes:], src, weights[last*in.C:], biases[last:], in.C, vectors, in.size, out.size)
		}
	}}
}
