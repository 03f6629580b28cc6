package plan

import (
	"math"
	"slices"

	"github.com/nograd-go/nograd/internal/engine/graph"
	"github.com/nograd-go/nograd/internal/engine/scalar"
)

// writer turns a nest into a loop. It writes each term just before its first use.
type writer struct {
	*scheduler
	nest  *nest
	step  *Step
	loop  Loop
	known map[elementOf]int // terms
}

// elementOf names an element of a node. Outside straight code, a loop computes only one of each node.
type elementOf struct {
	node   *graph.Node
	number int
}

func (w *writer) write(j *job) Loop {
	if !w.nest.unroll {
		w.loop.Rows = w.nest.at.extents
		w.put(j.root, w.nest.at, w.term(w.nest.node, rowIndex(w.loop.Rows)))
		return w.loop
	}
	for _, n := range j.stored {
		for i := range n.Size() {
			at := element(n.Shape, i)
			w.put(n, at, w.term(n, at))
		}
	}
	return w.loop
}

func (w *writer) add(t Term) int {
	w.loop.Terms = append(w.loop.Terms, t)
	return len(w.loop.Terms) - 1
}

func (w *writer) apply(f scalar.Func, args ...int) int {
	if f == scalar.Identity {
		return args[0]
	}
	return w.add(Term{Kind: Apply, Func: f, Args: args})
}

func (w *writer) access(n *graph.Node, at index) Access {
	d := w.nodes[n]
	a := at.access(d.shape)
	a.Space, a.Offset = d.space, a.Offset+d.offset
	return a
}

func (w *writer) put(n *graph.Node, at index, term int) {
	w.add(Term{Kind: Write, At: w.access(n, at), Args: []int{term}, Wide: n.Op == graph.Total})
}

// term returns the one for an element of a node.
func (w *writer) term(n *graph.Node, at index) int {
	n, at = through(n, at)
	key := elementOf{n, at.access(n.Shape).Offset}
	if t, ok := w.known[key]; ok {
		return t
	}
	if w.nodes[n].home == w.nest {
		w.known[key] = w.compute(n, at)
		return w.known[key]
	}
	w.use(w.step, n)
	t := w.add(Term{Kind: Read, At: w.access(n, at)})
	if w.nest.unroll {
		w.known[key] = t
	}
	return t
}

func (w *writer) terms(nodes []*graph.Node, at index) (terms []int) {
	for _, n := range nodes {
		terms = append(terms, w.term(n, at))
	}
	return terms
}

func (w *writer) compute(n *graph.Node, at index) int {
	switch {
	case elementwise(n):
		return w.apply(n.Func, w.terms(n.Operands(), at)...)
	case n.Op == graph.Reshape:
		return w.term(n.Args[0], element(n.Args[0].Shape, at.access(n.Shape).Offset))
	case n.Op == graph.Concat:
		part, start := n.Part(at.origin[n.Axis])
		at.origin = slices.Clone(at.origin)
		at.origin[n.Axis] -= start
		return w.term(part, at)
	case n.Op == graph.Contract:
		return w.contract(n, at.origin)
	case w.nest.unroll:
		return w.chain(n, at.origin)
	}
	return w.fold(n, at)
}

func (w *writer) fold(n *graph.Node, at index) int {
	begin, taps := Term{Kind: Begin, Taps: n.Taps(), Fold: n.Fold}, graph.Size(n.Taps())
	if n.Op == graph.Total {
		begin.Fold = graph.WideSum
	}
	if n.Fold == graph.Dot {
		w.loop.multiplyAdds += int64(taps)
	}
	if taps > 1 {
		w.add(begin)
	}
	args := w.terms(n.Args, argumentIndex(n, at))
	if begin.Taps = nil; taps == 1 {
		w.add(begin)
	}
	return w.add(Term{Kind: Fold, Fold: begin.Fold, Args: args})
}

// chain writes out one element of a Reduce.
func (w *writer) chain(n *graph.Node, position []int) int {
	var args [][]int
	for k := range graph.Size(n.Taps()) {
		args = append(args, w.terms(n.Args, index{origin: slices.Concat(position, element(n.Taps(), k).origin)}))
	}
	if n.Fold == graph.Dot {
		return w.products(w.zero(), args)
	}
	t := args[0][0]
	for _, arg := range args[1:] {
		t = w.apply(Combiner(n.Fold), t, arg[0])
	}
	return t
}

// Combiner returns the function of the result so far and the next number, for any fold but WideSum and Dot.
func Combiner(fold graph.Fold) scalar.Func {
	return map[graph.Fold]scalar.Func{graph.Sum: scalar.Add, graph.Product: scalar.Mul, graph.Max: scalar.Max, graph.Min: scalar.Min}[fold]
}

// contract writes out one element of a Contract.
func (w *writer) contract(n *graph.Node, position []int) int {
	row, channel := position[:len(position)-1], position[len(position)-1]
	var start int
	switch {
	case len(n.Args) == 2:
		start = w.zero()
	case n.Args[2].PerSample():
		start = w.term(n.Args[2], index{origin: position})
	default:
		start = w.term(n.Args[2], index{origin: []int{channel}})
	}
	var pairs [][]int
	for k := range n.Taps()[0] {
		x := w.term(n.Args[0], index{origin: slices.Concat(row, []int{k})})
		pairs = append(pairs, []int{x, w.term(n.Args[1], index{origin: []int{channel, k}})})
	}
	return w.products(start, pairs)
}

func (w *writer) products(sum int, pairs [][]int) int {
	for _, pair := range pairs {
		sum = w.apply(scalar.MulAdd, pair[0], pair[1], sum)
	}
	w.loop.multiplyAdds += int64(len(pairs))
	return sum
}

func (w *writer) zero() int { return w.add(Term{Kind: Read, At: Start(graph.Sum)}) }

// starts begin every plan's constants.
var starts = []float32{0, float32(math.Inf(-1)), float32(math.Inf(1)), 1}

// Start returns the constant from which a fold begins.
func Start(fold graph.Fold) Access {
	return Access{Space: Constants, Offset: map[graph.Fold]int{graph.Max: 1, graph.Min: 2, graph.Product: 3}[fold]}
}
