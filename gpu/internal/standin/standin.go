//go:build cuda

// Package standin lets tests control the driver in the folder libcuda, which
// gpu/test.sh builds and preloads in place of NVIDIA's.
//
// That driver compiles the kernels' CUDA C for the host and runs it, with real
// barriers. It does queued work only when a stream is synchronised, and fills
// new memory with NaN. It refuses, and counts as a violation:
//
//   - a call with no current context, or with a dead handle;
//   - a copy outside an allocation, or with host memory that is not pinned;
//   - a launch past the limits on grids, blocks and shared memory;
//   - a kernel that leaves its allocation or one of its own arrays;
//   - a barrier that only some threads of a block or of a warp reach;
//   - freeing what queued work may use, and closing a context before freeing all.
//
// It has no shuffles, atomics or dynamic shared memory, cannot see a
// kernel stray within one allocation, and says nothing about speed.
package standin

/*
#cgo LDFLAGS: -ldl
#define _GNU_SOURCE
#include <dlfcn.h>
#include <signal.h>

static int counters(void *out) {
	void (*f)(void *) = dlsym(RTLD_DEFAULT, "standin_counters");
	if (f) f(out);
	return f != 0;
}

static void fail(long long skip, long long count, int code) {
	void (*f)(long long, long long, int) = dlsym(RTLD_DEFAULT, "standin_fail");
	f(skip, count, code);
}

static void become(void *machine) {
	void (*f)(void *) = dlsym(RTLD_DEFAULT, "standin_become");
	f(machine);
}

static int onStack(int signal) {
	struct sigaction action;
	return sigaction(signal, NULL, &action) == 0 && action.sa_flags & SA_ONSTACK;
}

static void *pinned(unsigned long size) {
	int (*f)(void **, unsigned long) = dlsym(RTLD_DEFAULT, "cuMemAllocHost_v2");
	void *memory;
	return f(&memory, size) ? 0 : memory;
}
*/
import "C"

import (
	"syscall"
	"testing"
	"unsafe"
)

// Counters are totals for the process. On a real card they are all zero.
type Counters struct {
	Calls        int64 // to the driver and to NVRTC
	Allocations  int64 // of device or pinned memory, freed or not
	DeviceBytes  int64 // in use
	Launches     int64 // of kernels, within graphs too
	Replays      int64 // of graphs
	Compilations int64 // asked of NVRTC
	Live         int64 // allocations, streams, modules, graphs, programs and holds on the context
	Violations   int64 // each is also described on standard error
}

// Count returns the counters.
func Count() (c Counters) {
	C.counters(unsafe.Pointer(&c))
	return c
}

// Present reports whether the driver is the stand-in.
func Present() bool { return C.counters(unsafe.Pointer(new(Counters))) != 0 }

// Require skips a test on a real card.
func Require(t testing.TB) {
	if !Present() {
		t.Skip("needs the stand-in driver")
	}
}

// Fail lets skip calls pass, and makes the next count return a CUresult. It
// replaces any earlier order. A wait that fails drops the stream's work; a call
// that frees something still frees it.
func Fail(skip, count int64, code int) { C.fail(C.longlong(skip), C.longlong(count), C.int(code)) }

// A Machine is what the stand-in stands in for.
type Machine struct {
	Capability int32 // such as 90
	OldDriver  bool  // it is older than the toolkit, and so refuses its PTX
	Cold       bool  // NVRTC's answers are not taken from the cache
}

// Become changes the machine until the test ends.
func Become(t testing.TB, m Machine) {
	Require(t)
	C.become(unsafe.Pointer(&m))
	t.Cleanup(func() { C.become(unsafe.Pointer(&Machine{Capability: 90})) })
}

// OnStack reports whether a signal's handler has SA_ONSTACK, without which Go crashes when the signal comes.
func OnStack(signal syscall.Signal) bool { return C.onStack(C.int(signal)) != 0 }

// Pinned allocates pinned memory, for which package cu has no function. It returns nil on failure.
func Pinned(size int) unsafe.Pointer { return C.pinned(C.ulong(size)) }
