package cuda

import (
	"math"
	"slices"

	"github.com/nograd-go/nograd/internal/engine/plan"
	"github.com/nograd-go/nograd/internal/engine/probe"
	"github.com/nograd-go/nograd/internal/files/array"
	"github.com/nograd-go/nograd/internal/memory"
)

// A Trunk is the first pass of node perturbation. Its kernels are in probe.cuh, which says what each takes.
type Trunk struct {
	*Program
	Ports []Kernel // give, and after those keep
	Signs []Kernel // by site; the zero Kernel for one of parameters
	Zero  Kernel   // is launched with a tile for each 32 floats
}

// NewTrunk writes its kernels.
func NewTrunk(l probe.Layout, inputs, labels array.Array) Trunk {
	t := Trunk{Program: New(l.Trunk.Plan, inputs, labels)}
	for i, row := range l.Trunk.Rows {
		z := t.portSizes(i, row, probe.Site{Units: 1})
		t.Ports = append(t.Ports, t.kernel(map[bool]string{true: "give", false: "keep"}[i < l.Given], z, "", z["SIZE"]))
	}
	for i, s := range l.Sites {
		if t.Signs = append(t.Signs, Kernel{}); s.Indices == nil {
			t.Signs[i] = t.kernel("signs", sizes{"SITE": i, "STEP": s.Step, "INVERSE": s.Inverse}, "", probe.MaxSamples/Lanes)
		}
	}
	t.Zero = t.kernel("zero", sizes{"NONE": 0}, "", 1)
	return t
}

func (g *Program) portSizes(port, row int, s probe.Site) sizes {
	return sizes{"SIZE": g.plan.Values[g.plan.Ports[port]].Size(), "FIRST": row, "UNITS": s.Units, "STRIDE": s.Stride, "MOVES": 0, "PICKS": 0, "STEP": 0}
}

// A Site is the passes of one, and what turns their results into slopes.
type Site struct {
	*Program
	Vary, Credit Kernel
	Give         []Kernel

	// The first of the kernels of a layer's slopes is launched for Parts members, and fills so many floats of Sums. The others add those to the slopes.
	// If there are no Sums, it adds to the slopes itself.
	Slopes      []Kernel
	Parts, Sums int
}

// NewSite writes the kernels of the i'th site of a model with dim parameters.
func NewSite(l probe.Layout, i, dim int) Site {
	s := l.Sites[i]
	vary := sizes{"UNITS": s.Units, "STRIDE": s.Stride, "SITE": i, "DIM": dim, "LOOSE": flag(s.Indices != nil), "FROM": firstRead(s.Plan), "WEIGHT": 0, "ACROSS": 0, "DOWN": 0}
	if c := s.Shortcut; c != nil {
		vary["WEIGHT"], vary["ACROSS"], vary["DOWN"] = c.First, c.Across, c.Down
	}
	g := Site{Program: New(s.Plan, array.Array{}, array.Array{})}
	vary["FROM"] = min(vary["FROM"], s.Plan.Params-1)
	g.Vary = g.kernel("vary", vary, "", ceilDiv(s.Plan.Params-vary["FROM"], Lanes), words(s.Indices)...)
	for port, row := range s.Rows[:len(s.Rows)-1] {
		z := g.portSizes(port, row, s)
		if s.Indices == nil && port == s.Moved {
			z["PICKS"], z["MOVES"], z["STEP"] = flag(s.Shortcut != nil), flag(s.Shortcut == nil), s.Step
		}
		g.Give = append(g.Give, g.kernel("give", z, "", z["SIZE"]))
	}
	if s.Indices != nil {
		g.Credit = g.kernel("creditLoose", vary, "", warps)
		g.Credit.Table = g.Vary.Table
		return g
	}
	z := sizes{"UNITS": s.Units, "STRIDE": s.Stride, "SHORTCUT": flag(s.Shortcut != nil), "CREDIT": s.Credit, "INVERSE": s.Inverse}
	g.Credit = g.kernel("credit", z, "", 1, words(reachTable(s.Shortcut))...)
	g.product(s)
	return g
}

// firstRead returns the first parameter that a plan may read.
func firstRead(p *plan.Plan) int {
	first := math.MaxInt
	for _, s := range p.Steps {
		for _, span := range s.Reads {
			if span.Size > 0 {
				first = min(first, span.Offset)
			}
		}
	}
	return first
}

func reachTable(c *probe.Shortcut) []int32 {
	if c == nil {
		return nil
	}
	table := make([]int32, len(c.Reached)+1)
	for unit, outputs := range c.Reached {
		table[unit] = int32(len(table))
		for i, output := range outputs {
			table = append(table, output, c.Shares[unit][i])
		}
	}
	table[len(c.Reached)] = int32(len(table))
	return table
}

func (g *Site) product(s probe.Site) {
	p := s.Product
	if g.Parts = 1; p.Lookup {
		width := p.Weight.Size / p.Channels
		z := sizes{"TOKENS": s.Outputs / width, "ROWS": p.Channels, "WIDTH": width, "WARPS": min(p.Channels, 1024), "INPUTS": p.Inputs, "CREDIT": s.Credit, "OFFSET": p.Weight.Offset}
		g.Slopes = []Kernel{g.kernel("scatter", z, "", z["WARPS"])}
		return
	}
	if p.Weight.Size == 0 { // The trunk has not kept the inputs.
		p.Taps = nil
	}
	taps, channels := len(p.Taps), p.Channels/p.Groups
	blocks := p.Groups * ceilDiv(channels, 16) * (taps/Lanes + 1)
	g.Parts = min(len(p.Positions), ceilDiv(2*fullCard, blocks))
	g.Sums = g.Parts * p.Channels * (taps + 1)
	g.Slopes = []Kernel{g.kernel("outer", sizes{
		"TAPS": taps, "POSITIONS": len(p.Positions), "GROUPS": p.Groups, "OC": channels, "IC": p.GroupInputs,
		"INPUTS": p.Inputs, "CREDIT": s.Credit, "CHANNEL_ROWS": p.ChannelRows, "PLACED": p.Placed,
	}, "", blocks*warps, words(slices.Concat(p.Taps, p.Positions, p.Sources))...)}
	for i, t := range []probe.Tensor{p.Weight, p.Bias} {
		if t.Size > 0 {
			z := sizes{"SIZE": t.Size, "WIDTH": t.Size / p.Channels, "FIRST": i * taps, "TAPS": taps, "PARTS": g.Parts, "OFFSET": t.Offset, "PLACES": flag(t.Places != nil)}
			g.Slopes = append(g.Slopes, g.kernel("collect", z, "", ceilDiv(t.Size, Lanes), words(t.Places)...))
		}
	}
}

// words returns numbers as a table holds them.
func words(numbers []int32) []float32 { return memory.As[float32](numbers) }
