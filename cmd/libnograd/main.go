// Libnograd is nograd as a C library, which nograd.h and docs/c.md describe:
//
//	go build -buildmode=c-shared -o libnograd.so ./cmd/libnograd
//
// It only turns pointers into slices. The work is in cmd/internal/capi.
package main

/*
#include <stddef.h>
#include "nograd.h"

// These let the compiler check the exported functions against the header.
typedef const char const_char;
typedef const float const_float;
typedef const double const_double;
typedef const int64_t const_int64;
typedef const nograd_array const_array;

const char *kept_message(void);
void keep_message(const char *text, size_t length);
*/
import "C"

import (
	"fmt"
	"unsafe"

	"github.com/nograd-go/nograd/cmd/internal/capi"
	"github.com/nograd-go/nograd/cmd/internal/version"
)

func main() {}

// call runs on its C caller's thread, whose message it sets. No panic gets past it.
func call(f func() error) C.int {
	err := capi.Guard(f)
	if err == nil {
		return C.NOGRAD_OK
	}
	status, message := capi.Explain(err)
	C.keep_message((*C.char)(unsafe.Pointer(unsafe.StringData(message))), C.size_t(len(message)))
	return C.int(status)
}

// slice returns nil for NULL with no length.
func slice[T, From any](name string, data *From, shape ...C.int64_t) []T {
	const most = 1 << 44
	n := C.int64_t(1)
	for _, length := range shape {
		if length < 0 || length > 0 && n > most/length {
			panic(capi.Misuse(fmt.Sprintf("%s has the length %d", name, int64(length))))
		}
		n *= length
	}
	if data == nil && n > 0 {
		panic(capi.Misuse(name + " is NULL"))
	}
	return unsafe.Slice((*T)(unsafe.Pointer(data)), n)
}

func place[T, From any](name string, data *From) *T { return &slice[T](name, data, 1)[0] }

func arrayOf(a *C.nograd_array) capi.Array {
	name := C.GoString(a.name)
	if a.axes < 0 || a.axes > C.NOGRAD_MAX_AXES || capi.Type(a._type).Size() == 0 {
		panic(capi.Misuse(fmt.Sprintf("the array %q has the type %d and %d axes", name, a._type, a.axes)))
	}
	result := capi.Array{Name: name, Type: capi.Type(a._type), Shape: []int{}}
	for _, n := range a.shape[:a.axes] {
		result.Shape = append(result.Shape, int(n))
	}
	result.Bytes = slice[byte](name, (*byte)(a.data), append(a.shape[:a.axes:a.axes], C.int64_t(result.Type.Size()))...)
	return result
}

func construct(f capi.Maker, parent C.nograd_handle, options *C.const_char, arrays *C.const_array, count C.int64_t, made *C.nograd_handle) C.int {
	return call(func() (err error) {
		result, request := place[capi.Handle]("made", made), capi.Request{Parent: capi.Handle(parent), Options: C.GoString((*C.char)(options))}
		*result = 0
		for _, a := range slice[C.nograd_array]("arrays", arrays, count) {
			request.Arrays = append(request.Arrays, arrayOf(&a))
		}
		*result, err = capi.Make(f, request)
		return err
	})
}

//export nograd_message
func nograd_message() *C.const_char { return (*C.const_char)(C.kept_message()) }

var versionText = C.CString(version.Number) // for as long as the process lives

//export nograd_version
func nograd_version() *C.const_char { return (*C.const_char)(versionText) }

//export nograd_model
func nograd_model(options *C.const_char, arrays *C.const_array, count C.int64_t, made *C.nograd_handle) C.int {
	return construct(capi.NewModel, 0, options, arrays, count, made)
}

//export nograd_strategy
func nograd_strategy(options *C.const_char, arrays *C.const_array, count C.int64_t, made *C.nograd_handle) C.int {
	return construct(capi.NewStrategy, 0, options, arrays, count, made)
}

//export nograd_problem
func nograd_problem(model C.nograd_handle, options *C.const_char, arrays *C.const_array, count C.int64_t, made *C.nograd_handle) C.int {
	return construct(capi.NewProblem, model, options, arrays, count, made)
}

//export nograd_search
func nograd_search(problem C.nograd_handle, options *C.const_char, arrays *C.const_array, count C.int64_t, made *C.nograd_handle) C.int {
	return construct(capi.Search, problem, options, arrays, count, made)
}

//export nograd_sample
func nograd_sample(problem C.nograd_handle, options *C.const_char, arrays *C.const_array, count C.int64_t, made *C.nograd_handle) C.int {
	return construct(capi.Sample, problem, options, arrays, count, made)
}

//export nograd_resume
func nograd_resume(problem C.nograd_handle, options *C.const_char, arrays *C.const_array, count C.int64_t, made *C.nograd_handle) C.int {
	return construct(capi.Resume, problem, options, arrays, count, made)
}

//export nograd_open
func nograd_open(model C.nograd_handle, options *C.const_char, arrays *C.const_array, count C.int64_t, made *C.nograd_handle) C.int {
	return construct(capi.Open, model, options, arrays, count, made)
}

//export nograd_predict
func nograd_predict(model C.nograd_handle, options *C.const_char, arrays *C.const_array, count C.int64_t, made *C.nograd_handle) C.int {
	return construct(capi.Predict, model, options, arrays, count, made)
}

