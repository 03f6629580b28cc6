package cuda

import (
	"fmt"

	"github.com/nograd-go/nograd/internal/engine/graph"
	"github.com/nograd-go/nograd/internal/engine/plan"
	"github.com/nograd-go/nograd/internal/files/array"
)

func (g *Program) step(s *plan.Step, inputs, labels array.Array) []Kernel {
	switch s.Op {
	case plan.Load:
		if s.Table == graph.Labels {
			inputs = labels
		}
		z := sizes{"OUT": inputs.Width(), "BYTES": flag(inputs.Bytes != nil)}
		return []Kernel{g.kernel("load", z, "", ceilDiv(inputs.Width(), Lanes)*warps, s.Mean[0], s.Scale[0])}
	case plan.Contract:
		return []Kernel{g.conv(*s)}
	case plan.Bands:
		return []Kernel{g.diagonal(s)}
	case plan.Lookup:
		tokens := g.plan.Input(s).Size()
		return []Kernel{g.kernel("lookUp", sizes{"IN": tokens, "OUT": s.Dims.Size(), "ROWS": s.Rows}, "", tokens)}
	case plan.Reshape:
		return g.loops([]plan.Loop{plan.CopyLoop(s.Dims.Size(), plan.Access{Space: plan.Space(s.Out[0])}, plan.Access{Space: plan.Space(s.In[0])})}, false)
	case plan.Loops:
		return g.loops(s.Loops, false)
	case plan.Average:
		return []Kernel{g.average(s)}
	}
	panic(fmt.Sprintf("cuda: a step is of the unknown kind %d", s.Op))
}

// average returns a kernel that is launched as for one tile.
func (g *Program) average(s *plan.Step) Kernel {
	n := s.Dims.Size()
	observe, settle := g.kernel("observe", sizes{"IN": n}, "", n), g.kernel("settle", sizes{"IN": n}, "", ceilDiv(n, Lanes))
	observe.Scratch = g.reserve(2 * Lanes * n)
	settle.Scratch = observe.Scratch
	g.Averages = append(g.Averages, Addition{settle, s})
	return observe
}

func (g *Program) diagonal(s *plan.Step) Kernel {
	count, _ := g.plan.Diagonals(s)
	rows := s.Dims.Size() / s.Width()
	selection := g.kernel("selectDiagonals", sizes{"COUNT": count, "KEPT": s.Kept}, "", warps, float32(s.Softness))
	z := sizes{
		"IN": g.plan.Input(s).Size(), "OUT": s.Dims.Size(), "COUNT": count, "WIDTH": s.Width(),
		"TY": ceilDiv(rows, ceilDiv(rows, 4)), "TX": min(s.Width(), 8),
	}
	k := g.kernel("diagonal", z, activation(s.Act), ceilDiv(rows, z["TY"])*ceilDiv(s.Width(), z["TX"]))
	k.Scratch = g.reserve(3*count + 1) // the struct Selection of diagonal.cuh
	selection.Scratch = k.Scratch
	g.Selections = append(g.Selections, Addition{selection, s})
	return k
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
	if rows := in.Size() / taps; s.AlongW || g.plan.Flat(&s) {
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
		"COMPUTED": flag(s.Weights == plan.Hoisted), "RESUMES": flag(s.Resumes()),
		"POOLED": flag(pooled), "POOL_SY": s.PoolY.Stride, "POOL_SX": s.PoolX.Stride,
		"CHECK_Y": flag(s.Y.Pad > 0 || reachH > in.H), "CHECK_X": flag(s.X.Pad > 0 || reachW > in.W),
		"CB": block, "TY": rows, "TX": columns, "TS": tiles, "UNIT": unit, "SPAN": min(taps, maxSpan/unit*unit),
		"KH": s.Y.Kernel, "SY": s.Y.Stride, "PY": s.Y.Pad, "DY": s.Y.Dilation,
		"KW": s.X.Kernel, "SX": s.X.Stride, "PX": s.X.Pad, "DX": s.X.Dilation,
	}
	k := g.kernel("conv", z, activation(s.Act), items, s.Statistics()...)
	k.tiles, k.repeats = tiles, ceilDiv(channels, block)*s.Groups
	return k
}
