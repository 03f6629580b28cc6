// Package gpu evaluates losses on an NVIDIA GPU, for any number of goroutines,
// in one block of device memory that is reserved at the start.
//
// It runs the same plan as package eval, and its losses agree with the CPU's
// to rounding. They do not depend on the memory budget, or on which calls
// happen to share a launch.
//
// The package needs the build tag cuda, cgo, and the CUDA toolkit, and at run time the driver and NVRTC. Without the
// tag, [New] returns [ErrNotBuilt]. See docs/gpu.md.
package gpu
