package cuda

import (
	"fmt"
	"maps"
	"math"
	"slices"

	"github.com/nograd-go/nograd/flat"
	"github.com/nograd-go/nograd/internal/engine/plan"
	"github.com/nograd-go/nograd/internal/files/array"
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
		z["NORMED"] = flag(s.Normed)
		return g.kernel("affine", z, act, out.Size(), s.Statistics()...)
	case plan.Add:
		other := g.plan.Steps[s.In[1]].Dims
		z["OTHER"], z["OTHER_H"], z["OTHER_W"] = other.Size(), other.H, other.W
		return g.kernel("add", z, act, out.Size())
	case plan.Copy:
		return g.kernel("copy", z, act, out.Size())
	case plan.Softmax:
		z["WIDTH"] = s.Width()
		return g.kernel("softmax", z, act, out.Size()/s.Width())
	case plan.LayerNorm:
		z["WIDTH"] = s.Width()
		return g.kernel("layerNorm", z, act, out.Size()/s.Width(), s.Eps)
	case plan.Symplectic:
		return g.symplectic(s, z)
	case plan.Diagonal:
		return g.diagonal(s, z)
	}
	panic(fmt.Sprintf("cuda: no kernel for step %d", s.Op))
}

func (g *Program) load(x array.Array, mean, scale float32, act flat.Activation) Kernel {
	z := sizes{"OUT": x.Width(), "BYTES": flag(x.Bytes != nil)}
	return g.kernel("load", z, activation(act), ceilDiv(x.Width(), Lanes)*warps, mean, scale)
}

// maxStateRegisters is the longest SympNet state that a thread keeps in registers.
const maxStateRegisters = 32

func (g *Program) symplectic(s *plan.Step, z sizes) Kernel {
	z["DIM"], z["SMALL"], z["UNITS"] = s.Dims.C/2, 1, 1
	if s.Dims.C > maxStateRegisters {
		z["SMALL"], z["UNITS"] = 0, 8
	}
	word := func(n int) float32 { return math.Float32frombits(uint32(n)) }
	table, acts := []float32{word(len(s.Kicks))}, []flat.Activation(nil)
	for _, k := range s.Kicks {
		if !slices.Contains(acts, k.Act) {
			acts = append(acts, k.Act)
		}
		table = append(table, k.H, word(k.Out), word(k.Width), word(k.K), word(slices.Index(acts, k.Act)))
	}
	inner := fmt.Sprintf("act::%s(x)", identifier(acts[0].String()))
	for i, act := range acts[1:] {
		inner = fmt.Sprintf("which == %d ? act::%s(x) : %s", i+1, identifier(act.String()), inner)
	}
	functions := fmt.Sprintf("%s\n  __device__ static float inner(int which, float x) { return %s; }", activation(s.Act), inner)
	return g.kernel("symplectic", z, functions, 1, table...)
}

func (g *Program) diagonal(s *plan.Step, z sizes) Kernel {
	count, rows := s.Tensors[1].Shape[0], s.Dims.Size()/s.Width()
	selection := g.kernel("selectDiagonals", sizes{"COUNT": count, "KEPT": s.Kept}, "", warps, float32(s.Softness))
	z["COUNT"], z["WIDTH"], z["TY"], z["TX"] = count, s.Width(), ceilDiv(rows, ceilDiv(rows, 4)), min(s.Width(), 8)
	k := g.kernel("diagonal", z, activation(s.Act), ceilDiv(rows, z["TY"])*ceilDiv(s.Width(), z["TX"]))
	k.Scratch, selection.Scratch = g.Scratch, g.Scratch
	g.Selections = append(g.Selections, Selection{selection, s.Bias})
	g.Scratch += 3*count + 1 // the struct Selection of diagonal.cuh
	return k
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
	if rows := in.Size() / taps; s.Op == plan.Dense || g.plan.Flat(&s) {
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
		"GROUPS": s.Groups, "BIASED": flag(s.Bias != plan.None), "NORMED": flag(s.Normed),
		"POOLED": flag(pooled), "POOL_SY": s.PoolY.Stride, "POOL_SX": s.PoolX.Stride,
		"CHECK_Y": flag(s.Y.Pad > 0 || reachH > in.H), "CHECK_X": flag(s.X.Pad > 0 || reachW > in.W),
		"CB": block, "TY": rows, "TX": columns, "TS": tiles, "UNIT": unit, "SPAN": min(taps, maxSpan/unit*unit),
	}
	maps.Copy(z, window(&s))
	k := g.kernel("conv", z, activation(s.Act), items, s.Statistics()...)
	k.tiles, k.repeats = tiles, ceilDiv(channels, block)*s.Groups
	return k
}
