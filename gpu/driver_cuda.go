//go:build cuda

package gpu

/*
#cgo LDFLAGS: -lcuda
#include <cuda.h>

// Package cu lacks this call. The header defines it as a macro, which cgo cannot call.
static CUresult allocatePinned(void **p, size_t size) { return cuMemAllocHost(p, size); }
*/
import "C"

import (
	"errors"
	"fmt"
	"slices"
	"unsafe"

	"gorgonia.org/cu"

	"github.com/nograd-go/nograd/eval"
	"github.com/nograd-go/nograd/gpu/internal/cuda"
)

type card struct {
	model      string
	capability int
	stream     cu.Stream
	functions  []cu.Function
	graphs     []cudaGraph
	loaded     map[string]int // the first function of each source
	args       *cuda.Args
	slots      []unsafe.Pointer // to each field of args
	undo       []func() error
}

// lasting are the results after which the process must be started again to use CUDA: those of which cuda.h says so,
// a failed assertion (710) and an uncorrectable fault of the memory (214). Some have no name in CUDA 12.
var lasting = []C.CUresult{214, 226, 700, 702, 710, 714, 715, 716, 717, 718, 719, 721, 810, 911}

// failed names the call that returned err, if that is not nil.
func failed(call string, err error) error {
	is := func(code C.CUresult) bool { return errors.Is(err, like(cu.Success, code)) }
	switch {
	case err == nil:
		return nil
	case is(C.CUDA_ERROR_UNSUPPORTED_PTX_VERSION):
		return fmt.Errorf("CUDA: %s: the driver is older than NVRTC (error 222); update the driver, or set CUDA_HOME to the CUDA version that nvidia-smi shows", call)
	case slices.ContainsFunc(lasting, is):
		return fmt.Errorf("CUDA: %s: %w: %w", call, err, eval.ErrBroken)
	}
	return fmt.Errorf("CUDA: %s: %w", call, err)
}

func status(code C.CUresult) error {
	if code == C.CUDA_SUCCESS {
		return nil
	}
	return like(cu.Success, code)
}

// like converts to the type of package cu's results, which it does not export.
func like[T ~int](_ T, code C.CUresult) T { return T(code) }

func openDriver(ordinal int) (driver, error) {
	c := &card{args: new(cuda.Args)}
	for offset := uintptr(0); offset < unsafe.Sizeof(*c.args); offset += 8 {
		c.slots = append(c.slots, unsafe.Add(unsafe.Pointer(c.args), offset))
	}
	if err := c.open(ordinal); err != nil {
		_ = c.close() // the first error is the cause
		return nil, err
	}
	return c, nil
}

func (c *card) open(ordinal int) error {
	count, err := cu.NumDevices()
	if err != nil {
		return failed("counting cards", err)
	}
	if ordinal < 0 || ordinal >= count {
		return fmt.Errorf("there is no CUDA card %d: the driver sees %d, numbered from 0", ordinal, count)
	}
	device, err := cu.GetDevice(ordinal)
	if err != nil {
		return failed("finding the card", err)
	}
	if c.model, err = device.Name(); err != nil {
		return failed("naming the card", err)
	}
	for _, attribute := range []cu.DeviceAttribute{cu.ComputeCapabilityMajor, cu.ComputeCapabilityMinor} {
		digit, err := device.Attribute(attribute)
		if err != nil {
			return failed("reading the compute capability", err)
		}
		c.capability = 10*c.capability + digit
	}
	context, err := device.RetainPrimaryCtx()
	if err != nil {
		return failed("opening the context", err)
	}
	c.undo = append(c.undo, device.ReleasePrimaryCtx)
	if err := cu.SetCurrentContext(context); err != nil {
		return failed("entering the context", err)
	}
	if c.stream, err = cu.MakeStream(cu.NonBlocking); err != nil {
		return failed("making a stream", err)
	}
	c.undo = append(c.undo, c.stream.Destroy)
	return nil
}

func (c *card) name() string { return c.model }

func (c *card) freeMemory() (int, error) {
	free, _, err := cu.MemInfo()
	return int(free), failed("measuring free memory", err)
}

func (c *card) load(program *cuda.Program) (int, error) {
	source := program.Source()
	if first, ok := c.loaded[source]; ok {
		return first, nil
	}
	image, err := compile(source, c.capability)
	if err != nil {
		return 0, err
	}
	module, err := cu.LoadData(image) // which copies all the bytes, zeros included
	if err != nil {
		return 0, failed("loading the kernels", err)
	}
	c.undo = append(c.undo, module.Unload)
	first := len(c.functions)
	for _, entry := range program.Entries {
		function, err := module.Function(entry)
		if err != nil {
			return 0, failed("finding kernel "+entry, err)
		}
		c.functions = append(c.functions, function)
	}
	if c.loaded == nil {
		c.loaded = map[string]int{}
	}
	c.loaded[source] = first
	return first, nil
}

func (c *card) reserve(deviceBytes, pinnedBytes int) (uint64, []byte, error) {
	device, err := cu.MemAlloc(int64(deviceBytes))
	if err != nil {
		return 0, nil, failed(fmt.Sprintf("reserving %d bytes of device memory", deviceBytes), err)
	}
	c.undo = append(c.undo, func() error { return cu.MemFree(device) })
	var pinned unsafe.Pointer
	if err := status(C.allocatePinned(&pinned, C.size_t(pinnedBytes))); err != nil {
		return 0, nil, failed(fmt.Sprintf("reserving %d bytes of pinned memory", pinnedBytes), err)
	}
	c.undo = append(c.undo, func() error { return cu.MemFreeHost(pinned) })
	return uint64(device), unsafe.Slice((*byte)(pinned), pinnedBytes), nil
}

func (c *card) upload(dst uint64, pinned []byte) error {
	return failed("copying to the card", cu.MemcpyHtoDAsync(cu.DevicePtr(dst), unsafe.Pointer(&pinned[0]), int64(len(pinned)), c.stream))
}

func (c *card) download(pinned []byte, src uint64) error {
	return failed("copying from the card", cu.MemcpyDtoHAsync(unsafe.Pointer(&pinned[0]), cu.DevicePtr(src), int64(len(pinned)), c.stream))
}

func (c *card) launch(l launch) error {
	*c.args = l.args
	return failed("launching a kernel", c.functions[l.entry].Launch(l.blocks, l.members, 1, cuda.Threads, 1, 1, 0, c.stream, c.slots))
}

func (c *card) synchronize() error { return failed("waiting for the card", c.stream.Synchronize()) }

func (c *card) close() (err error) {
	for _, undo := range slices.Backward(c.undo) {
		if undoErr := undo(); err == nil {
			err = failed("closing", undoErr)
		}
	}
	c.undo = nil
	return err
}
