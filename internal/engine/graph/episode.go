package graph

import "github.com/nograd-go/nograd/internal/engine/scalar"

// An Episode is a sample that takes steps in time. Nodes that vary with Time are computed at each.
type Episode struct {
	Steps  int
	States []Carry // Those with names come first. If there is a policy, the next one is its latest input.

	// Loss is the sum of the steps' losses since a back end last took it, and set it to zero.
	// Alive is 1 until a step has ended the episode, and then 0; its Now is nil if none can.
	Loss, Alive Carry

	Noisy bool // it has a Draw
}

// A Carry is a State of an episode, and its Next. If it never changes, Now is an array of each sample's own, and Next is nil.
type Carry struct {
	Name      string
	Now, Next *Node
}

// Own returns a copy of x for each sample, which is never taken for another node.
func (b *Builder) Own(x *Node) *Node {
	return b.add(Node{Op: Map, Func: scalar.Identity, Shape: x.Shape, Args: []*Node{x}, Varies: Sample, serial: b.count + 1})
}

// Draw returns standard normal numbers, or else ones that are uniform between 0 and 1. Element i
// depends on the batch's seed, the episode, site + i and, if varies is Time, the step.
func (b *Builder) Draw(within Loops, normal bool, shape []int, site Index, varies Varies) *Node {
	return b.indexed(within, Node{Op: Draw, Normal: normal, Shape: shape, Start: []Index{site}, Varies: varies | Sample})
}

// Carries returns those of a graph's episode: the loss, whether the episode is alive, the states, and the metrics.
func (g Graph) Carries() []*Carry {
	e := g.Episode
	all := []*Carry{&e.Loss, &e.Alive}
	for i := range e.States {
		all = append(all, &e.States[i])
	}
	for i := range g.Metrics {
		all = append(all, &g.Metrics[i].Last)
	}
	return all
}