//export nograd_export
func nograd_export(model C.nograd_handle, options *C.const_char, arrays *C.const_array, count C.int64_t, made *C.nograd_handle) C.int {
	return construct(capi.Export, model, options, arrays, count, made)
}

//export nograd_free
func nograd_free(handle C.nograd_handle) C.int {
	return call(func() error { return capi.Free(capi.Handle(handle)) })
}

//export nograd_get
func nograd_get(handle C.nograd_handle, field *C.nograd_array, bytes C.int64_t) C.int {
	return call(func() error {
		field := place[C.nograd_array]("field", field)
		room := slice[byte]("the field's data", (*byte)(field.data), bytes)
		a, err := capi.Get(capi.Handle(handle), C.GoString(field.name))
		if err != nil {
			return err
		}
		field._type, field.axes = C.int64_t(a.Type), C.int64_t(len(a.Shape))
		for i, n := range a.Shape {
			field.shape[i] = C.int64_t(n)
		}
		if len(a.Bytes) <= len(room) {
			copy(room, a.Bytes)
		}
		return nil
	})
}

//export nograd_wait
func nograd_wait(job C.nograd_handle, seconds C.double, state *C.int) C.int {
	return call(func() error {
		result := place[C.int]("state", state)
		now, err := capi.Wait(capi.Handle(job), float64(seconds))
		*result = C.int(now)
		return err
	})
}

//export nograd_cancel
func nograd_cancel(job C.nograd_handle) C.int {
	return call(func() error { return capi.Cancel(capi.Handle(job)) })
}

//export nograd_tell
func nograd_tell(handle C.nograd_handle, losses *C.const_double, members C.int64_t) C.int {
	return call(func() error { return capi.Tell(capi.Handle(handle), slice[float64]("losses", losses, members)) })
}

//export nograd_tell_metrics
func nograd_tell_metrics(job C.nograd_handle, names *C.const_char, values *C.const_double, members, count C.int64_t) C.int {
	return call(func() error {
		return capi.TellMetrics(capi.Handle(job), C.GoString(names), slice[float64]("values", values, members, count), int(members))
	})
}

//export nograd_loss
func nograd_loss(problem C.nograd_handle, params *C.const_float, length C.int64_t, loss *C.double) C.int {
	return call(func() (err error) {
		result := place[float64]("loss", loss)
		*result, err = capi.Loss(capi.Handle(problem), slice[float32]("params", params, length), nil, nil)
		return err
	})
}

//export nograd_batch_loss
func nograd_batch_loss(problem C.nograd_handle, params *C.const_float, length C.int64_t, batch *C.const_int64, samples C.int64_t, seed C.uint64_t, loss *C.double) C.int {
	return call(func() (err error) {
		result, seed := place[float64]("loss", loss), uint64(seed)
		*result, err = capi.Loss(capi.Handle(problem), slice[float32]("params", params, length), slice[int64]("batch", batch, samples), &seed)
		return err
	})
}

//export nograd_losses
func nograd_losses(problem C.nograd_handle, params *C.const_float, members, length C.int64_t,
	batch *C.const_int64, samples C.int64_t, seed C.uint64_t, losses *C.double, job *C.nograd_handle,
) C.int {
	return call(func() error {
		vectors := capi.Matrix{Rows: int(members), Width: int(length), Values: slice[float32]("params", params, members, length)}
		return capi.Losses(capi.Handle(problem), vectors, slice[int64]("batch", batch, samples), uint64(seed), slice[float64]("losses", losses, members), (*capi.Handle)(job))
	})
}

//export nograd_metrics
func nograd_metrics(problem C.nograd_handle, params *C.const_float, members, length C.int64_t,
	batch *C.const_int64, samples C.int64_t, seed C.uint64_t, values *C.double, count C.int64_t, job *C.nograd_handle,
) C.int {
	return call(func() error {
		vectors := capi.Matrix{Rows: int(members), Width: int(length), Values: slice[float32]("params", params, members, length)}
		return capi.Metrics(capi.Handle(problem), vectors, slice[int64]("batch", batch, samples), uint64(seed), slice[float64]("values", values, members, count), (*capi.Handle)(job))
	})
}

//export nograd_act
func nograd_act(model C.nograd_handle, params *C.const_float, members, length C.int64_t,
	inputs *C.const_float, rows, inputSize C.int64_t, outputs *C.float, outputSize C.int64_t,
) C.int {
	return nograd_step(model, params, members, length, inputs, rows, inputSize, outputs, outputSize, nil, 0)
}

//export nograd_step
func nograd_step(model C.nograd_handle, params *C.const_float, members, length C.int64_t,
	inputs *C.const_float, rows, inputSize C.int64_t, outputs *C.float, outputSize C.int64_t, states *C.float, stateSize C.int64_t,
) C.int {
	return call(func() error {
		return capi.Act(capi.Handle(model),
			capi.Matrix{Rows: int(members), Width: int(length), Values: slice[float32]("params", params, members, length)},
			capi.Matrix{Rows: int(rows), Width: int(inputSize), Values: slice[float32]("inputs", inputs, rows, inputSize)},
			capi.Matrix{Rows: int(rows), Width: int(outputSize), Values: slice[float32]("outputs", outputs, rows, outputSize)},
			capi.Matrix{Rows: int(rows), Width: int(stateSize), Values: slice[float32]("states", states, rows, stateSize)})
	})
}
