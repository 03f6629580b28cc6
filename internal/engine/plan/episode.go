package plan

import (
	"slices"

	"github.com/nograd-go/nograd/internal/engine/graph"
)

// Episode says which values a step hands to the next.
type Episode struct {
	Steps       int
	Carried     []Carry // the loss first
	Loss, Alive int     // values; Alive is None if no step ends an episode
	States      []int   // the value of each of the graph's, in a plan for a rollout
}

// A Carry is two values of one shape, which change places after each step.
type Carry struct{ Now, Next int }

// Rollout plans a simulator's episodes with all their states, even those on which the loss does not depend.
func Rollout(model graph.Source) *Plan {
	return schedule(graph.Of(model), options{allStates: true})
}

// episodeRoots returns the nodes that must be in memory, and the carries that they need.
func episodeRoots(e *graph.Episode, all bool) (roots []*graph.Node, carried []*graph.Carry) {
	byState, seen, waiting := map[*graph.Node]*graph.Carry{}, map[*graph.Node]bool{}, []*graph.Node(nil)
	for i, c := range e.Carries() {
		if byState[c.Now] = c; c.Now != nil && (all || i < 2) {
			waiting = append(waiting, c.Now)
		} else if c.First != nil && all {
			roots = append(roots, c.First)
		}
	}
	for ; len(waiting) > 0; waiting = waiting[1:] {
		if n := waiting[0]; !seen[n] {
			seen[n], waiting = true, append(waiting, n.Args...)
			if c := byState[n]; c != nil {
				roots, carried, waiting = append(roots, c.Now, c.Next), append(carried, c), append(waiting, c.Next)
			}
		}
	}
	return roots, carried
}

// finishEpisode follows lower.
func (s *scheduler) finishEpisode(e *graph.Episode, carried []*graph.Carry, all bool) {
	value := func(n *graph.Node) int { return int(s.nodes[n].space) }
	s.Episode = &Episode{Steps: e.Steps, Loss: value(e.Loss.First), Alive: None}
	if e.Alive.Now != nil {
		s.Episode.Alive = value(e.Alive.First)
	}
	for _, c := range carried {
		s.Episode.Carried = append(s.Episode.Carried, Carry{value(c.First), value(c.Next)})
		s.Values[value(c.First)].Step, s.Values[value(c.Next)].Step = None, None
	}
	for i := 0; all && i < len(e.States); i++ {
		s.Episode.States = append(s.Episode.States, value(e.States[i].First))
	}
	s.Loss = Loss{Scale: 1, Terms: 1, Value: s.Episode.Loss}
}

// keepForEpisode makes a value last to the end if a later step needs it again.
func (p *Plan) keepForEpisode(last []int) {
	for v, value := range p.Values {
		if value.Step == None || value.Step < p.Forward && last[v] >= p.Forward || slices.Contains(p.Episode.States, v) {
			last[v] = len(p.Steps)
		}
	}
}

// Repeated returns the steps that take a sample's time: those of the model, or those of one step of an episode.
func (p *Plan) Repeated() []Step {
	if p.Episode != nil {
		return p.Steps[p.Forward:]
	}
	return p.Steps[:p.Forward]
}

// Repeats returns how often step i runs for a sample, at most.
func (p *Plan) Repeats(i int) int64 {
	if p.Episode != nil && i >= p.Forward {
		return int64(p.Episode.Steps)
	}
	return 1
}
