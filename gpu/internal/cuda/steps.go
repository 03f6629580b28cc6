package cuda

import (
	"fmt"

	"github.com/nograd-go/nograd/internal/engine/graph"
	"github.com/nograd-go/nograd/internal/engine/plan"
	"github.com/nograd-go/nograd/internal/files/array"
)

func (g *Program) step(i int, inputs, labels array.Array) []Kernel {
	s := &g.plan.Steps[i]
	if s.Owner != i { // It is a part of its scan's kernel.
		return nil
	}
	switch s.Op {
	case plan.Repeat:
		return []Kernel{g.scan(i)}
	case plan.Load:
		if s.Table == graph.Given {
			return nil
		}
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
		return []Kernel{g.kernel("lookUp", g.lookUpSizes(s), "", g.plan.Input(s).Size())}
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

func (g *Program) lookUpSizes(s *plan.Step) sizes {
	return sizes{
		"IN": g.plan.Input(s).Size(), "OUT": s.Dims.Size(), "ROWS": s.Rows,
		"OWN": flag(s.Weights >= 0), "COMPUTED": flag(s.Weights == plan.Hoisted), "CONSTANT": flag(s.Weights == plan.Constants),
	}
}

func (g *Program) diagonalSizes(s *plan.Step) sizes {
	count, _ := g.plan.Diagonals(s)
	return sizes{"IN": g.plan.Input(s).Size(), "OUT": s.Dims.Size(), "COUNT": count, "WIDTH": s.Width()}
}

// selection adds the kernel that selects a step's diagonals, and returns where in the scratch it puts them.
func (g *Program) selection(s *plan.Step) int {
	count, _ := g.plan.Diagonals(s)
	k := g.kernel("selectDiagonals", sizes{"COUNT": count, "KEPT": s.Kept}, "", warps, float32(s.Softness))
	k.Scratch = g.reserve(3*count + 1) // the struct Selection of diagonal.cuh
	g.Selections = append(g.Selections, Addition{k, s})
	return k.Scratch
}

func (g *Program) diagonal(s *plan.Step) Kernel {
	z, rows, scratch := g.diagonalSizes(s), s.Dims.Size()/s.Width(), g.selection(s)
	z["TY"], z["TX"] = ceilDiv(rows, ceilDiv(rows, 4)), min(s.Width(), 8)
	k := g.kernel("diagonal", z, activation(s.Act), ceilDiv(rows, z["TY"])*ceilDiv(s.Width(), z["TX"]))
	k.Scratch = scratch
	return k
}

// Bounds on the conv kernel's blocks, which keep it within its registers and a little shared memory.
const (
	maxChannels = 16
	maxUnrolled = 25
	maxSpan     = 256
)

// A dense layer of so many taps has each sum in as many parts as a block has warps. Its narrow kernel gives a block so many channels.
const leastSplit, narrowChannels = 256, 4

// convSizes returns those that say what a Contract computes.
func (g *Program) convSizes(s plan.Step) sizes {
	in, out, taps := g.plan.Input(&s), s.Dims, g.plan.Taps(&s)
	strides := func(d plan.Dims) [3]int { return [3]int{d.H * d.W, d.W, 1} }
	inStrides, outStrides := strides(in), strides(out)
	if rows := in.Size() / taps; s.AlongW || g.plan.Flat(&s) {
		// A 1 × 1 convolution, with the rows along x and their elements as channels.
		in, out = plan.Dims{C: taps, H: 1, W: rows}, plan.Dims{C: out.Size() / rows, H: 1, W: rows}
		inStrides, outStrides = [3]int{1, 0, in.C}, [3]int{1, 0, out.C}
		s.Y, s.X, s.Groups = s.PoolY, s.PoolX, 1
	}
	return sizes{
		"IN": in.Size(), "IC": in.C / s.Groups, "IH": in.H, "IW": in.W, "IN_C": inStrides[0], "IN_Y": inStrides[1], "IN_X": inStrides[2],
		"OUT": out.Size(), "OC": out.C / s.Groups, "OH": out.H, "OW": out.W, "OUT_C": outStrides[0], "OUT_Y": outStrides[1], "OUT_X": outStrides[2],
		"GROUPS": s.Groups, "BIASED": flag(s.Bias != plan.None), "NORMED": flag(s.Normed),
		"COMPUTED": flag(s.Weights == plan.Hoisted), "RESUMES": flag(s.Resumes()),
		"POOLED": flag(s.Window() > 1), "POOL_H": s.PoolY.Kernel, "POOL_W": s.PoolX.Kernel, "POOL_SY": s.PoolY.Stride, "POOL_SX": s.PoolX.Stride,
		"KH": s.Y.Kernel, "SY": s.Y.Stride, "PY": s.Y.Pad, "DY": s.Y.Dilation,
		"KW": s.X.Kernel, "SX": s.X.Stride, "PX": s.X.Pad, "DX": s.X.Dilation,
	}
}

func (g *Program) conv(s plan.Step) Kernel {
	z, taps := g.convSizes(s), g.plan.Taps(&s)
	rows, columns, tiles, across := z["POOL_H"], z["POOL_W"], 1, z["OW"]
	reached := z["OW"] // with the positions that the last thread has to spare
	if z["POOLED"] == 0 {
		columns = ceilDiv(z["OW"], ceilDiv(z["OW"], 4))
		across = ceilDiv(z["OW"], columns)
		reached = across * columns
	}
	if rows*columns <= 2 {
		tiles = 2
	}
	channels, unit := z["OC"], z["KH"]*z["KW"]
	block := ceilDiv(channels, ceilDiv(channels, maxChannels))
	if unit > maxUnrolled {
		unit = 1
	}
	lastY := ((z["OH"]-1)*z["POOL_SY"]+z["POOL_H"]-1)*z["SY"] + (z["KH"]-1)*z["DY"]
	lastX := ((reached-1)*z["POOL_SX"]+z["POOL_W"]-1)*z["SX"] + (z["KW"]-1)*z["DX"]
	z["CHECK_Y"], z["CHECK_X"] = flag(z["PY"] > 0 || lastY >= z["IH"]), flag(z["PX"] > 0 || lastX >= z["IW"])
	z["CB"], z["TY"], z["TX"], z["TS"], z["UNIT"], z["SPAN"], z["PART"] = block, rows, columns, tiles, unit, min(taps, maxSpan/unit*unit), 0
	split := z["IN"] == taps && z["OUT"] == channels && z["KH"]*z["KW"] == 1 && z["POOLED"]+z["CHECK_X"]+z["CHECK_Y"] == 0 && taps >= leastSplit
	if split {
		spans := ceilDiv(taps, warps*maxSpan)
		z["SPAN"] = ceilDiv(taps, warps*spans)
		z["PART"] = z["SPAN"] * spans
	}
	k := g.kernel("conv", z, activation(s.Act), z["OH"]*across, s.Statistics()...)
	if k.tiles, k.repeats = tiles, ceilDiv(channels, block)*z["GROUPS"]; split {
		z["CB"] = min(channels, narrowChannels)
		k.narrow = new(g.kernel("narrow", z, activation(s.Act), warps*ceilDiv(channels, z["CB"])))
		k.narrow.Table = k.Table
	}
	return k
}
