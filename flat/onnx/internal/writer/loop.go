package writer

import (
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/nograd-go/nograd/flat/onnx/internal/pb"
	"github.com/nograd-go/nograd/internal/engine/graph"
)

// liveness says which states of the scans the outputs need. Each map but reads is by State.
type liveness struct {
	nexts   map[*graph.Node]*graph.Node // the values after a step
	results map[*graph.Node]*graph.Node // a key for the tensor after the last step
	reads   map[*graph.Node]int
}

func newLiveness(roots []*graph.Node) liveness {
	l := liveness{nexts: map[*graph.Node]*graph.Node{}, results: map[*graph.Node]*graph.Node{}, reads: map[*graph.Node]int{}}
	for waiting := slices.Clone(roots); len(waiting) > 0; waiting = waiting[1:] {
		n := waiting[0]
		if l.reads[n]++; l.reads[n] > 1 {
			continue
		}
		switch n.Op {
		case graph.Result:
			for _, next := range n.Args[0].Args[1:] {
				l.nexts[next.Carried()], l.results[next.Carried()] = next.Args[0], next
			}
			waiting = append(waiting, n.Carried())
		case graph.State:
			waiting = append(waiting, n.Args[0], l.nexts[n])
		default:
			waiting = append(waiting, n.Operands()...)
		}
	}
	return l
}

// collected returns the row that each step writes into a state, if that is all that happens to it, and else nil.
// ONNX gathers such rows by itself, where a state would be copied whole at each step.
func (l liveness) collected(state, begin *graph.Node) *graph.Node {
	const byPlaceAndResult = 2
	place := l.nexts[state]
	if place.Op != graph.Place || place.Args[0] != state || l.reads[state] != byPlaceAndResult || l.reads[place] != 1 || len(state.Shape) == 0 {
		return nil
	}
	row, counter := place.Args[1], graph.Counter(begin.Depth, begin.Steps)
	if state.Shape[0] != begin.Steps || !slices.Equal(row.Shape[1:], state.Shape[1:]) || place.Start[0].String() != counter.String() {
		return nil
	}
	return row
}

// loop writes a scan, unless that has been done.
func (w *writer) loop(scan *graph.Node) {
	begin := scan.Args[0]
	if w.blocks[begin] != nil {
		return
	}
	var carried, collected []*graph.Node
	for _, next := range scan.Args[1:] {
		if state := next.Carried(); w.reads[state] > 0 && w.collected(state, begin) != nil {
			collected = append(collected, state)
		} else if w.reads[state] > 0 {
			carried = append(carried, state)
		}
	}
	loop := &pb.NodeProto{OpType: proto.String("Loop"), Input: []string{w.whole(begin.Steps), ""}}
	for _, state := range carried {
		loop.Input = append(loop.Input, w.forEachSample(w.full(state.Args[0])).name)
	}
	body := w.body(begin, carried, collected)
	loop.Attribute = []setting{{Name: proto.String("body"), Type: pb.AttributeProto_GRAPH.Enum(), G: body}}
	w.nodes = append(w.nodes, loop)
	for i, state := range slices.Concat(carried, collected) {
		name := w.newName("val")
		loop.Output = append(loop.Output, name)
		if i >= len(carried) { // The steps come before the batch.
			name = w.opWith("Transpose", []string{name}, integers("perm", append([]int{1, 0}, upTo(1 + len(state.Shape))[2:]...)...))
		}
		w.tensors[w.results[state]] = tensor{name: name, dims: state.Shape, batched: true}
	}
}

func (w *writer) body(begin *graph.Node, carried, collected []*graph.Node) *pb.GraphProto {
	defer func(outer *block) { w.block = outer }(w.block)
	w.block = &block{counter: w.newName("step")}
	w.blocks[begin] = w.block
	goesOn := w.newName("val")
	g := &pb.GraphProto{
		Name:   new(w.newName("body")),
		Input:  []*pb.ValueInfoProto{port(w.counter, pb.TensorProto_INT64, nil), port(goesOn, pb.TensorProto_BOOL, nil)},
		Output: []*pb.ValueInfoProto{port(w.op("Identity", goesOn), pb.TensorProto_BOOL, nil)},
	}
	for _, state := range carried {
		w.tensors[state] = tensor{name: w.newName("val"), dims: state.Shape, batched: true}
		g.Input = append(g.Input, batchPort(w.tensors[state].name, state.Shape))
	}
	give := func(t tensor) {
		g.Output = append(g.Output, batchPort(w.op("Identity", w.forEachSample(t).name), t.dims))
	}
	for _, state := range carried {
		give(w.full(w.nexts[state]))
	}
	for _, state := range collected {
		give(w.reshape(w.full(w.collected(state, begin)), state.Shape[1:]))
	}
	g.Node = needed(w.nodes, g.Output)
	return g
}

// index writes a whole number that follows from the counters of the loops around a node.
func (w *writer) index(n *graph.Node, x graph.Index) string {
	sum := w.whole(x.Offset)
	for _, t := range x.Terms {
		var term string
		if t.Dividend == nil {
			begin := n.Within
			for begin.Depth > t.Depth {
				begin = begin.Outer()
			}
			term = w.blocks[begin].counter
		} else {
			dividend, divisor := w.index(n, *t.Dividend), w.whole(t.Divisor)
			if term = w.op("Mod", dividend, divisor); !t.Remainder {
				term = w.op("Div", w.op("Sub", dividend, term), divisor)
			}
		}
		sum = w.op("Add", sum, w.op("Mul", term, w.whole(t.Factor)))
	}
	return sum
}

// positions returns an index plus each of some offsets, as a vector.
func (w *writer) positions(n *graph.Node, x graph.Index, offsets []int) string {
	return w.op("Add", w.list(offsets...), w.index(n, x))
}

func (w *writer) gather(t tensor, axis int, positions string, length int) tensor {
	dims := slices.Clone(t.dims)
	dims[axis] = length
	return t.with(w.opWith("Gather", []string{t.name, positions}, integer("axis", t.axis(axis))), dims)
}

func (w *writer) pick(n *graph.Node) tensor {
	t := w.tensor(n.Args[0])
	for axis, length := range n.Shape {
		if t.dims[axis] > length {
			t = w.gather(t, axis, w.positions(n, n.Start[axis], upTo(length)), length)
		}
	}
	return t
}

// place stretches the part over the whole array, and chooses between the two.
func (w *writer) place(n *graph.Node) tensor {
	x, part, inside := w.full(n.Args[0]), w.tensor(n.Args[1]), ""
	for axis, length := range n.Args[1].Shape {
		if length == n.Shape[axis] {
			continue
		}
		within := w.positions(n, n.Start[axis].Times(-1), upTo(n.Shape[axis]))
		nearest := w.op("Min", w.op("Max", within, w.whole(0)), w.whole(length-1))
		if part.dims[axis] > 1 {
			part = w.gather(part, axis, nearest, n.Shape[axis])
		}
		along := w.op("Reshape", w.op("Equal", within, nearest), w.list(append(n.Shape[axis:axis+1:axis+1], ones(len(n.Shape)-1-axis)...)...))
		if inside != "" {
			along = w.op("And", inside, along)
		}
		inside = along
	}
	if inside == "" {
		return part
	}
	return joint(w.op("Where", inside, part.name, x.name), part, x)
}
