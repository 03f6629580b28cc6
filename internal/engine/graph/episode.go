package graph

import (
	"slices"

	"github.com/nograd-go/nograd/internal/engine/scalar"
)

// An Episode is a sample that takes steps in time. Nodes that vary with Time are computed at each.
type Episode struct {
	Steps  int
	States []Carry

	// Loss is the sum of the steps' losses since a back end last took it, and set it to zero.
	// Alive is 1 until a step has ended the episode, and then 0; its Now is nil if none can.
	Loss, Alive Carry

	Noisy bool // it has a Draw
}

// A Carry is an array that is handed from step to step. If it never changes, Now and Next are nil.
type Carry struct {
	Name             string
	First, Now, Next *Node // Now is a State; each is a node of its own
}

// State returns a Carry that starts as first, and whose Next is yet to be set.
func (b *Builder) State(name string, first *Node) Carry {
	c := Carry{Name: name, First: b.Own(first, 0)}
	c.Now = b.add(Node{Op: State, Shape: first.Shape, Args: []*Node{c.First}, Varies: Time})
	return c
}

// Own returns a copy of x for each sample, which is never taken for another node.
func (b *Builder) Own(x *Node, varies Varies) *Node {
	return b.add(Node{Op: Map, Func: scalar.Identity, Shape: x.Shape, Args: []*Node{x}, Varies: varies | Sample, Offset: b.count + 1})
}

// Draw returns standard normal numbers, or else ones that are uniform between 0 and 1. Element i
// depends on the batch's seed, the episode, site + i and, if varies is Time, the step.
func (b *Builder) Draw(normal bool, shape []int, site int, varies Varies) *Node {
	return b.add(Node{Op: Draw, Normal: normal, Shape: shape, Offset: site, Varies: varies | Sample})
}

// Pick returns the entry of an axis whose index is the step's number. The axis stays, with length 1.
func (b *Builder) Pick(x *Node, axis int) *Node {
	shape := slices.Clone(x.Shape)
	shape[axis] = 1
	return b.add(Node{Op: Pick, Shape: shape, Axis: axis, Args: []*Node{b.ForEachSample(x)}, Varies: Time})
}

// Carries returns the loss, whether the episode is alive, and then the states.
func (e *Episode) Carries() []*Carry {
	all := []*Carry{&e.Loss, &e.Alive}
	for i := range e.States {
		all = append(all, &e.States[i])
	}
	return all
}
