package search

import "gonum.org/v1/gonum/floats"

// A shape is the covariance of a distribution, beside its step size. [covariance] describes the methods.
type shape interface {
	reset()
	fields() []any
	variance(i int) float64
	colour(z []float64)
	learn(s *space, u update, gap float64) bool
	stretch(factors []float64)
	elongation(z []float64) float64
}

// fewParameters are best served by a full covariance matrix.
const fewParameters = 100

// newShape returns the one that suits so many parameters.
func newShape(n int) shape {
	if n <= fewParameters {
		return newCovariance(n)
	}
	return make(deviations, n)
}

// deviations are a shape with no correlations, which learns only by being stretched.
type deviations []float64

func (d deviations) reset() {
	for i := range d {
		d[i] = 1
	}
}

func (d deviations) fields() []any                    { return []any{[]float64(d)} }
func (d deviations) variance(i int) float64           { return d[i] * d[i] }
func (d deviations) colour(z []float64)               { floats.Mul(z, d) }
func (d deviations) stretch(factors []float64)        { floats.Mul(d, factors) }
func (deviations) learn(*space, update, float64) bool { return true }
func (deviations) elongation([]float64) float64       { return 1 }
