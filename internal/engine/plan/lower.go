package plan

import (
	"fmt"
	"math"
	"slices"

	"github.com/nograd-go/nograd/flat"
)

// maxPooledTaps bounds the convolutions that take in a max-pool. Longer sums
// are cut into cache-sized pieces, and beside them a pool costs nothing.
const maxPooledTaps = 512

var unit = flat.Window{Kernel: 1, Stride: 1, Dilation: 1}

// New lowers a model.
func New(model *flat.Model) *Plan {
	b := builder{Plan: Plan{Params: model.Len()}}
	b.add(Step{Op: Load, Mean: []float32{0}, Scale: []float32{1}}, model.Input())
	b.chain(model.Nodes(), model.Output())
	b.crop()
	return &b.Plan
}

type builder struct {
	Plan
	current int  // the value that the next layer takes
	shared  bool // whether another step will read that too
}

func (b *builder) dims() Dims { return b.Steps[b.current].Dims }

// open returns the step that made the current value, for a layer to be fused
// into. If the value must stay as it is, it returns a step that takes in nothing.
func (b *builder) open() *Step {
	if b.shared {
		return &Step{Op: Add, Act: flat.Sin}
	}
	return &b.Steps[b.current]
}

// add appends a step that reads the current value.
func (b *builder) add(s Step, out flat.Shape) {
	if len(b.Steps) > 0 {
		s.In = append([]int{b.current}, s.In...)
	}
	s.Dims, s.PoolY, s.PoolX = dimsOf(out), unit, unit
	b.Steps, b.current, b.shared = append(b.Steps, s), len(b.Steps), false
}

func (b *builder) chain(nodes []flat.Node, out flat.Shape) {
	for _, node := range nodes {
		b.lower(node)
		b.activate(node.Act)
	}
	b.reshape(out)
}

// reshape gives the current value that shape. Flatten and Reshape layers wait
// for a step that needs this, since a dense layer reads any shape as a vector.
func (b *builder) reshape(shape flat.Shape) {
	switch last := b.open(); {
	case b.dims() == dimsOf(shape):
	case last.Op == Load || last.Op == Copy:
		last.Dims = dimsOf(shape)
	default:
		b.add(Step{Op: Copy}, shape)
	}
}

func (b *builder) activate(act flat.Activation) {
	if act == flat.Identity {
		return
	}
	if d := b.dims(); b.open().Act != flat.Identity {
		b.add(Step{Op: Copy}, flat.Shape{d.C, d.H, d.W})
	}
	b.open().Act = act
}

func (b *builder) lower(node flat.Node) {
	switch node.Layer.(type) {
	case flat.Flatten, flat.Reshape, flat.Activate:
		return
	case flat.Dense:
		if len(node.In) == 1 {
			in := b.dims()
			b.add(weighted(node, Step{Op: Conv, Y: whole(in.H), X: whole(in.W), Groups: 1}), node.Out)
			return
		}
	}
	b.reshape(node.In)
	switch layer := node.Layer.(type) {
	case flat.Dense:
		b.add(weighted(node, Step{Op: Dense}), node.Out)
	case flat.Conv:
		b.add(weighted(node, windowed(Step{Op: Conv, Groups: layer.Groups}, layer.Axes)), node.Out)
	case flat.MaxPool:
		b.maxPool(windowed(Step{Op: MaxPool}, layer.Axes), node.Out)
	case flat.AvgPool:
		b.add(windowed(Step{Op: AvgPool}, layer.Axes), node.Out)
	case flat.GlobalAvgPool:
		in := b.dims()
		b.add(Step{Op: AvgPool, Y: whole(in.H), X: whole(in.W)}, node.Out)
	case flat.Softmax:
		b.add(Step{Op: Softmax, AlongC: len(node.In) == 1}, node.Out)
	case flat.Normalize:
		b.normalize(layer, node.Out)
	case flat.BatchNorm:
		b.batchNorm(layer, node)
	case flat.LayerNorm:
		b.add(normed(node, Step{Op: LayerNorm, AlongC: len(node.In) == 1, Eps: float32(layer.Eps)}), node.Out)
	case flat.Diagonal:
		s := Step{Op: Diagonal, AlongC: len(node.In) == 1, Kept: layer.Kept(node.In[len(node.In)-1]), Softness: layer.Softness}
		b.add(weighted(node, s), node.Out)
	case flat.SympNet:
		b.kick(layer, node)
	case flat.Repeat:
		b.chain(node.Body, node.Out)
	case flat.Residual:
		b.residual(node)
	default:
		panic(fmt.Sprintf("plan: no lowering for %T", layer))
	}
}

func whole(length int) flat.Window { return flat.Window{Kernel: length, Stride: 1, Dilation: 1} }

