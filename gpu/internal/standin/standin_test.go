//go:build cuda

package standin_test

import (
	"errors"
	"math"
	"runtime"
	"testing"
	"unsafe"

	"gorgonia.org/cu"
	"gorgonia.org/cu/nvrtc"

	"github.com/nograd-go/nograd/gpu/internal/standin"
	"github.com/nograd-go/nograd/internal/testkit/cases"
)

const source = `
#define KERNEL(name) extern "C" __global__ void __launch_bounds__(64) name(float *x, long long n)
KERNEL(store) { x[n + threadIdx.x] = threadIdx.x; }
KERNEL(reverse) {
  __shared__ float s[64];
  s[threadIdx.x] = x[threadIdx.x];
  __syncthreads();
  x[threadIdx.x] = s[n - threadIdx.x];
}
KERNEL(leave) {
  if (threadIdx.x < n) return;
  __syncthreads();
}
KERNEL(vote) {
  __shared__ float s[64];
  s[threadIdx.x] = threadIdx.x;
  __syncwarp();
  if (threadIdx.x < n) return;
  x[threadIdx.x] = s[threadIdx.x ^ 31] + 100 * __any_sync(~0u, threadIdx.x == 40);
}
KERNEL(split) {
  if (threadIdx.x < n) { __syncthreads(); } else { x[0] = 1; __syncthreads(); }
}
`

const floats = 64

// rig is a context with one of everything.
type rig struct {
	*testing.T
	module cu.Module
	stream cu.Stream
	device cu.DevicePtr
	pinned *[floats]float32
}

func newRig(t *testing.T) rig {
	standin.Require(t)
	runtime.LockOSThread()
	r, live := rig{T: t}, standin.Count().Live
	r.expect(cu.SetCurrentContext(cases.Must(cu.Device(0).RetainPrimaryCtx())(t)), nil)
	unit := cases.Must(nvrtc.CreateProgram(source, "test.cu"))(t)
	r.expect(unit.Compile(), nil)
	r.module = cases.Must(cu.LoadData(cases.Must(unit.GetPTX())(t)))(t)
	r.expect(unit.Destroy(), nil)
	r.stream, r.device = cases.Must(cu.MakeStream(cu.NonBlocking))(t), cases.Must(cu.MemAlloc(4*floats))(t)
	r.pinned = (*[floats]float32)(standin.Pinned(4 * floats))
	t.Cleanup(func() {
		// After a kernel's fault these all report it, so the count is what shows that they worked.
		_ = errors.Join(r.stream.Destroy(), r.module.Unload(), cu.MemFree(r.device), cu.MemFreeHost(unsafe.Pointer(r.pinned)), cu.Device(0).ReleasePrimaryCtx())
		if now := standin.Count().Live; now != live {
			t.Errorf("%d objects are live, want %d", now, live)
		}
	})
	return r
}

func (r rig) expect(got, want error) {
	r.Helper()
	if !errors.Is(got, want) {
		r.Fatalf("got %v, want %v", got, want)
	}
}

func (r rig) launch(name string, height, threads, shared int, n int64) error {
	args := []unsafe.Pointer{unsafe.Pointer(&r.device), unsafe.Pointer(&n)}
	return cases.Must(r.module.Function(name))(r).Launch(1, height, 1, threads, 1, 1, shared, r.stream, args)
}

func (r rig) download() error {
	return cu.MemcpyDtoHAsync(unsafe.Pointer(r.pinned), r.device, 4*floats, r.stream)
}

func TestWorkHappensInOrderAtTheWait(t *testing.T) {
	r := newRig(t)
	clear(r.pinned[:])
	r.expect(errors.Join(r.download(), r.stream.Synchronize()), nil)
	if !math.IsNaN(float64(r.pinned[7])) {
		t.Errorf("new memory holds %v", r.pinned[7])
	}
	r.expect(cu.MemcpyHtoDAsync(r.device, unsafe.Pointer(r.pinned), 4*floats, r.stream), nil)
	r.expect(errors.Join(r.launch("reverse", 1, floats, 0, floats-1), r.download()), nil)
	want := make([]float32, floats)
	for i := range floats {
		r.pinned[i], want[floats-1-i] = float32(i), float32(i)
	}
	r.expect(r.stream.Synchronize(), nil)
	cases.Close(t, "reversed", r.pinned[:], want, 0)
}

func TestEachWarpMeetsAndVotesByItself(t *testing.T) {
	r := newRig(t)
	r.expect(errors.Join(r.launch("vote", 1, floats, 0, 0), r.download(), r.stream.Synchronize()), nil)
	cases.Close(t, "lanes", []float32{r.pinned[0], r.pinned[31], r.pinned[33]}, []float32{31, 0, 162}, 0)
}

func TestMisuseIsRefused(t *testing.T) {
	run := func(name string, n int64) func(rig) error {
		return func(r rig) error { return errors.Join(r.launch(name, 1, floats, 0, n), r.stream.Synchronize()) }
	}
	for name, c := range map[string]struct {
		misuse func(rig) error
		want   error
	}{
		"a store past the end":     {run("store", 1), cu.IllegalAddress},
		"a store far before":       {run("store", -1<<30), cu.IllegalAddress},
		"a read past shared":       {run("reverse", floats), cu.IllegalAddress},
		"a barrier that some miss": {run("leave", 3), cu.LaunchFailed},
		"a vote that some miss":    {run("vote", 3), cu.LaunchFailed},
		"two barriers":             {run("split", 3), cu.LaunchFailed},
		"a tall grid":              {func(r rig) error { return r.launch("store", 1<<16, 1, 0, 0) }, cu.InvalidValue},
		"an empty grid":            {func(r rig) error { return r.launch("store", 0, 1, 0, 0) }, cu.InvalidValue},
		"a block past its bounds":  {func(r rig) error { return r.launch("store", 1, floats+1, 0, 0) }, cu.InvalidValue},
		"too much shared memory":   {func(r rig) error { return r.launch("reverse", 1, floats, 48<<10-4*floats+1, 0) }, cu.InvalidValue},
		"a copy past the end": {func(r rig) error {
			r.device++
			return r.download()
		}, cu.InvalidValue},
		"a copy to unpinned memory": {func(r rig) error {
			r.pinned = new([floats]float32)
			return r.download()
		}, cu.InvalidValue},
		"freeing what is in use": {func(r rig) error { return errors.Join(r.download(), cu.MemFree(r.device)) }, cu.Success + 401},
		"another thread": {func(r rig) error {
			result := make(chan error)
			go func() { result <- r.download() }()
			return <-result
		}, cu.InvalidContext},
	} {
		t.Run(name, func(t *testing.T) {
			r, before := newRig(t), standin.Count().Violations
			r.expect(c.misuse(r), c.want)
			if n := standin.Count().Violations - before; n != 1 {
				t.Errorf("%d violations", n)
			}
		})
	}
}
