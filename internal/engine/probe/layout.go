package probe

import (
	"math"

	"github.com/nograd-go/nograd/internal/engine/graph"
	"github.com/nograd-go/nograd/internal/engine/kernel"
	"github.com/nograd-go/nograd/internal/engine/plan"
)

// A Layout is a [Plan] as another back end needs it, to make the estimates that an [Estimator] would.
type Layout struct {
	Rows, LossRow int
	Trunk         Program // whose first Given ports are given, and the others kept
	Given         int
	Sites         []Site
}

// A Program exchanges each port of its plan with the rows from one on.
type Program struct {
	Plan *plan.Plan
	Rows []int
}

// A Site's program reads the vector, and after it a column of weights. All its ports are given, but for the last: the change of the loss.
type Site struct {
	Program
	Units, Passes, Stride int // pass p of turn t moves the unit (t·Passes + p)·Stride mod Units

	// Indices are the parameters that are the units. If there are any, the rest is unset.
	Indices []int32

	Moved                         int // the port
	Step, Inverse, Values, Credit int // rows
	Outputs                       int // of the layer

	Shortcut *Shortcut // nil if the units are those outputs
	Product  Product
}

// A Shortcut's units are the inputs of the next layer. A pass gives the moved port its row of changes.
type Shortcut struct {
	Changes             int       // the first row
	First, Across, Down int       // where the next layer's weights lie: the first, the next unit's, and the next in a column
	Reached, Shares     [][]int32 // by unit: the outputs that reach it, and for each the row of its share
}

// A Product turns credits into slopes. For channel c and tap k it sums, over samples and positions p, the row Credit + c·ChannelRows + p·Placed times
// the row Inputs + Sources[Positions[p] + Taps[k] + group·GroupInputs], unless that source is −1. Each row of a Lookup's inputs is tokens instead.
type Product struct {
	Lookup                        bool
	Inputs                        int
	Channels, Groups, GroupInputs int // of a Lookup, Channels are the table's rows
	ChannelRows, Placed           int
	Sources, Taps, Positions      []int32

	Weight, Bias Tensor
}

// A Tensor lies from Offset on, unless it has Places. One of no Size gets no slopes.
type Tensor struct {
	Offset, Size int
	Places       []int32
}

func tensorAt(n *graph.Node) (t Tensor) {
	if n == nil {
		return t
	}
	t = Tensor{Offset: n.Base().Offset, Size: n.Size()}
	for i := 0; n.Op == graph.View && i < t.Size; i++ {
		t.Places = append(t.Places, int32(placeOf(n, i)))
	}
	return t
}

func (p part) export() Program {
	exported := Program{Plan: p.plan}
	for _, port := range p.ports {
		exported.Rows = append(exported.Rows, port.row)
	}
	return exported
}

// Layout describes the plan.
func (p *Plan) Layout() Layout {
	l := Layout{Rows: p.rows, LossRow: p.lossRow, Trunk: p.trunk.export(), Given: p.given}
	for _, s := range p.sites {
		site := Site{Program: s.export(), Units: s.Units, Passes: s.passes, Stride: s.stride, Indices: s.Indices}
		if s.Layer != nil {
			site.Moved, site.Outputs = s.Moved, s.Layer.Size()
			site.Step, site.Inverse, site.Values, site.Credit = s.step, s.inverse, s.values, s.credit
			site.Shortcut, site.Product = s.exportShortcut(), s.exportProduct()
		}
		l.Sites = append(l.Sites, site)
	}
	return l
}

func (s *site) exportShortcut() *Shortcut {
	c := s.Shortcut
	if c == nil {
		return nil
	}
	first := placeOf(c.Weight, 0)
	exported := &Shortcut{
		Changes: s.changes, Reached: s.outputs,
		First: first, Across: placeOf(c.Weight, 1%c.Weight.Size()) - first,
		Down: placeOf(c.Weight, s.Units%c.Weight.Size()) - first,
	}
	for unit, outputs := range s.outputs {
		shares := make([]int32, len(outputs))
		for i, output := range outputs {
			if shares[i] = int32(s.inverse); s.shares != nil {
				shares[i] = int32(s.shares[c.Tap(output)] + unit)
			}
		}
		exported.Shares = append(exported.Shares, shares)
	}
	return exported
}

func (s *site) exportProduct() Product {
	p := Product{
		Inputs: s.inputs, Channels: s.channels, Groups: s.groups, GroupInputs: s.Layer.Args[1].Shape[1],
		ChannelRows: s.channelRows, Placed: s.placed,
		Sources: s.sources, Taps: s.taps, Positions: s.positions, Weight: tensorAt(s.Weight), Bias: tensorAt(s.Bias),
	}
	if p.Lookup = s.Layer.Op == graph.Lookup; p.Lookup {
		p.Channels = s.Layer.Args[1].Shape[0]
	}
	return p
}

// Weight returns what turns a sample's change of loss, in a pass of that site, into its part of an estimate on so many samples.
func (p *Plan) Weight(site, samples int) float32 { return p.weightOf(p.sites[site], samples) }

func (p *Plan) weightOf(s *site, samples int) float32 {
	return float32(p.loss.Scale / float64(p.loss.Terms*samples) * float64(s.Units) / float64(s.passes))
}

// Conclude adds to the slopes how the penalties change with a small move of each parameter. It returns the loss, from the sum of the samples' own.
func (p *Plan) Conclude(set *kernel.Set, slope, params []float32, sum float64, samples int) float64 {
	if p.loss.L2 != 0 {
		set.AddScaled(slope, params, float32(2*p.loss.L2))
	}
	for i := 0; p.loss.L1 != 0 && i < len(slope); i++ {
		if params[i] != 0 {
			slope[i] += float32(math.Copysign(p.loss.L1, float64(params[i])))
		}
	}
	return p.loss.Total(sum, samples, p.loss.Penalty(set, params))
}
