package onnx

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/nograd-go/nograd/flat/onnx/internal/pb"
)

// A node is an operator in its place. It notes which attributes have been read, so that none is ignored.
type node struct {
	*pb.NodeProto
	op         string
	attributes map[string]*pb.AttributeProto
	unread     map[string]bool
	in         []*item // nil for an input that is absent

	open, done bool    // it is being converted; it is or has been
	results    []*item // nil if it has failed
}

// harmless are the attributes that change nothing in inference.
var harmless = []string{"broadcast", "consumed_inputs", "momentum", "ratio", "saturate", "seed", "stash_type", "storage_order"}

func standard(domain string) bool { return domain == "" || domain == "ai.onnx" }

func newNode(message *pb.NodeProto) *node {
	n := &node{NodeProto: message, op: message.GetOpType(), attributes: map[string]*pb.AttributeProto{}, unread: map[string]bool{}}
	if domain := message.GetDomain(); !standard(domain) && domain != "ai.onnx.ml" {
		n.op = domain + "." + n.op
	}
	for _, a := range message.Attribute {
		if n.attributes[a.GetName()] = a; !slices.Contains(harmless, a.GetName()) {
			n.unread[a.GetName()] = true
		}
	}
	return n
}

func (n *node) String() string { return fmt.Sprintf("%s %.60q", clip(n.op), n.GetName()) }

// attribute returns nil for one that is absent, whose getters give zeros.
func (n *node) attribute(name string) *pb.AttributeProto {
	delete(n.unread, name)
	return n.attributes[name]
}

func (n *node) integer(name string, otherwise int) int {
	if a := n.attribute(name); a != nil {
		return whole(float64(a.GetI()))
	}
	return otherwise
}

func (n *node) number(name string, otherwise float32) float64 {
	if a := n.attribute(name); a != nil {
		return float64(a.GetF())
	}
	return float64(otherwise)
}

func (n *node) text(name, otherwise string) string {
	if text := n.attribute(name).GetS(); len(text) > 0 {
		return string(text)
	}
	return otherwise
}

func (n *node) integers(name string) (list []int) {
	for _, v := range n.attribute(name).GetInts() {
		list = append(list, whole(float64(v)))
	}
	return list
}

// list returns integers that are an attribute in older opsets, and the i'th input in newer ones.
func (n *node) list(attribute string, i int) (list []int) {
	if n.input(i) == nil {
		return n.integers(attribute)
	}
	for _, v := range n.constant(i).data {
		list = append(list, whole(v))
	}
	return list
}

// require refuses an attribute with any other value than its default.
func (n *node) require(name string, want int) {
	if got := n.integer(name, want); got != want {
		lack("with %s=%d", name, got)
	}
}

func (n *node) checkAllRead() {
	if len(n.unread) > 0 {
		lack("with %s", clip(slices.Min(slices.Collect(maps.Keys(n.unread)))))
	}
}

func (n *node) input(i int) *item {
	if i < len(n.in) {
		return n.in[i]
	}
	return nil
}

// constant returns an input that must be one, or nil if it is absent. Of a parameter it takes the stored values.
func (n *node) constant(i int) *item {
	x := n.input(i)
	switch {
	case x == nil || x.value == nil:
		return x
	case x.initial == nil:
		lack("whose input %d depends on the model's input", i)
	}
	return x.initial
}

// single returns an input that must be one constant number.
func (n *node) single(i int) float64 {
	x := n.constant(i)
	if len(x.data) != 1 {
		fail("has the shape %v as its input %d; expected one number", x.dims, i)
	}
	return x.data[0]
}

// ranked returns an input that is present, after checking its number of axes.
func (n *node) ranked(i, least, most int) *item {
	x := n.in[i]
	if len(x.dims) < least {
		fail("has the shape %v as its input %d; expected at least %d axes", x.dims, i, least)
	} else if len(x.dims) > most {
		fail("has the shape %v as its input %d; expected at most %d axes", x.dims, i, most)
	}
	return x
}

// entry returns one of a list that may be too short.
func entry(list []int, i, otherwise int) int {
	if i < len(list) {
		return list[i]
	}
	return otherwise
}

func (n *node) inputName(i int) string {
	if i < len(n.Input) {
		return n.Input[i]
	}
	return ""
}

// An operator ends its conversion with one of these panics: a lacking for what nograd
// cannot express, and a malformed for what no runtime would take.
type (
	lacking   string
	malformed struct{ error }
)

func lack(format string, args ...any) { panic(lacking(fmt.Sprintf(format, args...))) }
func fail(format string, args ...any) { panic(malformed{fmt.Errorf(format, args...)}) }

// clip makes a file's text fit a one-line message.
func clip(text string) string { return strings.Trim(fmt.Sprintf("%.60q", text), `"`) }

// whole turns the huge numbers that stand for the end of an axis into ones that any int holds.
func whole(x float64) int {
	if math.IsNaN(x) {
		return 0
	}
	return int(min(maxValues+1, max(-maxValues-1, x)))
}

// axisOf resolves an index that may count from the end.
func axisOf(i, n int) int {
	if i < -n || i >= n {
		fail("has the axis or index %d; expected %d to %d", i, -n, n-1)
	}
	return (i + n) % n
}
