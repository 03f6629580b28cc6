package cuda

import (
	"fmt"
	"maps"

	"github.com/nograd-go/nograd/flat"
	"github.com/nograd-go/nograd/internal/array"
	"github.com/nograd-go/nograd/internal/plan"
)

func (g *Program) step(s *plan.Step, inputs array.Array) Kernel {
	if s.Op == plan.Load {
		return g.load(inputs, s.Mean[0], s.Scale[0], s.Act)
	}
	in, out, act := g.plan.Input(s), s.Dims, activation(s.Act)
	z := sizes{"IN": in.Size(), "IH": in.H, "IW": in.W, "OUT": out.Size(), "OH": out.H, "OW": out.W}
	switch s.Op {
	case plan.Conv, plan.Dense:
		return g.conv(*s)
	case plan.MaxPool, plan.AvgPool:
		maps.Copy(z, window(s))
		z["AVERAGE"] = flag(s.Op == plan.AvgPool)
		return g.kernel("pool", z, act, out.Size())
	case plan.Affine:
		var table []float32
		for c, mean := range s.Mean {
			table = append(table, mean, s.Scale[c])
		}
		return g.kernel("affine", z, act, out.Size(), table...)
	case plan.Copy:
		return g.kernel("copy", z, act, out.Size())
	case plan.Softmax:
		z["WIDTH"] = s.Width()
		return g.kernel("softmax", z, act, out.Size()/s.Width())
	}
	panic(fmt.Sprintf("cuda: no kernel for step %d", s.Op))
}

func (g *Program) load(x array.Array, mean, scale float32, act flat.Activation) Kernel {
	z := sizes{"OUT": x.Width(), "BYTES": flag(x.Bytes != nil)}
	return g.kernel("load", z, activation(act), ceilDiv(x.Width(), Lanes)*warps, mean, scale)
}

func window(s *plan.Step) sizes {
	return sizes{
		"KH": s.Y.Kernel, "SY": s.Y.Stride, "PY": s.Y.Pad, "DY": s.Y.Dilation,
		"KW": s.X.Kernel, "SX": s.X.Stride, "PX": s.X.Pad, "DX": s.X.Dilation,
	}
}

// Bounds on the conv kernel's blocks, which keep it within its registers and a little shared memory.
const (
	maxChannels = 16
	maxUnrolled = 25
	maxSpan     = 256
)

func (g *Program) conv(s plan.Step) Kernel {
	in, out, taps := g.plan.Input(&s), s.Dims, g.plan.Taps(&s)
	strides := func(d plan.Dims) [3]int { return [3]int{d.H * d.W, d.W, 1} }
	inStrides, outStrides := strides(in), strides(out)
	wholeInput := s.Op == plan.Conv && out.H*out.W*s.Window() == 1 && taps == in.Size() &&
		s.Y.Kernel == in.H && s.Groups == 1 && s.Y.Pad+s.X.Pad == 0 && s.Y.Dilation*s.X.Dilation == 1
	if rows := in.Size() / taps; s.Op == plan.Dense || wholeInput {
		// A 1 × 1 convolution, with the rows along x and their elements as channels.
		in, out = plan.Dims{C: taps, H: 1, W: rows}, plan.Dims{C: out.Size() / rows, H: 1, W: rows}
		inStrides, outStrides = [3]int{1, 0, in.C}, [3]int{1, 0, out.C}
		s.Y, s.X, s.Groups, s.Dims = s.PoolY, s.PoolX, 1, out
	}

	rows, columns, tiles, pooled := s.PoolY.Kernel, s.PoolX.Kernel, 1, s.Window() > 1
	items := out.H * out.W
	if !pooled {
		columns = ceilDiv(out.W, ceilDiv(out.W, 4))
		items, s.Dims.W = out.H*ceilDiv(out.W, columns), ceilDiv(out.W, columns)*columns
	}
	if rows*columns <= 2 {
		tiles = 2
	}
	channels := out.C / s.Groups
	block := ceilDiv(channels, ceilDiv(channels, maxChannels))
	unit := s.Y.Kernel * s.X.Kernel
	if unit > maxUnrolled {
		unit = 1
	}
	reachH, reachW := s.Reach()
	z := sizes{
		"IN": in.Size(), "IC": in.C / s.Groups, "IH": in.H, "IW": in.W, "IN_C": inStrides[0], "IN_Y": inStrides[1], "IN_X": inStrides[2],
		"OUT": out.Size(), "OC": channels, "OH": out.H, "OW": out.W, "OUT_C": outStrides[0], "OUT_Y": outStrides[1], "OUT_X": outStrides[2],
		"GROUPS": s.Groups, "BIASED": flag(s.Bias != plan.None),
		"POOLED": flag(pooled), "POOL_SY": s.PoolY.Stride, "POOL_SX": s.PoolX.Stride,
		"CHECK_Y": flag(s.Y.Pad > 0 || reachH > in.H), "CHECK_X": flag(s.X.Pad > 0 || reachW > in.W),
		"CB": block, "TY": rows, "TX": columns, "TS": tiles, "UNIT": unit, "SPAN": min(taps, maxSpan/unit*unit),
	}
	maps.Copy(z, window(&s))
	k := g.kernel("conv", z, activation(s.Act), items)
	k.tiles, k.repeats = tiles, ceilDiv(channels, block)*s.Groups
	return k
}
