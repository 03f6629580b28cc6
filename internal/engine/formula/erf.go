package formula

import (
	"math"

	"github.com/nograd-go/nograd/internal/engine/graph"
	"github.com/nograd-go/nograd/internal/engine/scalar"
)

// erf is Taylor's series near zero, and elsewhere formula 7.1.26 of Abramowitz and Stegun.
func (v *evaluator) erf(_ *expr, args []*expr) *graph.Node {
	polynomial := func(x *graph.Node, coefficients ...float32) *graph.Node {
		sum := v.Number(coefficients[0])
		for _, c := range coefficients[1:] {
			sum = v.Map(scalar.MulAdd, sum, x, v.Number(c))
		}
		return sum
	}
	const slope = 2 / math.SqrtPi
	x, one := v.value(args[0]), v.Number(1)
	square := v.Mul(x, x)
	near := v.Mul(x, polynomial(square, -slope/1320, slope/216, -slope/42, slope/10, -slope/3, slope))
	t := v.Div(one, polynomial(v.Map(scalar.Abs, x), 0.3275911, 1))
	tail := v.Mul(polynomial(t, 1.061405429, -1.453152027, 1.421413741, -0.284496736, 0.254829592, 0), v.Map(scalar.Decay, v.Map(scalar.Neg, square)))
	return v.Map(scalar.Where, v.Map(scalar.Less, square, v.Number(0.25)), near, v.Mul(v.Map(scalar.Sign, x), v.Sub(one, tail)))
}
