// Package scalar lists the functions of numbers that the engine can apply to
// each element of an array, and computes them in plain Go.
//
// Each is defined once, in the kernels' generator, as a sequence of IEEE 754
// operations. So it has the same bits here, on every set of kernels and in
// CUDA C, except that NaNs may differ from each other.
package scalar

import "math"

// A Func is a function of one to three float32 values.
type Func int

type definition struct {
	name  string
	arity int
	long  bool
	eval  func(a, b, c float32) float32
}

// String returns the function's name in Go and in CUDA C.
func (f Func) String() string { return definitions[f].name }

// Arity returns the number of arguments.
func (f Func) Arity() int { return definitions[f].arity }

// Long reports whether the function takes so many operations that it is not written out for each use.
func (f Func) Long() bool { return definitions[f].long }

// Of applies the function, which ignores spare arguments.
func (f Func) Of(a, b, c float32) float32 { return definitions[f].eval(a, b, c) }

// fma returns a·b + c, rounded once. The product is exact in float64. Rounding the
// sum to nearest and then again to float32 could land on the wrong side of a tie,
// so an inexact sum goes to its odd neighbour first (Boldo and Melquiond, 2008).
func fma(a, b, c float32) float32 {
	product, addend := float64(a)*float64(b), float64(c)
	sum := product + addend
	bits := math.Float64bits(sum)
	if bits&(1<<28-1) != 0 { // It is no tie, and stays on its side of one.
		return float32(sum)
	}
	fromAddend := sum - product
	if lost := (product - (sum - fromAddend)) + (addend - fromAddend); lost > 0 || lost < 0 {
		if (lost > 0) == (sum > 0) {
			bits++
		} else {
			bits--
		}
	}
	return float32(math.Float64frombits(bits))
}

func word(x float32) uint32  { return math.Float32bits(x) }
func float(x uint32) float32 { return math.Float32frombits(x) }
func isNaN(x float32) bool   { return x != x }

func choose(test bool, yes, no float32) float32 {
	if test {
		return yes
	}
	return no
}
