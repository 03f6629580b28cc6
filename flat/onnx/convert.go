package onnx

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/nograd-go/nograd/flat/onnx/internal/pb"
)

const (
	oldestOpset = 6
	maxNodes    = 1 << 17 // ample for the most layers that a model may have

	// Folding may compute so many values, and so many more for each that the file holds.
	leastFolds, foldsPerValue = 1 << 24, 8
)

var negativeInfinity = math.Inf(-1)

// converter works back from the output, so the nodes may come in any order, and those that it does not need are never looked at.
type converter struct {
	*scope
	read         external
	opset, batch int
	allNamed     bool
	whole        map[string]bool // the stored tensors that stay one parameter each
	wanted       map[string]bool // the tensors that the outputs may need

	values     int     // made so far
	allowance  int     // of values to fold
	unrolled   int     // nodes of loops so far
	repeats    float64 // the steps of the loops that are being converted, multiplied, or 0
	parameters map[*item]*item
	memories   []*value
	guessed    bool // see spread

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

func (s *source) newConverter(batch int) *converter {
	c := &converter{
		scope: newScope(nil), read: s.read, allNamed: s.AllNamed, opset: s.opset, batch: batch, allowance: leastFolds, roles: rolesOf(s.graph),
		whole: map[string]bool{}, wanted: pb.Ancestry(s.graph, pb.Names(s.graph.Output)...), parameters: map[*item]*item{},
		logits: map[*value]softmaxOf{}, stacked: map[string]int{}, folded: map[string]bool{},
	}
	c.foldedNorms = lacksNorms(s.graph, c.roles)
	for _, name := range s.Whole {
		c.whole[name] = true
	}
	return c
}

// run returns the model's input and output.
func (c *converter) run(g *pb.GraphProto, p ports) (input, output *value, err error) {
	c.attempt(func() string { return "its graph" }, func() {
		c.include(g.Initializer, g.Node)
		input = c.enter(p)
		output = c.leave(p)
	})
	switch slices.Sort(c.lacks); {
	case len(c.lacks) > 0:
		err = fmt.Errorf("uses what nograd lacks: %s", strings.Join(slices.Compact(c.lacks), "; "))
	case c.failure != nil:
		err = c.failure
	case output.shared:
		err = errors.New("its output does not depend on its input")
	}
	return input, output, err
}

// attempt notes why f ends early, if it does. Any other panic is a bug here, and goes on.
func (c *converter) attempt(who func() string, f func()) {
	defer func() {
		switch cause := recover().(type) {
		case nil:
		case lacking:
			op, _, _ := strings.Cut(who(), " ")
			c.lacks = append(c.lacks, strings.TrimSpace(op+" "+string(cause)))
		case malformed:
			c.failure = cmp.Or(c.failure, fmt.Errorf("%s: %w", who(), cause.error))
		default:
			panic(cause)
		}
	}()
	f()
}

func (c *converter) output(n *node, i int) *item {
	if !n.done {
		n.done, n.open = true, true
		defer func() { n.open = false }()
		n.results = c.convert(n)
	}
	results := n.results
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
	n.checkInputs()
	checkExact(n)
	var results []*item
	if layer := c.recognize(n); layer != nil {
		results = []*item{layer}
	} else if results = operator(c, n); results != nil {
		n.checkAllRead()
	}
	for i, x := range results {
		if x != nil {
			results[i] = c.typed(n, x)
		}
	}
	return results
}

func (c *converter) spend(values int) {
	if c.allowance -= values; c.allowance < 0 {
		fail("computes constants that are many times the size of the file")
	}
}
