package cuda

import (
	"fmt"
	"slices"

	"github.com/nograd-go/nograd/internal/engine/plan"
)

// A team says how a warp runs a few episodes together. In each wide dense layer its lanes are the units, with their weights in
// registers. In all other steps each lane takes one of the episodes by itself, as it does with no team, so several lanes do the same.
type team struct {
	episodes int
	layers   []*plan.Step
	offsets  map[int]int // of the layers' inputs and outputs, in an episode's row of shared memory
	outputs  map[int]bool
	row      int
}

const (
	leastUnits      = 16
	maxTeamFloats   = 176 // of a lane's weights and values together
	maxSharedFloats = 12_000
)

// chooseTeam returns nil if an episode is better left to one thread, for so many of each member.
func (g *Program) chooseTeam(episodes int) *team {
	t := g.newTeam()
	if t == nil {
		return nil
	}
	// These count a warp's instructions for one step. A product takes one more to load its weight, or a quarter to load its input.
	var apart, wide, together int64
	for i := g.plan.Episode.Body; i < len(g.plan.Steps); i++ {
		s := &g.plan.Steps[i]
		work, products := s.Times*g.plan.Work(s), s.Times*g.plan.StepMultiplyAdds(s)
		if !slices.Contains(t.layers, s) {
			apart += work + products
			continue
		}
		wide += work + products
		together += (work + products/4) * int64(ceilDiv(s.Width(), Lanes)) / int64(s.Width())
	}
	least := int64(ceilDiv(episodes, Lanes)) * (apart + wide)
	if episodes <= Threads/2 || !g.fitsRegisters(nil, 0) { // It leaves half of each block idle, or works in the card's memory.
		least *= 2
	}
	for n := 1; n <= min(8, max(1, episodes/warps)); n *= 2 {
		cost := int64(ceilDiv(episodes, n)) * (apart + int64(n)*together)
		if cost < least && g.plan.Params+g.plan.HoistedSize+warps*n*t.row <= maxSharedFloats {
			t.episodes, least = n, cost
		}
	}
	if t.episodes == 0 {
		return nil
	}
	return t
}

// newTeam returns nil if the plan has no wide layer, or if the lanes' registers would not hold it.
func (g *Program) newTeam() *team {
	p, t, weights := g.plan, &team{offsets: map[int]int{}, outputs: map[int]bool{}}, 0
	for i := p.Episode.Body; i < len(p.Steps); i++ {
		s := &p.Steps[i]
		if !g.suitsTeam(s) {
			continue
		}
		t.layers, t.outputs[s.Out[0]] = append(t.layers, s), true
		weights += ceilDiv(s.Width(), Lanes) * (p.Taps(s) + 1)
		for _, v := range []int{s.In[0], s.Out[0]} {
			if _, placed := t.offsets[v]; !placed {
				t.offsets[v] = t.row
				t.row += 4 * ceilDiv(p.Values[v].Size(), 4)
			}
		}
	}
	t.row |= 4 // Rows that are an odd number of such fours apart lie in different banks.
	if t.layers == nil || p.Params+p.HoistedSize > maxShared || !g.fitsRegisters(t, weights) {
		return nil
	}
	return t
}

// suitsTeam reports whether a step is a plain and wide dense layer on a vector, whose output no other step writes.
func (g *Program) suitsTeam(s *plan.Step) bool {
	p := g.plan
	if s.Op != plan.Contract || s.Width() < leastUnits || s.Normed || s.Resumes() || s.Window() > 1 {
		return false
	}
	isCarried := func(c plan.Carry) bool { return c.Now == s.Out[0] }
	for _, other := range p.Steps {
		if other.Op == plan.Repeat && slices.ContainsFunc(other.Scan.Carried, isCarried) {
			return false
		}
	}
	isDense := (s.AlongW || p.Flat(s)) && p.Input(s).Size() == p.Taps(s) && s.Dims.Size() == s.Width()
	return isDense && !slices.ContainsFunc(p.Episode.Carried, isCarried)
}

// teamLayer writes a step of the team's, and loads its weights ahead of the episode.
func (p *threadPrinter) teamLayer(s *plan.Step) {
	t, name, in := p.team, fmt.Sprint("S", p.types.Len()), s.In[0]
	z := sizes{"IN": p.plan.Taps(s), "OUT": s.Width(), "BIASED": flag(s.Bias != plan.None), "EPISODES": t.episodes, "ROW": t.row}
	p.types.WriteString(z.declare(name, activation(s.Act)))
	space := map[plan.Space]string{plan.Params: "a.member()", plan.Hoisted: "a.hoisted()"}[s.Weights]
	fmt.Fprintf(&p.head, "  const Units<%s> units%[1]s(%s + %d, %[2]s + %[4]d);\n", name, space, s.Weight, max(0, s.Bias))
	p.line("__syncwarp();")
	if !t.outputs[in] {
		p.line("if (team.leads()) {\n  %sfor (int i = 0; i < %d; i++) team.own[%d + i] = v%d[i];\n  }\n  __syncwarp();", p.unroll, p.plan.Taps(s), t.offsets[in], in)
	}
	p.line("units%s(team.rows + %d, team.rows + %d);\n  __syncwarp();", name, t.offsets[s.Out[0]], t.offsets[in])
}
