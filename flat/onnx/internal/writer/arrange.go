package writer

import (
	"math"
	"slices"

	"github.com/nograd-go/nograd/flat/onnx/internal/pb"
	"github.com/nograd-go/nograd/internal/engine/graph"
)

// view selects along each axis of the argument, and then puts the axes in order.
func (w *writer) view(n *graph.Node) tensor {
	t, dims := w.tensor(n.Args[0]), ones(len(n.Shape))
	var order []int // the view's axes that are longer than 1, as the selection has them
	for axis := len(t.dims) - 1; axis >= 0; axis-- {
		if t.dims[axis] == 1 {
			continue
		}
		var moving []int
		for i, s := range n.Strides {
			if s.Axis == axis && s.Step != 0 && n.Shape[i] > 1 {
				moving, dims[i] = append(moving, i), n.Shape[i]
			}
		}
		t, order = w.selectAlong(t, n, axis, moving), append(moving, order...)
	}
	if !slices.IsSorted(order) {
		lengths := make([]int, len(order))
		for i, axis := range order {
			lengths[i] = dims[axis]
		}
		perm := upTo(len(order))
		slices.SortFunc(perm, func(a, b int) int { return order[a] - order[b] })
		t = w.transpose(w.reshape(t, lengths), perm...)
	}
	return w.reshape(t, dims)
}

// selectAlong takes the entries of an axis that some axes of a view move along. Those stay merged.
func (w *writer) selectAlong(t tensor, view *graph.Node, axis int, moving []int) tensor {
	indices := []int{view.Origin[axis]}
	for _, i := range moving {
		var more []int
		for _, start := range indices {
			for k := range view.Shape[i] {
				more = append(more, start+k*view.Strides[i].Step)
			}
		}
		indices = more
	}
	dims, step := slices.Clone(t.dims), 1
	dims[axis] = len(indices)
	switch {
	case slices.Equal(indices, upTo(t.dims[axis])):
		return t
	case len(moving) > 1:
		return t.with(w.opWith("Gather", []string{t.name, w.list(indices...)}, integer("axis", t.axis(axis))), dims)
	case len(moving) == 1:
		step = view.Strides[moving[0]].Step
	}
	end := indices[len(indices)-1] + step
	if end < 0 { // That would count from the other end.
		end = math.MinInt32
	}
	return t.with(w.op("Slice", t.name, w.list(indices[0]), w.list(end), w.list(t.axis(axis)), w.list(step)), dims)
}

func (w *writer) concat(n *graph.Node) tensor {
	parts := make([]tensor, len(n.Args))
	for i, arg := range n.Args {
		parts[i] = w.full(arg)
	}
	return w.join(n.Axis, n.Shape, parts)
}

func (w *writer) join(axis int, dims []int, parts []tensor) tensor {
	t := tensor{dims: dims, batched: slices.ContainsFunc(parts, func(part tensor) bool { return part.batched })}
	var names []string
	for _, part := range parts {
		if t.batched {
			part = w.forEachSample(part)
		}
		names = append(names, part.name)
	}
	t.name = w.opWith("Concat", names, integer("axis", t.axis(axis)))
	return t
}

// lookUp gives NaN for a number that is no entry's, where a runtime would fail or count from the end.
func (w *writer) lookUp(n *graph.Node) tensor {
	x, table, zero := w.full(n.Args[0]), w.full(n.Args[1]), w.number(0)
	if table.batched {
		x = w.forEachSample(x)
	}
	clipped := w.op("Min", w.op("Max", w.op("Floor", x.name), zero), w.number(float32(table.dims[0]-1)))
	valid := x.with(w.op("Equal", clipped, x.name), x.dims)
	indices := x.with(w.cast(w.op("Where", valid.name, x.name, zero), pb.TensorProto_INT64), x.dims)
	var entries string
	if table.batched {
		entries = w.opWith("GatherND", []string{table.name, w.reshape(indices, append(slices.Clone(x.dims), 1)).name}, integer("batch_dims", 1))
	} else {
		entries = w.op("Gather", table.name, indices.name)
	}
	valid = w.reshape(valid, slices.Concat(x.dims, ones(len(table.dims)-1)))
	return x.with(w.op("Where", valid.name, entries, w.number(float32(math.NaN()))), n.Shape)
}