func windowed(s Step, axes []flat.Window) Step {
	s.Y, s.X = unit, axes[len(axes)-1]
	if len(axes) == 2 {
		s.Y = axes[0]
	}
	return s
}

func weighted(node flat.Node, s Step) Step {
	s.Tensors, s.Weight, s.Bias = node.Tensors, node.Tensors[0].Offset, None
	if len(node.Tensors) > 1 {
		s.Bias = node.Tensors[1].Offset
	}
	return s
}

// maxPool fuses small, disjoint windows into the convolution before them.
func (b *builder) maxPool(pool Step, out flat.Shape) {
	conv, size := b.open(), pool.Y.Kernel*pool.X.Kernel
	disjoint := func(w flat.Window) bool { return w.Pad == 0 && w.Stride >= w.Kernel }
	if conv.Op == Conv && conv.Window() == 1 && b.Taps(conv) <= maxPooledTaps && nonDecreasing(conv.Act) &&
		(size == 2 || size == 4) && disjoint(pool.Y) && disjoint(pool.X) {
		conv.PoolY, conv.PoolX, conv.Dims = pool.Y, pool.X, dimsOf(out)
		return
	}
	b.add(pool, out)
}

// nonDecreasing reports whether a max-pool may go before the activation.
func nonDecreasing(act flat.Activation) bool {
	return act != flat.GELU && act != flat.SiLU && act != flat.Sin
}

// normalize fuses a first normalisation that treats all channels alike into the load.
func (b *builder) normalize(layer flat.Normalize, out flat.Shape) {
	s := Step{Op: Affine}
	for c, mean := range layer.Mean {
		s.Mean, s.Scale = append(s.Mean, float32(mean)), append(s.Scale, float32(1/layer.Std[c]))
	}
	uniform := slices.Min(s.Mean) == slices.Max(s.Mean) && slices.Min(s.Scale) == slices.Max(s.Scale)
	if load := b.open(); uniform && load.Op == Load && load.Act == flat.Identity && load.Mean[0] == 0 && load.Scale[0] == 1 {
		load.Mean, load.Scale = s.Mean[:1], s.Scale[:1]
		return
	}
	b.add(s, out)
}

func normed(node flat.Node, s Step) Step {
	s.Normed, s.Gamma, s.Beta, s.Tensors = true, node.Tensors[0].Offset, node.Tensors[1].Offset, slices.Concat(s.Tensors, node.Tensors)
	return s
}

// batchNorm fuses into the convolution before it.
func (b *builder) batchNorm(layer flat.BatchNorm, node flat.Node) {
	s := b.open()
	if s.Op != Conv || s.Act != flat.Identity || s.Normed || s.Window() > 1 {
		b.add(Step{Op: Affine}, node.Out)
		s = b.open()
	}
	*s = normed(node, *s)
	for c, mean := range layer.Mean {
		s.Mean, s.Scale = append(s.Mean, float32(mean)), append(s.Scale, float32(1/math.Sqrt(layer.Var[c]+layer.Eps)))
	}
}

// kick joins SympNet layers into one step, however many follow each other.
func (b *builder) kick(layer flat.SympNet, node flat.Node) {
	if s := b.open(); s.Op != Symplectic || s.Act != flat.Identity {
		b.add(Step{Op: Symplectic}, node.Out)
	}
	k := Kick{H: float32(layer.H), Width: layer.Width, K: node.Tensors[0].Offset, Act: layer.Act}
	if layer.Update == flat.P {
		k.Out, k.H = 1, -k.H
	}
	s := b.open()
	s.Kicks, s.Tensors = append(s.Kicks, k), append(s.Tensors, node.Tensors...)
}

func (b *builder) residual(node flat.Node) {
	in := b.current
	b.shared = true
	b.chain(node.Body, node.Out)
	body := b.current
	b.current, b.shared = in, true
	b.chain(node.Shortcut, node.Out)
	b.add(Step{Op: Add, In: []int{body}}, node.Out)
}

// crop shrinks each value to the rows and columns that later steps read.
func (p *Plan) crop() {
	needed := make([]Dims, len(p.Steps))
	needed[len(needed)-1] = p.Output()
	for i := len(p.Steps) - 1; i > 0; i-- {
		s := &p.Steps[i]
		h, w := p.Input(s).H, p.Input(s).W
		switch s.Op {
		case Conv, MaxPool, AvgPool:
			s.Dims.H, s.Dims.W = needed[i].H, needed[i].W
			reachH, reachW := s.Reach()
			h, w = min(h, max(1, reachH)), min(w, max(1, reachW))
		case Affine, Add:
			s.Dims.H, s.Dims.W = needed[i].H, needed[i].W
			h, w = s.Dims.H, s.Dims.W
		}
		for _, in := range s.In {
			needed[in].H, needed[in].W = max(needed[in].H, h), max(needed[in].W, w)
		}
	}
}
