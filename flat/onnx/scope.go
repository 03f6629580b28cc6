package onnx

import (
	"fmt"
	"slices"

	"github.com/nograd-go/nograd/flat/onnx/internal/pb"
)

// A scope holds the tensors of the graph, or those of one step of a loop. It also sees those of the scopes around it.
type scope struct {
	outer        *scope
	isStep       bool
	producers    map[string]*node
	initializers map[string]*pb.TensorProto
	items        map[string]*item // nil for one that has failed
}

func newScope(outer *scope) *scope {
	return &scope{outer: outer, producers: map[string]*node{}, initializers: map[string]*pb.TensorProto{}, items: map[string]*item{}}
}

// include makes tensors and the nodes that compute others known.
func (s *scope) include(initializers []*pb.TensorProto, nodes []*pb.NodeProto) {
	for _, t := range initializers {
		s.initializers[t.GetName()] = t
	}
	for _, message := range nodes {
		n := newNode(message)
		for _, name := range n.Output {
			if name != "" && s.producers[name] != nil {
				fail("makes %.60q twice", name)
			} else if name != "" {
				s.producers[name] = n
			}
		}
	}
}

// within calls f with another scope as the present one.
func (c *converter) within(s *scope, f func()) {
	defer func(before *scope) { c.scope = before }(c.scope)
	c.scope = s
	f()
}

// item returns nil for a tensor that cannot be had, whose cause has been noted.
func (c *converter) item(name string) *item {
	x, known := c.items[name]
	switch t, n := c.initializers[name], c.producers[name]; {
	case known:
		return x
	case t != nil:
		c.attempt(func() string { return fmt.Sprintf("tensor %.60q", name) }, func() { x = c.stored(t) })
	case n == nil && c.outer != nil:
		c.within(c.outer, func() { x = c.item(name) })
		if c.isStep && x != nil && x.isWeight() {
			x = c.parameter(x)
		}
	case n == nil:
		fail("reads %.60q, which nothing makes", name)
	case n.open:
		fail("depends on its own output")
	default:
		c.attempt(n.String, func() { x = c.output(n, slices.Index(n.Output, name)) })
	}
	c.items[name] = x
	return x
}

// outputs returns those of a graph that has been included, or nil if one cannot be had.
func (c *converter) outputs(ports []*pb.ValueInfoProto) []*item {
	results := make([]*item, len(ports))
	for i, port := range ports {
		results[i] = c.item(port.GetName())
	}
	if slices.Contains(results, nil) {
		return nil
	}
	return results
}

func (c *converter) stored(t *pb.TensorProto) *item {
	x, name := c.decode(t), t.GetName()
	x.origin = origin{stored: c.roles[name] != "BUFFER", invented: c.roles != nil && c.roles[name] == "", name: name, shape: append([]int{}, x.dims...)}
	if c.whole[name] && !x.integer {
		return c.parameter(x)
	}
	return x
}
