package plan

import (
	"slices"

	"github.com/nograd-go/nograd/internal/engine/graph"
	"github.com/nograd-go/nograd/internal/engine/scalar"
)

// Loop is scalar code that runs once for each index within Rows, in any order.
// With no Rows it is straight code, in which small arrays are written out element by element.
type Loop struct {
	Rows  []int
	Terms []Term

	multiplyAdds int64 // in a row
}

// Kind is a kind of term.
type Kind int

// The kinds of term. Those from a Begin to the next Fold run for each index within its Taps, in
// row-major order. If they run more than once, they take no earlier terms; later terms take only the Fold.
const (
	Read  Kind = iota + 1 // the number At
	Apply                 // Func of the Args
	Begin
	Fold  // of the Args, over the taps
	Write // stores its argument At. If Wide, that is a WideSum, and it is stored as a float64.
)

// Term is one statement of a loop. Its Args are earlier terms.
type Term struct {
	Kind Kind
	Args []int
	At   Access
	Func scalar.Func
	Taps []int
	Fold graph.Fold // also in a Begin
	Wide bool
}

// Access is the element at Offset plus each index times its stride, counted in row-major
// order. The indices are those of the rows, and then of the taps. Each moves
// along one axis of the array, so an access has fixed strides in any layout.
type Access struct {
	Space   Space
	Offset  int
	Strides []int
}

// Fixed reports whether the access is to one element.
func (a Access) Fixed() bool {
	return !slices.ContainsFunc(a.Strides, func(s int) bool { return s != 0 })
}

// index is an element of a node, as a function of a loop's indices.
type index struct {
	origin  []int          // by axis of the node
	strides []graph.Stride // by index of the loop
	extents []int          // likewise
}

// rowIndex returns the index that runs over a whole array.
func rowIndex(shape []int) index { return index{}.over(shape) }

// over returns the index with further axes, each of which has a new index of the loop.
func (x index) over(extents []int) index {
	x = index{slices.Clone(x.origin), slices.Clone(x.strides), slices.Concat(x.extents, extents)}
	for _, n := range extents {
		x.strides, x.origin = append(x.strides, graph.Stride{Axis: len(x.origin), Step: min(1, n-1)}), append(x.origin, 0)
		if n == 1 {
			x.strides[len(x.strides)-1].Axis = 0
		}
	}
	return x
}

// element returns the fixed index of the i'th element of an array.
func element(shape []int, i int) index {
	x := index{origin: make([]int, len(shape))}
	for axis, n := range slices.Backward(shape) {
		x.origin[axis], i = i%n, i/n
	}
	return x
}

// through follows a node to its argument, if it is a View.
func through(n *graph.Node, x index) (*graph.Node, index) {
	if n.Op != graph.View {
		return n, x
	}
	y := index{slices.Clone(n.Origin), make([]graph.Stride, len(x.strides)), x.extents}
	for axis, s := range n.Strides {
		if s.Step != 0 {
			y.origin[s.Axis] += x.origin[axis] * s.Step
		}
	}
	for i, s := range x.strides {
		if s.Step != 0 && n.Strides[s.Axis].Step != 0 {
			y.strides[i] = graph.Stride{Axis: n.Strides[s.Axis].Axis, Step: n.Strides[s.Axis].Step * s.Step}
		}
	}
	return n.Args[0], y
}

// ends returns, for each axis, one past the largest position.
func (x index) ends() []int {
	ends := slices.Clone(x.origin)
	for axis := range ends {
		ends[axis]++
	}
	for i, s := range x.strides {
		if s.Step > 0 {
			ends[s.Axis] += (x.extents[i] - 1) * s.Step
		}
	}
	return ends
}

func (x index) equal(y index) bool {
	return slices.Equal(x.origin, y.origin) && slices.Equal(x.strides, y.strides)
}

// access returns the index within an array of that shape.
func (x index) access(shape []int) Access {
	a := Access{Strides: make([]int, len(x.strides))}
	for axis, n := range shape {
		a.Offset = a.Offset*n + x.origin[axis]
	}
	for i, s := range x.strides {
		if s.Step != 0 {
			a.Strides[i] = s.Step * graph.Size(shape[s.Axis+1:])
		}
	}
	return a
}
