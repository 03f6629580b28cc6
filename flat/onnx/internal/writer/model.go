package writer

import (
	"math"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/nograd-go/nograd/flat/onnx/internal/pb"
	"github.com/nograd-go/nograd/internal/engine/graph"
	"github.com/nograd-go/nograd/internal/files/floats"
)

const opset, irVersion = 18, 8

// The names of the ports.
const (
	Input, Output    = "input", "output"
	State, NextState = "state", "next_state"
)

// A Model is layers with their vector, and what comes before them.
type Model struct {
	Graph  graph.Graph
	Sample []int // the shape of the layers' input
	Params []float32
	Names  map[int]string // of the tensors, by offset

	ChannelsLast []int     // the shape in which samples come, if not nil
	Mean, Std    []float64 // for each value of Sample, or nil
	NeedsState   bool      // or else the state is zeros by default
}

// TakesDoubles reports whether the input is float64, since float32 would blur the differences between some input's values.
func (m Model) TakesDoubles() bool {
	const tolerance = 1e-3 // of a deviation
	for i, mean := range m.Mean {
		if math.Abs(mean)*0x1p-24 > tolerance*m.Std[i] {
			return true
		}
	}
	return false
}

// Proto returns the model as ONNX has it.
func (m Model) Proto() *pb.ModelProto {
	w := &writer{
		params: m.Params, paramNames: m.Names, block: new(block),
		constants: map[string]string{}, taken: map[string]bool{}, tensors: map[*graph.Node]tensor{},
	}
	w.blocks = map[*graph.Node]*block{nil: w.block}
	w.batch = w.opWith("Shape", []string{Input}, integer("end", 1))
	roots := []*graph.Node{m.Graph.Output}
	for _, memory := range m.Graph.Memories {
		roots = append(roots, memory.Next)
	}
	w.liveness = newLiveness(roots)

	g := &pb.GraphProto{Name: proto.String("nograd"), Output: []*pb.ValueInfoProto{batchPort(Output, m.Graph.Output.Shape)}}
	sample := w.enter(g, m)
	for n := range w.reads {
		if n.Op == graph.Input {
			w.tensors[n] = sample
		}
	}
	if m.Graph.Memories != nil {
		w.remember(g, m)
	}
	w.rename(w.forEachSample(w.full(m.Graph.Output)).name, Output)
	g.Node = needed(w.nodes, g.Output)
	read := pb.Ancestry(g, pb.Names(g.Output)...)
	g.Initializer = slices.DeleteFunc(w.initializers, func(t *pb.TensorProto) bool { return !read[t.GetName()] && t.GetName() != State })
	return &pb.ModelProto{
		IrVersion: proto.Int64(irVersion), ProducerName: proto.String("nograd"), Graph: g,
		OpsetImport: []*pb.OperatorSetIdProto{{Domain: proto.String(""), Version: proto.Int64(opset)}},
	}
}

// enter declares the input, and returns it as the layers take it.
func (w *writer) enter(g *pb.GraphProto, m Model) tensor {
	x, kind := tensor{name: Input, dims: m.Sample, batched: true}, pb.TensorProto_FLOAT
	if m.TakesDoubles() {
		kind = pb.TensorProto_DOUBLE
	}
	if m.ChannelsLast != nil {
		x.dims = m.ChannelsLast
	}
	g.Input = append(g.Input, port(Input, kind, append([]int{0}, x.dims...)))
	if last := len(x.dims) - 1; m.ChannelsLast != nil {
		x = w.reshape(w.transpose(x, append([]int{last}, upTo(last)...)...), m.Sample)
	}
	if m.Mean == nil {
		return x
	}
	constant := func(values []float64) string {
		name := w.constant(pb.TensorProto_DOUBLE, m.Sample, raw(values))
		if kind == pb.TensorProto_FLOAT {
			name = w.floats(m.Sample, floats.Convert[float32](values)...)
		}
		return name
	}
	x.name = w.op("Div", w.op("Sub", x.name, constant(m.Mean)), constant(m.Std))
	if kind == pb.TensorProto_DOUBLE {
		x.name = w.cast(x.name, pb.TensorProto_FLOAT)
	}
	return x
}

// remember declares one state for all memories, and writes its next value.
func (w *writer) remember(g *pb.GraphProto, m Model) {
	size := []int{m.Graph.StateSize()}
	g.Input, g.Output = append(g.Input, batchPort(State, size)), append(g.Output, batchPort(NextState, size))
	state, start := State, 0
	if !m.NeedsState {
		w.store(State, pb.TensorProto_FLOAT, []int{1, size[0]}, make([]byte, 4*size[0]))
		state = w.forEachSample(tensor{name: State, dims: size}).name
	}
	for _, memory := range m.Graph.Memories {
		end := start + memory.Now.Size()
		part := tensor{name: w.op("Slice", state, w.list(start), w.list(end), w.list(1)), dims: []int{end - start}, batched: true}
		w.tensors[memory.Now], start = w.reshape(part, memory.Now.Shape), end
	}
	var parts []tensor
	for _, memory := range m.Graph.Memories {
		parts = append(parts, w.reshape(w.full(memory.Next), []int{memory.Next.Size()}))
	}
	w.rename(w.forEachSample(w.join(0, size, parts)).name, NextState)
}

// port takes 0 for the batch's length.
func port(name string, kind pb.TensorProto_DataType, dims []int) *pb.ValueInfoProto {
	shape := new(pb.TensorShapeProto)
	for _, n := range dims {
		dim := &pb.TensorShapeProto_Dimension{Value: &pb.TensorShapeProto_Dimension_DimValue{DimValue: int64(n)}}
		if n == 0 {
			dim.Value = &pb.TensorShapeProto_Dimension_DimParam{DimParam: "batch"}
		}
		shape.Dim = append(shape.Dim, dim)
	}
	t := &pb.TypeProto_Tensor{ElemType: new(int32(kind)), Shape: shape}
	return &pb.ValueInfoProto{Name: &name, Type: &pb.TypeProto{Value: &pb.TypeProto_TensorType{TensorType: t}}}
}

func batchPort(name string, dims []int) *pb.ValueInfoProto {
	return port(name, pb.TensorProto_FLOAT, append([]int{0}, dims...))
}

// needed leaves out the nodes that some outputs do not depend on.
func needed(nodes []*pb.NodeProto, outputs []*pb.ValueInfoProto) []*pb.NodeProto {
	read := pb.Ancestry(&pb.GraphProto{Node: nodes}, pb.Names(outputs)...)
	return slices.DeleteFunc(nodes, func(n *pb.NodeProto) bool {
		return !slices.ContainsFunc(n.Output, func(name string) bool { return read[name] })
	})
}
