package cpu

import (
	"github.com/nograd-go/nograd/flat"
	"github.com/nograd-go/nograd/internal/engine/kernel"
	"github.com/nograd-go/nograd/internal/engine/plan"
)

// sweep compiles the steps that multiply by no matrix.
func (g *Program) sweep(s *plan.Step, in, out *layout) {
	alongC := kernel.Sweep{Width: out.C, InStride: in.lanes, OutStride: out.lanes}
	switch s.Op {
	case plan.MaxPool, plan.AvgPool:
		g.pool(s, alongC, in, out)
	case plan.Copy, plan.Symplectic:
		w := kernel.Sweep{In: g.tiled(in.elements(), in), Out: g.tiled(out.elements(), out), Width: 1}
		g.addSweep(g.set.Copy, w, in, out, nil)
	case plan.Affine, plan.Add:
		w, run := alongC, g.set.Affine
		w.In, w.Out, w.Affine, w.Gamma, w.Beta = g.pixels(in, out.Dims), g.pixels(out, out.Dims), s.Statistics(), s.Gamma, s.Beta
		var other *layout
		if s.Op == plan.Add {
			other, run = &g.values[s.In[1]], g.set.Add
			if w.Other = g.pixels(other, out.Dims); s.Act == flat.ReLU {
				run = g.set.AddReLU
			}
		} else if s.Normed {
			run = g.set.BatchNorm
		}
		g.addSweep(run, w, in, out, other)
	default:
		w, run := g.lastAxis(s, in, out), g.set.Softmax
		if s.Op == plan.LayerNorm {
			run, w.Gamma, w.Beta, w.Eps, w.Factor = g.set.LayerNorm, s.Gamma, s.Beta, s.Eps, 1/float32(w.Width)
		}
		g.addSweep(run, w, in, out, nil)
	}
}

// lastAxis returns the rows of a step that runs along the last axis.
func (g *Program) lastAxis(s *plan.Step, in, out *layout) kernel.Sweep {
	if s.AlongC {
		return kernel.Sweep{In: g.pixels(in, out.Dims), Out: g.pixels(out, out.Dims), Width: out.C, InStride: in.lanes, OutStride: out.lanes}
	}
	return kernel.Sweep{In: g.rowStarts(in), Out: g.rowStarts(out), Width: out.W, InStride: in.pixel, OutStride: out.pixel}
}

// pool needs no border: it clips each window to the input, and makes one sweep for each size that results.
func (g *Program) pool(s *plan.Step, base kernel.Sweep, in, out *layout) {
	clip := func(i int, w flat.Window, length int) (start, size int) {
		start = i*w.Stride - w.Pad
		return max(0, start), min(length, start+w.Kernel) - max(0, start)
	}
	run := g.set.Max
	if s.Op == plan.AvgPool {
		run, base.Factor = g.set.Sum, 1/float32(s.Y.Kernel*s.X.Kernel)
	}
	var sizes [][2]int
	sweeps := map[[2]int]kernel.Sweep{}
	for y := range out.H {
		for x := range out.W {
			top, height := clip(y, s.Y, in.H)
			left, width := clip(x, s.X, in.W)
			size := [2]int{height, width}
			w, ok := sweeps[size]
			if !ok {
				w, sizes = base, append(sizes, size)
				w.Rows, w.Columns, w.RowStride, w.ColumnStride = height, width, in.cols*in.pixel, in.pixel
			}
			w.In, w.Out = append(w.In, int32(in.at(0, top, left))), append(w.Out, int32(out.at(0, y, x)))
			sweeps[size] = w
		}
	}
	for _, size := range sizes {
		w := sweeps[size]
		w.In, w.Out = g.tiled(w.In, in), g.tiled(w.Out, out)
		g.addSweep(run, w, in, out, nil)
	}
}

// addSweep gives the kernel the other value, or the parameters if that is nil.
func (g *Program) addSweep(run kernel.SweepFunc, w kernel.Sweep, in, out, other *layout) {
	perVector, most := len(w.In)/g.vectors, max(1, callWork/4/(w.Width*(w.Rows*w.Columns+4)))
	for first := 0; first < len(w.In); first += most {
		part := w
		part.In, part.Out = w.In[first:], w.Out[first:]
		part.Other = w.Other[min(first, len(w.Other)):]
		g.add(func(a *Arena) {
			extra := a.params
			if other != nil {
				extra = a.value(other)
			}
			if rows := min(most, a.vectors*perVector-first); rows > 0 {
				run(&part, a.value(out), a.value(in), extra, rows)
			}
		})
	}
}

// tiled repeats offsets within one vector of samples for each vector of a tile.
func (g *Program) tiled(offsets []int32, l *layout) []int32 { return tiled(offsets, l, g.vectors) }

func tiled(offsets []int32, l *layout, vectors int) []int32 {
	all := make([]int32, 0, vectors*len(offsets))
	for v := range vectors {
		for _, at := range offsets {
			all = append(all, at+int32(v*l.size))
		}
	}
	return all
}

// pixels returns where the channels start, for the rows and columns in d.
func (g *Program) pixels(l *layout, d plan.Dims) []int32 {
	part := *l
	part.Dims = plan.Dims{C: 1, H: d.H, W: d.W}
	return g.tiled(part.elements(), l)
}

// rowStarts returns where each run along W starts.
func (g *Program) rowStarts(l *layout) []int32 {
	part := *l
	part.W = 1
	return g.tiled(part.elements(), l)
}
