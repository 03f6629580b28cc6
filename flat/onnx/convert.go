package onnx

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"runtime"
	"slices"
	"strings"

	"github.com/nograd-go/nograd/flat"
	"github.com/nograd-go/nograd/flat/onnx/internal/pb"
)

const (
	oldestOpset = 6
	maxNodes    = 1 << 17 // ample for the most layers that a model may have
	someBatch   = 3       // stands for a batch of any size

	// Folding may compute so many values, and so many more for each that the file holds.
	leastFolds, foldsPerValue = 1 << 24, 8
)

var negativeInfinity = math.Inf(-1)

// converter works back from the output, so the nodes may come in any order, and those that it does not need are never looked at.
type converter struct {
	read         external
	opset, batch int
	allNamed     bool
	producers    map[string]*node
	initializers map[string]*pb.TensorProto

	items     map[string]*item // nil for one that has failed
	results   map[*node][]*item
	open      map[*node]bool // is being converted
	values    int            // made so far
	allowance int            // of values to fold

	module      string            // of the node that is being converted
	roles       map[string]string // PARAMETER or BUFFER, by name, if the exporter says
	fixed       []string          // named tensors that are no parameters
	logits      map[*value]softmaxOf
	stacked     map[string]int  // recurrent layers so far, by module
	folded      map[string]bool // see checkFoldedBias
	foldedNorms bool

	lacks   []string
	failure error
}

func newConverter(opset, batch int, read external, allNamed bool) *converter {
	return &converter{
		read: read, allNamed: allNamed, opset: opset, batch: batch, allowance: leastFolds,
		producers: map[string]*node{}, initializers: map[string]*pb.TensorProto{}, items: map[string]*item{}, results: map[*node][]*item{},
		open: map[*node]bool{}, logits: map[*value]softmaxOf{}, stacked: map[string]int{}, folded: map[string]bool{},
	}
}

// run returns the value of the graph's output, for an input whose samples have that shape.
func (c *converter) run(g *pb.GraphProto, input *pb.ValueInfoProto, shape flat.Shape, output string) (*value, error) {
	x := &item{dims: append([]int{c.batch}, shape...), value: c.newValue(value{shape: shape})}
	if _, isFloat := floatTypes[int(input.GetType().GetTensorType().GetElemType())]; !isFloat {
		x.integer = true
	}
	if c.items[input.GetName()] = x; c.batch > 1 {
		x.place = place{0, 1}
	}
	c.roles = rolesOf(g)
	var y *item
	c.attempt(func() string { return "its graph" }, func() { c.include(g); y = c.item(output) })
	switch slices.Sort(c.lacks); {
	case len(c.lacks) > 0:
		return nil, fmt.Errorf("uses what nograd lacks: %s", strings.Join(slices.Compact(c.lacks), "; "))
	case c.failure != nil:
		return nil, c.failure
	case y.value == nil:
		return nil, errors.New("its output does not depend on its input")
	}
	return y.value, nil
}

// include makes the tensors of a graph known.
func (c *converter) include(g *pb.GraphProto) {
	for _, t := range g.GetInitializer() {
		c.initializers[t.GetName()] = t
	}
	for _, message := range g.GetNode() {
		n := newNode(message)
		for _, name := range n.Output {
			if name != "" && c.producers[name] != nil {
				fail("makes %.60q twice", name)
			}
			c.producers[name] = n
		}
	}
}

// attempt notes why f ends early, if it does. Operators index a file's lists without checking their lengths, so an index out of range is the file's fault.
func (c *converter) attempt(who func() string, f func()) {
	defer func() {
		switch cause := recover().(type) {
		case nil:
		case lacking:
			op, _, _ := strings.Cut(who(), " ")
			c.lacks = append(c.lacks, strings.TrimSpace(op+" "+string(cause)))
		case malformed:
			c.failure = cmp.Or(c.failure, fmt.Errorf("%s: %w", who(), cause.error))
		case runtime.Error:
			c.failure = cmp.Or(c.failure, fmt.Errorf("%s: its inputs or attributes are not as ONNX defines them (%w)", who(), cause))
		default:
			panic(cause)
		}
	}()
	f()
}

// item returns nil for a tensor that cannot be had, whose cause has been noted.
func (c *converter) item(name string) *item {
	x, known := c.items[name]
	switch t, n := c.initializers[name], c.producers[name]; {
	case known:
		return x
	case t != nil:
		c.attempt(func() string { return fmt.Sprintf("tensor %.60q", name) }, func() {
			x = c.decode(t)
			x.origin = origin{stored: c.roles[name] != "BUFFER", invented: c.roles != nil && c.roles[name] == "", name: name, shape: append([]int{}, x.dims...)}
		})
	case n == nil:
		fail("reads %.60q, which nothing makes", name)
	case c.open[n]:
		fail("depends on its own output")
	default:
		c.attempt(n.String, func() { x = c.output(n, slices.Index(n.Output, name)) })
	}
	c.items[name] = x
	return x
}

func (c *converter) output(n *node, i int) *item {
	if _, done := c.results[n]; !done {
		c.results[n], c.open[n] = nil, true
		defer delete(c.open, n)
		c.results[n] = c.convert(n)
	}
	results := c.results[n]
	if results == nil {
		return nil
	} else if i >= len(results) || results[i] == nil {
		lack("with its output %d in use", i)
	}
	return results[i]
}

// convert returns nil if an input cannot be had. It looks at all of them first, so that all that is lacking is listed.
func (c *converter) convert(n *node) []*item {
	complete := true
	for _, name := range n.Input {
		if n.in = append(n.in, nil); name != "" {
			n.in[len(n.in)-1] = c.item(name)
			complete = complete && n.in[len(n.in)-1] != nil
		}
	}
	operator := operatorOf(n.op)
	if operator == nil {
		lack("")
	}
	if !complete {
		return nil
	}
	c.module = n.module()
	if layer := c.recognize(n); layer != nil {
		return []*item{layer}
	}
	results := operator(c, n)
	n.checkAllRead()
	return results
}

func (c *converter) spend(values int) {
	if c.allowance -= values; c.allowance < 0 {
		fail("computes constants that are many times the size of the file")
	}
}
