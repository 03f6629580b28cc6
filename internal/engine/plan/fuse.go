package plan

import (
	"slices"

	"github.com/nograd-go/nograd/internal/engine/graph"
	"github.com/nograd-go/nograd/internal/engine/scalar"
)

// maxPooledTaps bounds the contractions that take in a pool. Longer sums are
// cut into cache-sized pieces, and beside them a pool costs nothing.
const maxPooledTaps = 512

var unit = graph.Window{Kernel: 1, Stride: 1, Dilation: 1}

// A fusion is a node that has a kernel of its own, with the nodes after it that the kernel can do too.
type fusion struct {
	core  *graph.Node
	input *graph.Node // of a Contract: its first argument, or what that flattens
	step  Step
	norm  []*graph.Node // mean, scale, γ and β
}

// fuse returns the fusion that ends with n, or nil.
func (s *scheduler) fuse(n *graph.Node) *fusion {
	if f := s.fuseLoad(n); f != nil {
		return f
	}
	f, top := &fusion{step: Step{PoolY: unit, PoolX: unit}}, n
	// own reports whether n can vanish into the step.
	own := func() bool { return n == top || s.nodes[n].uses == 1 && s.stage(n) == s.stage(top) }
	function := func() bool { return own() && n.Op == graph.Map && len(n.Args) == 1 && n.Func != scalar.Identity }
	if function() {
		f.step.Act, n = n.Func, n.Args[0]
	}
	if y, x, ok := poolWindows(n); ok && own() && s.nodes[n.Args[0]].uses == 1 {
		f.step.PoolY, f.step.PoolX, n = y, x, n.Args[0].Args[0]
		if function() && f.step.Act == scalar.Identity && nonDecreasing(n.Func) {
			f.step.Act, n = n.Func, n.Args[0]
		}
	}
	if sums, norm := s.normOf(n); sums != nil && own() {
		f.norm, n = norm, sums
	}
	f.core = n
	switch plain := f.norm == nil && f.step.Window() == 1; {
	case !own() || n.Op != graph.Contract && (n.Op != graph.Diagonals || !plain):
		return nil
	case f.norm != nil && (n.Args[1].Op != graph.Parameter || n.Windows == nil && len(n.Shape) > 1):
		return nil
	case f.step.Window() > 1 && (n.Windows == nil || graph.Size(n.Taps()) > maxPooledTaps):
		return nil
	}
	return f
}

// fuseLoad takes in reshaping, and a difference and then a product with single numbers.
func (s *scheduler) fuseLoad(n *graph.Node) *fusion {
	step, top := Step{Op: Load, Mean: []float32{0}, Scale: []float32{1}}, n
	own := func() bool { return n == top || s.nodes[n].uses == 1 }
	reshape := func() {
		if n.Op == graph.Reshape && own() {
			n = n.Args[0]
		}
	}
	take := func(f scalar.Func, number *[]float32) {
		if n.Op == graph.Map && n.Func == f && own() {
			if c, _ := through(n.Args[1], rowIndex(n.Shape)); c.Op == graph.Constant && c.Size() == 1 {
				*number, n = c.Values, n.Args[0]
			}
		}
	}
	reshape()
	take(scalar.Mul, &step.Scale)
	take(scalar.Sub, &step.Mean)
	if reshape(); n.Op != graph.Input || s.stage(n) != s.stage(top) || n.Table == graph.Given && n != top { // Nothing loads that.
		return nil
	}
	step.Table, step.Offset = n.Table, n.Offset
	return &fusion{core: n, step: step}
}

// poolWindows recognises the largest of 2 or 4 neighbours, in windows that do not overlap.
func poolWindows(n *graph.Node) (y, x graph.Window, ok bool) {
	if n.Op != graph.Reduce || n.Fold != graph.Max || n.Args[0].Op != graph.View {
		return y, x, false
	}
	v, taps, windows := n.Args[0], n.Taps(), []graph.Window{unit}
	ok = len(n.Shape) == 1+n.Axes && len(v.Origin) == 1+n.Axes && slices.Max(v.Origin) == 0 &&
		v.Strides[0] == graph.Stride{Axis: 0, Step: 1} && n.Shape[0] == v.Args[0].Shape[0]
	for i := 0; ok && i < n.Axes; i++ {
		between, inside := v.Strides[1+i], v.Strides[1+n.Axes+i]
		ok = between.Axis == 1+i && between.Step >= taps[i] && inside == graph.Stride{Axis: 1 + i, Step: 1}
		windows = append(windows, graph.Window{Kernel: taps[i], Stride: between.Step, Dilation: 1})
	}
	if size := graph.Size(taps); !ok || size != 2 && size != 4 {
		return y, x, false
	}
	return windows[len(windows)-2], windows[len(windows)-1], true
}

// nonDecreasing reports whether a pool may go before the function.
func nonDecreasing(f scalar.Func) bool {
	return slices.Contains([]scalar.Func{scalar.ReLU, scalar.LeakyReLU, scalar.ELU, scalar.Sigmoid, scalar.Softplus, scalar.Tanh, scalar.Step}, f)
}

// normOf recognises (sums − mean)·scale·γ + β, with two constants and two parameters for each channel.
func (s *scheduler) normOf(n *graph.Node) (sums *graph.Node, norm []*graph.Node) {
	for i, f := range []scalar.Func{scalar.MulAdd, scalar.Mul, scalar.Sub} {
		if n.Op != graph.Map || n.Func != f || len(n.Shape) == 0 || i > 0 && s.nodes[n].uses > 1 {
			return nil, nil
		}
		for _, arg := range slices.Backward(n.Args[1:]) {
			leaf, at := through(arg, rowIndex(n.Shape))
			want := rowIndex(n.Shape[:1])
			want.strides = append(want.strides, make([]graph.Stride, len(n.Shape)-1)...)
			if leaf.Op != []graph.Op{graph.Parameter, graph.Constant}[min(i, 1)] || leaf.Size() != n.Shape[0] || !at.equal(want) {
				return nil, nil
			}
			norm = slices.Insert(norm, 0, leaf)
		}
		n = n.Args[0]
	}
	return n, norm
}

// askFused fills in the geometry of the step, which ends with root, and asks for its operands.
func (s *scheduler) askFused(f *fusion, root *graph.Node) {
	n, step, d := f.core, &f.step, s.nodes[root]
	if n.Windows == nil {
		d.ends = root.Shape
	}
	if n.Op == graph.Input {
		return
	}
	f.input, step.Groups, step.AlongW = n.Args[0], n.Groups, n.Windows == nil && len(n.Shape) > 1
	ends := f.input.Shape
	switch {
	case n.Windows != nil:
		d.ends[0], step.Y, step.X = root.Shape[0], unit, n.Windows[len(n.Windows)-1]
		if len(n.Windows) == 2 {
			step.Y = n.Windows[0]
		}
		step.Dims = dimsOf(d.ends)
		h, w := step.Reach()
		ends = slices.Clone(ends)
		for i, reach := range []int{h, w}[2-len(n.Windows):] {
			ends[1+i] = min(ends[1+i], max(1, reach))
		}
	case n.Op == graph.Contract && !step.AlongW: // Its window is the whole input, so flattening moves nothing.
		if f.input.Op == graph.Reshape {
			f.input = f.input.Args[0]
		}
		in := dimsOf(f.input.Shape)
		ends, step.Y, step.X = f.input.Shape, unit, unit
		step.Y.Kernel, step.X.Kernel = in.H, in.W
	}
	s.store(f.input, ends)
	for _, arg := range n.Args[1:] {
		s.store(arg, arg.Shape)
	}
}
