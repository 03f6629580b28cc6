package rewrite

import (
	"errors"
	"fmt"
	"slices"

	"github.com/nograd-go/nograd/internal/engine/graph"
	"github.com/nograd-go/nograd/internal/engine/scalar"
)

// maxSites bounds the work of an estimate, which takes a pass for each site at least.
const maxSites = 1024

// Reasons for which a model's units cannot be perturbed.
var (
	errEpisodes = errors.New("a simulator's steps have no loss of their own")
	errAverages = errors.New("a loss with average has none for each sample")
	errNoSites  = errors.New("the loss of a sample depends on no free parameter")
)

// A Perturbation is the graphs of node perturbation. The trunk takes a sample through the whole model, and keeps
// what the sites need. A pass then moves one unit of one site, and runs only what follows it.
type Perturbation struct {
	// The trunk is given its first ports, which are the steps of the sites with shortcuts, and computes the others.
	Trunk graph.Graph
	Given int

	Loss  *graph.Node // the trunk's port for the sum of the sample's terms
	Sites []*Site
}

// A Pass is the graph of what follows a site. Its last port is the change of the sample's loss, or zero if that is
// not finite. It is given the others.
type Pass struct {
	Graph   graph.Graph
	Sources []*graph.Node // for each port that is given, the trunk's port that has its values
}

// Perturb returns the graphs that find how the loss changes with each parameter that is not frozen.
func Perturb(g graph.Graph, frozen Mask) (*Perturbation, error) {
	switch {
	case g.Episode != nil:
		return nil, errEpisodes
	case g.Loss.Varies&graph.Batch != 0:
		return nil, errAverages
	}
	b := &trunkBuilder{Builder: graph.After(g.Loss), params: g.Params, zero: map[string]*graph.Node{}}
	terms := g.Loss.Args[0]
	b.loss = b.Own(terms)
	if len(terms.Shape) > 0 {
		b.loss = b.Own(b.Reduce(graph.WideSum, len(terms.Shape), terms))
	}
	sites := findSites(b.loss, frozen)
	switch {
	case len(sites) == 0:
		return nil, errNoSites
	case len(sites) > maxSites:
		return nil, fmt.Errorf("the model has %d linear layers, and the limit is %d", len(sites), maxSites)
	}
	b.keep(b.loss)
	for _, group := range groupSites(sites) {
		b.sharePass(group)
	}
	for _, s := range sites {
		b.keepForLayer(s)
		if s.Pass == nil {
			b.ownPass(s)
		}
	}
	trunk := graph.Graph{Params: g.Params, Ports: slices.Concat(b.steps, b.kept)}
	return &Perturbation{Trunk: trunk, Given: len(b.steps), Loss: b.loss, Sites: sites}, nil
}

// A trunkBuilder collects the trunk's ports while it builds the passes.
type trunkBuilder struct {
	*graph.Builder
	params      int
	loss        *graph.Node
	steps, kept []*graph.Node
	zero        map[string]*graph.Node // by shape
}

// keep makes a node a port of the trunk.
func (b *trunkBuilder) keep(n *graph.Node) {
	if !slices.Contains(b.kept, n) {
		b.kept = append(b.kept, n)
	}
}

// keepForLayer has the trunk keep what turns the results of a layer's passes into slopes.
func (b *trunkBuilder) keepForLayer(s *Site) {
	if s.Layer == nil {
		return
	}
	b.keep(s.Layer)
	if s.Weight != nil {
		b.keep(s.Layer.Args[0])
	}
	if c := s.Shortcut; c != nil {
		c.build(b.Builder, s.Layer)
		b.steps = append(b.steps, c.Step)
		b.keep(c.Change)
		for _, share := range c.Shares {
			b.keep(share)
		}
	}
}

func (b *trunkBuilder) ownPass(s *Site) {
	start := s.Layer
	if s.Shortcut != nil {
		start = s.Shortcut.Next
	}
	loss := b.loss
	moves := func(n *graph.Node) bool {
		return n.Op == graph.Parameter && s.tensors[n.Offset] || slices.Contains(n.Args, start)
	}
	if s.band != nil {
		tensors := s.band.tensors(b.Builder)
		loss = b.Substitute(loss, map[*graph.Node]*graph.Node{s.band.next: s.band.nextSums(b.Builder)})
		moves = func(n *graph.Node) bool { return slices.Contains(tensors, n) }
	}
	c := newCut(moves, loss)

	p := &Pass{Graph: graph.Graph{Params: b.params}}
	s.Pass, s.Moved = p, slices.Index(c.kept, start)
	with := map[*graph.Node]*graph.Node{}
	for _, n := range c.kept {
		with[n] = b.give(p, n.Shape, n)
	}
	if s.Shortcut != nil {
		s.Moved = len(p.Sources)
		change := b.give(p, nil, s.Shortcut.Change)
		column := b.Parameter(start.Shape, b.params)
		p.Graph.Params += column.Size()
		with[start] = b.Map(scalar.MulAdd, change, column, with[start])
	}
	b.finish(p, nil, b.Substitute(loss, with))
}

// give returns a new port of a pass, whose values come from the trunk.
func (b *trunkBuilder) give(p *Pass, shape []int, source *graph.Node) *graph.Node {
	b.keep(source)
	port := b.Given(shape)
	p.Graph.Ports = append(p.Graph.Ports, port)
	p.Sources = append(p.Sources, source)
	return port
}

// finish gives a pass its last port, from the loss after the move. The factor may be nil.
func (b *trunkBuilder) finish(p *Pass, factor, after *graph.Node) {
	change := b.Sub(after, b.give(p, nil, b.loss))
	if factor != nil {
		change = b.Mul(change, factor)
	}
	p.Graph.Ports = append(p.Graph.Ports, orZero(b.Builder, change))
}

// orZero returns x where it is finite, and else zero.
func orZero(b *graph.Builder, x *graph.Node) *graph.Node {
	finite := b.Map(scalar.Equal, b.Sub(x, x), b.Number(0))
	return b.Map(scalar.Where, finite, x, b.Number(0))
}
