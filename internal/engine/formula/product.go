package formula

import (
	"slices"

	"github.com/nograd-go/nograd/internal/engine/graph"
	"github.com/nograd-go/nograd/internal/engine/scalar"
)

// affine returns nil unless e adds something to a matrix product. The sums of
// that start from a bias, as those of a dense layer do, and so have the same bits.
func (v *evaluator) affine(e *expr) *graph.Node {
	side := slices.IndexFunc(e.args, func(e *expr) bool { return e.kind == binary && e.text == "@" })
	if e.text != "+" || side < 0 {
		return nil
	}
	var factors []*graph.Node
	var addend *graph.Node
	for i, arg := range e.args {
		if i == side {
			factors = v.values(arg.args)
		} else {
			addend = v.value(arg)
		}
	}
	x, y, product := factors[0], factors[1], e.args[side]
	shape := v.productShape(product, x, y)
	alongLast := weighs(y, x) && len(y.Shape) == 2 || weighs(x, y) && len(x.Shape) == 2 && len(y.Shape) == 1
	if alongLast && !addend.PerSample() && slices.Equal(addend.Shape, shape[len(shape)-1:]) {
		return v.product(product, x, y, addend)
	}
	terms := []*graph.Node{addend, addend}
	terms[side] = v.product(product, x, y, nil)
	return v.apply(e, scalar.Add, terms...)
}

// weighs reports whether w is one matrix or vector for all samples of x.
func weighs(w, x *graph.Node) bool { return !w.PerSample() && len(w.Shape) <= 2 && x.PerSample() }

// productShape follows numpy.matmul.
func (v *evaluator) productShape(e *expr, x, y *graph.Node) []int {
	if len(x.Shape) == 0 || len(y.Shape) == 0 {
		v.fail(e.span, "@ cannot multiply the shapes %s and %s; write * for a single number", format(x.Shape), format(y.Shape))
	}
	xRows, yRows := max(0, len(x.Shape)-2), max(0, len(y.Shape)-2) // The axes before these list matrices.
	taps := x.Shape[len(x.Shape)-1]
	if taps != y.Shape[yRows] {
		v.fail(e.span, "@ cannot multiply the shapes %s and %s, since their inner lengths %d and %d differ", format(x.Shape), format(y.Shape), taps, y.Shape[yRows])
	}
	shape, ok := graph.Broadcast(x.Shape[:xRows], y.Shape[:yRows])
	if !ok {
		v.fail(e.span, "@ cannot multiply the shapes %s and %s, since their leading axes do not broadcast", format(x.Shape), format(y.Shape))
	}
	shape = slices.Concat(shape, x.Shape[xRows:len(x.Shape)-1], y.Shape[yRows+1:])
	if v.limit(e, shape); int64(graph.Size(shape))*int64(taps) > maxProducts {
		v.fail(e.span, "the product takes over %d multiplications, which is the limit", int64(maxProducts))
	}
	return shape
}

// product returns x @ y + bias. The bias is nil unless [evaluator.affine] has found that it fits.
func (v *evaluator) product(e *expr, x, y, bias *graph.Node) *graph.Node {
	shape := v.productShape(e, x, y)
	if sparse := v.sparseProduct(x, y, bias, shape); sparse != nil {
		return sparse
	}
	if x.PerSample() || y.PerSample() {
		v.multiplyAdds += int64(graph.Size(shape)) * int64(x.Shape[len(x.Shape)-1])
	}
	columns := y // each of which lies along the last axis
	if len(y.Shape) > 1 {
		columns = v.Transpose(y)
	}
	switch matrices := len(x.Shape) > 1 && len(y.Shape) > 1; {
	case weighs(y, x):
		return v.weigh(x, columns, bias)
	case weighs(x, y) && matrices:
		return v.Transpose(v.weigh(columns, x, nil))
	case weighs(x, y):
		return v.weigh(columns, x, bias)
	case matrices:
		x, columns = v.Expand(x, len(x.Shape)-1), v.Expand(columns, len(columns.Shape)-2)
	}
	return v.Reduce(graph.Dot, 1, x, columns)
}

// weigh sums the last axes of x and w, which is a matrix or a vector.
func (v *evaluator) weigh(x, w, bias *graph.Node) *graph.Node {
	if len(w.Shape) == 2 {
		return v.Contract(x, w, bias)
	}
	return v.Drop(v.Contract(x, v.Reshape(w, []int{1, w.Size()}), nil), len(x.Shape)-1)
}
