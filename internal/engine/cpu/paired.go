package cpu

import (
	"github.com/nograd-go/nograd/internal/engine/kernel"
	"github.com/nograd-go/nograd/internal/engine/plan"
	"github.com/nograd-go/nograd/internal/engine/scalar"
	"github.com/nograd-go/nograd/internal/memory"
)

// MeasurePaired is [Measure] for a [plan.Paired]. If that is grouped, each member has so many
// vectors of samples. It returns nil if no tile can hold two of those members.
func MeasurePaired(p *plan.Plan, set *kernel.Set, span int) (*Program, error) {
	if !p.Grouped {
		return Measure(p, set)
	}
	if 2*span > usualVectors {
		return nil, nil
	}
	g, err := measure(p, set, usualVectors/span*span)
	if err == nil {
		g.span = span
	}
	return g, err
}

// Compile makes a program that has only been measured ready to run.
func (g *Program) Compile() { g.compile() }

// Paired runs a tile, whose results [Arena.Column] gives for each lane. The tables fill at most a tile: period
// lanes for one member, then as many for the next. Members has that member's vector for each lane.
func (a *Arena) Paired(members, inputs, labels *Table, period int, options EpisodeOptions) {
	a.members, a.period, a.alike = members, period, a.set.Lanes%period == 0
	if a.begin(nil, inputs, 0, members.Len()); a.plan.Episode != nil {
		a.run(options, nil)
		return
	}
	a.labels = labels
	a.steps(0, len(a.ops))
}

// contractEach compiles a Contract for one member's vectors, and runs it for each member in turn.
func (g *Program) contractEach(i int, in, out *layout) {
	s := &g.plan.Steps[i]
	if d := g.denseLayer(s, g.span); d.run != nil && s.Bias != plan.None {
		g.add(func(a *Arena) {
			vectors := memory.As[float32](a.members.data)
			d.call(a, vectors[s.Weight:], vectors[s.Bias:], a.vectors, g.plan.Params)
		})
		return
	}
	if s.Resumes() {
		g.copy(out, &g.values[s.In[1]])
	}
	one := *g
	one.vectors = g.span
	p := one.product(s, in, out)
	calls, positions := one.calls(s, &p)
	groups, dim := len(p.in)/positions, g.plan.Params
	g.add(func(a *Arena) {
		src, dst, vectors := a.value(in), a.value(out), memory.As[float32](a.members.data)
		for i := range calls {
			c := &calls[i]
			for member := range a.vectors / g.span {
				c.run(&c.MAC, dst[member*g.span*out.size+c.out:], src[member*g.span*in.size+c.in:], vectors[member*dim:], min(c.count, groups-c.first))
			}
		}
	})
	if s.Act != scalar.ReLU { // which the kernels have applied
		g.activate(s.Act, out)
	}
}
