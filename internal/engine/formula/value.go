package formula

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/nograd-go/nograd/internal/engine/graph"
	"github.com/nograd-go/nograd/internal/spelling"
)

// A value is an array, a tuple or a function.
type value struct {
	node     *graph.Node
	items    []value
	function *function

	whole  *graph.Index // of a single number that is known to be that whole one
	counts bool         // it is the counter of a loop, or an episode's t
}

// array returns the value's node, and refuses any other kind of value.
func (x value) array(v *evaluator, at span) *graph.Node {
	switch {
	case x.function != nil:
		v.fail(v.lineAround(at), "%s is a function; write %s", x.function.name, x.function.usage())
	case x.node == nil:
		v.fail(at, "a tuple is no array; unpack it, as in a, b = ..., or write [ ] around the values")
	}
	return x.node
}

// size returns the number of values within the value, itself included.
func (x value) size() int {
	size := 1
	for _, item := range x.items {
		size += item.size()
	}
	return size
}

// arrays returns the nodes in the value, in order.
func (x value) arrays() (nodes []*graph.Node) {
	if x.node != nil {
		return []*graph.Node{x.node}
	}
	for _, item := range x.items {
		nodes = append(nodes, item.arrays()...)
	}
	return nodes
}

// with returns the value with another node in place of each, in order.
func (x value) with(replace func(*graph.Node) *graph.Node) value {
	if x.node != nil {
		return value{node: replace(x.node)}
	}
	x.items = slices.Clone(x.items)
	for i, item := range x.items {
		x.items[i] = item.with(replace)
	}
	return x
}

// resembles reports whether two values differ in their numbers alone.
func (x value) resembles(y value) bool {
	if x.node != nil && y.node != nil {
		return slices.Equal(x.node.Shape, y.node.Shape)
	}
	return x.node == y.node && (x.function == nil) == (y.function == nil) && slices.EqualFunc(x.items, y.items, value.resembles)
}

// A frame holds the names of a whole formula, or of one call of a function.
type frame struct {
	source
	lines []*statement
	names map[string]value
	outer *frame // where the function was defined
}

// lastLine is the name under which a frame keeps the value of the last line that it has run.
const lastLine = ""

var constants = map[string]float32{"pi": math.Pi, "inf": float32(math.Inf(1)), "nan": float32(math.NaN())}

// find looks a name up in the frames, then in the scope, and then among the constants and functions that every formula has.
func (v *evaluator) find(name string) (x value, ok bool) {
	f := v.frame
	for ; ; f = f.outer {
		if x, ok := f.names[name]; ok {
			return x, true
		}
		if f.outer == nil {
			break
		}
	}
	if f == v.top {
		x.node = v.Scope.Value(name)
	}
	if x.node != nil && name == "t" && v.Steps > 0 {
		x.whole, x.counts = new(graph.Counter(0, v.Steps)), true
	}
	if number, ok := constants[name]; ok && x.node == nil {
		x.node = v.Number(number)
	}
	if x.node == nil {
		x.function = v.builtIn(name)
	}
	return x, x.node != nil || x.function != nil
}

func (v *evaluator) variable(e *expr) value {
	x, ok := v.find(e.text)
	if ok && x.function == nil {
		return x
	}
	var known []string
	for f := v.frame; f != nil; f = f.outer {
		if _, assigned := f.names[e.text]; assigned {
			return x
		}
		assigns(f.lines, func(name string, _ *statement) {
			if name == e.text {
				v.fail(v.lineAround(e.span), "%s is used before it is assigned", v.text(e.span))
			}
		})
		known = append(known, slices.DeleteFunc(slices.Sorted(maps.Keys(f.names)), func(name string) bool { return name == lastLine })...)
	}
	if !ok {
		v.fail(v.lineAround(e.span), "unknown name %q%s", v.text(e.span), advice(e.text, slices.Concat(known, v.Scope.Names(), []string{"pi"})))
	}
	return x
}

// advice suggests one of the names for a word that is none of them.
func advice(word string, names []string) string {
	const maxListed = 40
	// Any name of one letter is one slip from any other, so that says nothing.
	if name, ok := spelling.Nearest(word, names); ok && (len(word) > 1 || strings.EqualFold(word, name)) {
		return fmt.Sprintf("; did you mean %q?", name)
	}
	if len(names) > maxListed {
		return ""
	}
	return "; expected one of " + strings.Join(names, ", ")
}
