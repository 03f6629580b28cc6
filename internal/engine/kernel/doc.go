// Package kernel holds the vector routines of the CPU engine.
//
// Samples lie in the lanes: a "vector" here is Set.Lanes consecutive float32
// values, one for each sample. Offsets and strides count float32 values.
//
// Each routine is documented by its twin, the plain Go loop that it equals.
// The tuned sets come from one description in the gen folder, run the same
// IEEE operations in the same order in every lane, and so agree with each
// other to the bit. So do the twins of the interpreter and of the functions;
// those that multiply by matrices agree to rounding.
//
// Tuned kernels check no bounds: callers answer for every offset.
package kernel

//go:generate go run -C gen . -dir .. -cuda ../../../../gpu/internal/cuda/kernels/functions.cuh
