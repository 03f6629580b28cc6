//go:build cuda

package gpu

/*
#cgo LDFLAGS: -lnvrtc
#include <nvrtc.h>
#include <signal.h>
#include <stdlib.h>

// NVRTC 12.1 to 13.0 replaces two signal handlers while it compiles, and puts the old ones back without
// their flags. Go's need SA_ONSTACK, and the next Ctrl-C would crash the process.
static nvrtcResult compileKeepingSignals(nvrtcProgram program, int count, const char *const *options) {
	struct sigaction interrupt, terminate;
	sigaction(SIGINT, NULL, &interrupt);
	sigaction(SIGTERM, NULL, &terminate);
	nvrtcResult result = nvrtcCompileProgram(program, count, options);
	sigaction(SIGINT, &interrupt, NULL);
	sigaction(SIGTERM, &terminate, NULL);
	return result;
}
*/
import "C"

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"unsafe"

	"github.com/nograd-go/nograd/gpu/internal/cuda"
)

// compiling keeps one compilation from saving the handlers of another.
var compiling sync.Mutex

func nvrtcError(result C.nvrtcResult) error {
	if result == C.NVRTC_SUCCESS {
		return nil
	}
	return errors.New("NVRTC: " + C.GoString(C.nvrtcGetErrorString(result)))
}

// compile returns machine code for a card of that compute capability, which any driver of the toolkit's major
// version takes, or else PTX. It calls NVRTC itself, since package cu cannot fetch machine code.
func compile(source string, capability int) (image string, err error) {
	var count C.int
	if err := nvrtcError(C.nvrtcGetNumSupportedArchs(&count)); err != nil {
		return "", err
	}
	known := make([]int32, count)
	if err := nvrtcError(C.nvrtcGetSupportedArchs((*C.int)(&known[0]))); err != nil {
		return "", err
	}
	target, native, err := chooseTarget(known, capability)
	if err != nil {
		return "", err
	}
	var texts []*C.char
	for _, text := range slices.Concat([]string{source, "nograd.cu"}, cuda.Options, []string{"-arch=" + target}) {
		texts = append(texts, C.CString(text))
		defer C.free(unsafe.Pointer(texts[len(texts)-1]))
	}
	var program C.nvrtcProgram
	if err := nvrtcError(C.nvrtcCreateProgram(&program, texts[0], texts[1], 0, nil, nil)); err != nil {
		return "", err
	}
	defer func() { err = cmp.Or(err, nvrtcError(C.nvrtcDestroyProgram(&program))) }()

	compiling.Lock()
	err = nvrtcError(C.compileKeepingSignals(program, C.int(len(texts)-2), &texts[2]))
	compiling.Unlock()
	var size C.size_t
	fetch := func(measured C.nvrtcResult, get func(*C.char) C.nvrtcResult) (string, error) {
		if err := nvrtcError(measured); err != nil {
			return "", err
		}
		data := make([]byte, size+1)
		err := nvrtcError(get((*C.char)(unsafe.Pointer(&data[0]))))
		return string(data[:size]), err
	}
	switch {
	case err != nil:
		log, _ := fetch(C.nvrtcGetProgramLogSize(program, &size), func(dst *C.char) C.nvrtcResult { return C.nvrtcGetProgramLog(program, dst) })
		return "", fmt.Errorf("%w: %.400s", err, strings.Join(strings.Fields(strings.TrimRight(log, "\x00")), " "))
	case native:
		return fetch(C.nvrtcGetCUBINSize(program, &size), func(dst *C.char) C.nvrtcResult { return C.nvrtcGetCUBIN(program, dst) })
	}
	return fetch(C.nvrtcGetPTXSize(program, &size), func(dst *C.char) C.nvrtcResult { return C.nvrtcGetPTX(program, dst) })
}

// chooseTarget takes the card's own architecture, or else the newest known one before it that starts a generation: those between
// may be of another family. Machine code serves the later cards of its own generation.
func chooseTarget(known []int32, capability int) (target string, native bool, err error) {
	best := 0
	for _, arch := range known {
		if int(arch) == capability || int(arch) < capability && (arch%10 == 0 || arch == slices.Min(known)) {
			best = max(best, int(arch))
		}
	}
	switch {
	case best == 0:
		return "", false, fmt.Errorf("the card has the compute capability %.1f, and this NVRTC starts at %.1f; build with an older CUDA", float64(capability)/10, float64(slices.Min(known))/10)
	case best/10 == capability/10:
		return fmt.Sprint("sm_", best), true, nil
	}
	return fmt.Sprint("compute_", best), false, nil
}
