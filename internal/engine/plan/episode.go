package plan

import (
	"slices"

	"github.com/nograd-go/nograd/internal/engine/graph"
)

// Episode is the loop around all of a simulator's steps.
type Episode struct {
	Scan              // whose first Carry is the loss
	Loss, Alive int   // values; Alive is None if no step ends an episode
	States      []int // the value of each of the graph's, in a plan for a rollout
}

// Rollout plans a simulator's episodes with their metrics and all their states, even those on which the loss does not depend.
func Rollout(model graph.Source) *Plan {
	return schedule(graph.WithMetrics(model), options{allStates: true})
}

// episodeRoots returns the nodes that must be in memory after each step.
func (s *scheduler) episodeRoots(g graph.Graph, all bool) (roots []*graph.Node) {
	e := g.Episode
	for _, c := range g.Carries() {
		if c.Next != nil {
			s.nexts[c.Now] = c.Next
		}
		if c.Now != nil && (all || c == &e.Loss || c == &e.Alive) {
			roots = append(roots, c.Now)
		}
	}
	for _, m := range g.Metrics {
		roots = append(roots, m.Last.Now)
	}
	return roots
}

// finishEpisode follows lower.
func (s *scheduler) finishEpisode(g graph.Graph, all bool) {
	e := g.Episode
	var nexts []*graph.Node
	for _, c := range g.Carries() {
		nexts = append(nexts, c.Next)
	}
	s.Episode = &Episode{Scan: Scan{Steps: e.Steps, Body: s.Forward, Carried: s.carried(nexts)}, Loss: s.value(e.Loss.Now), Alive: None}
	if e.Alive.Now != nil {
		s.Episode.Alive = s.value(e.Alive.Now)
	}
	for i := 0; all && i < len(e.States); i++ {
		s.Episode.States = append(s.Episode.States, s.value(e.States[i].Now))
	}
	for _, m := range g.Metrics {
		s.Metrics = append(s.Metrics, s.value(m.Last.Now))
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
		return p.Steps[i].Times * int64(p.Episode.Steps)
	}
	return p.Steps[i].Times
}
