// Package writer turns a model's graph into an ONNX graph. It knows the kinds of node, and no layer.
package writer

import (
	"encoding/binary"
	"fmt"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/nograd-go/nograd/flat/onnx/internal/pb"
	"github.com/nograd-go/nograd/internal/engine/graph"
)

// A tensor holds a node's values. It has all of the node's axes, but one along which
// the values repeat may have length 1, since ONNX's operators broadcast.
type tensor struct {
	name    string
	dims    []int
	batched bool   // it has one more axis before those, for the samples
	truth   string // names the same as booleans, if it comes from a comparison
}

// A block is the nodes of the main graph, or of a loop's body.
type block struct {
	nodes   []*pb.NodeProto
	counter string // of a loop
}

type writer struct {
	params       []float32
	paramNames   map[int]string // by offset
	initializers []*pb.TensorProto
	constants    map[string]string // the names of small ones, by their content
	taken        map[string]bool   // names of parameters
	names        int

	*block                         // that is being written
	blocks  map[*graph.Node]*block // by Begin; that of nil is the main graph
	tensors map[*graph.Node]tensor
	batch   string // a vector that holds the batch's size
	liveness
}

// tensor writes a node and all that it needs, each into the block of its own loop.
func (w *writer) tensor(n *graph.Node) tensor {
	t, known := w.tensors[n]
	if known {
		return t
	}
	defer func(before *block) { w.block = before }(w.block)
	w.block = w.blocks[n.Within]
	t = w.write(n)
	w.tensors[n] = t
	return t
}

func (w *writer) write(n *graph.Node) tensor {
	switch n.Op {
	case graph.Parameter:
		return w.parameter(n)
	case graph.Constant:
		return tensor{name: w.floats(n.Shape, n.Values...), dims: n.Shape}
	case graph.Map:
		return w.mapped(n)
	case graph.Reduce:
		return w.reduce(n)
	case graph.Contract:
		return w.contract(n)
	case graph.Diagonals:
		return w.diagonals(n)
	case graph.Lookup:
		return w.lookUp(n)
	case graph.View:
		return w.view(n)
	case graph.Reshape:
		return w.reshape(w.full(n.Args[0]), n.Shape)
	case graph.Concat:
		return w.concat(n)
	case graph.Result:
		w.loop(n.Args[0])
		return w.tensors[w.results[n.Carried()]]
	case graph.Pick:
		return w.pick(n)
	case graph.Place:
		return w.place(n)
	}
	panic(fmt.Sprintf("writer: layers have no node of the kind %v", n.Op))
}

// A setting is an attribute of a node.
type setting = *pb.AttributeProto

func integer(name string, value int) setting {
	return &pb.AttributeProto{Name: &name, Type: pb.AttributeProto_INT.Enum(), I: new(int64(value))}
}

func integers(name string, values ...int) setting {
	return &pb.AttributeProto{Name: &name, Type: pb.AttributeProto_INTS.Enum(), Ints: widen(values)}
}

func widen(values []int) []int64 {
	wide := make([]int64, len(values))
	for i, v := range values {
		wide[i] = int64(v)
	}
	return wide
}

func (w *writer) newName(prefix string) string {
	w.names++
	return fmt.Sprint(prefix, "_", w.names)
}

// op adds a node with one output, and returns the name of that.
func (w *writer) op(kind string, inputs ...string) string { return w.opWith(kind, inputs) }

func (w *writer) opWith(kind string, inputs []string, settings ...setting) string {
	name := w.newName("val")
	w.nodes = append(w.nodes, &pb.NodeProto{OpType: &kind, Input: inputs, Output: []string{name}, Attribute: settings})
	return name
}

// rename gives a tensor the name of a port.
func (w *writer) rename(from, to string) {
	w.nodes = append(w.nodes, &pb.NodeProto{OpType: proto.String("Identity"), Input: []string{from}, Output: []string{to}})
}

func (w *writer) cast(name string, to pb.TensorProto_DataType) string {
	return w.opWith("Cast", []string{name}, integer("to", int(to)))
}

func (w *writer) store(name string, kind pb.TensorProto_DataType, dims []int, data []byte) {
	w.initializers = append(w.initializers, &pb.TensorProto{Name: &name, DataType: new(int32(kind)), Dims: widen(dims), RawData: data})
}

func raw[T float32 | float64 | int64](values []T) []byte {
	data, _ := binary.Append(nil, binary.LittleEndian, values) // It takes each of those types.
	return data
}

// constant stores a small tensor only once.
func (w *writer) constant(kind pb.TensorProto_DataType, dims []int, data []byte) string {
	const small = 128
	key := fmt.Sprintf("%v %v %x", kind, dims, data[:min(small, len(data))])
	if w.constants[key] == "" || len(data) > small {
		w.constants[key] = w.newName("const")
		w.store(w.constants[key], kind, dims, data)
	}
	return w.constants[key]
}

func (w *writer) floats(dims []int, values ...float32) string {
	return w.constant(pb.TensorProto_FLOAT, dims, raw(values))
}

func (w *writer) wholes(dims []int, values ...int) string {
	return w.constant(pb.TensorProto_INT64, dims, raw(widen(values)))
}

func (w *writer) number(x float32) string   { return w.floats(nil, x) }
func (w *writer) whole(n int) string        { return w.wholes(nil, n) }
func (w *writer) list(values ...int) string { return w.wholes([]int{len(values)}, values...) }

func (w *writer) valuesOf(parameter *graph.Node) []float32 {
	return w.params[parameter.Offset:][:parameter.Size()]
}

// parameter stores a tensor under its own name, if it has not been stored in another shape.
func (w *writer) parameter(n *graph.Node) tensor {
	name := w.paramNames[n.Offset]
	if w.taken[name] {
		name = w.newName(name)
	}
	w.taken[name] = true
	w.store(name, pb.TensorProto_FLOAT, n.Shape, raw(w.valuesOf(n)))
	return tensor{name: name, dims: n.Shape}
}

// axis returns ONNX's number for one of a tensor's own axes.
func (t tensor) axis(own int) int {
	if t.batched {
		return own + 1
	}
	return own
}

// with returns a tensor that is batched as t is.
func (t tensor) with(name string, dims []int) tensor {
	return tensor{name: name, dims: dims, batched: t.batched}
}

// expand repeats a tensor's values to fill those dims.
func (w *writer) expand(t tensor, dims []int) tensor {
	if slices.Equal(t.dims, dims) {
		return t
	}
	return t.with(w.op("Expand", t.name, w.list(dims...)), dims)
}

// full returns a node's tensor in the node's shape.
func (w *writer) full(n *graph.Node) tensor { return w.expand(w.tensor(n), n.Shape) }

// forEachSample repeats a tensor that has no batch.
func (w *writer) forEachSample(t tensor) tensor {
	if t.batched {
		return t
	}
	shape := w.batch
	if len(t.dims) > 0 {
		shape = w.opWith("Concat", []string{w.batch, w.list(t.dims...)}, integer("axis", 0))
	}
	return tensor{name: w.op("Expand", t.name, shape), dims: t.dims, batched: true}
}

func (w *writer) reshape(t tensor, dims []int) tensor {
	if slices.Equal(t.dims, dims) {
		return t
	}
	shape := dims
	if t.batched {
		shape = append([]int{0}, dims...) // A zero keeps that length.
	}
	return t.with(w.op("Reshape", t.name, w.list(shape...)), dims)
}

// transpose takes the new order of a tensor's own axes.
func (w *writer) transpose(t tensor, order ...int) tensor {
	var dims, perm []int
	if t.batched {
		perm = []int{0}
	}
	for _, axis := range order {
		dims, perm = append(dims, t.dims[axis]), append(perm, t.axis(axis))
	}
	if slices.IsSorted(order) {
		return t
	}
	return t.with(w.opWith("Transpose", []string{t.name}, integers("perm", perm...)), dims)
}

// joint returns what the result of an operator that broadcasts is like.
func joint(name string, args ...tensor) tensor {
	t := tensor{name: name}
	for _, arg := range args {
		t.dims, _ = graph.Broadcast(t.dims, arg.dims)
		t.batched = t.batched || arg.batched
	}
	return t
}

func upTo(n int) []int {
	all := make([]int, n)
	for i := range all {
		all[i] = i
	}
	return all
}

func ones(n int) []int { return slices.Repeat([]int{1}, n) }
