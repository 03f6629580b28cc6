//go:build cuda

package gpu

/*
#cgo LDFLAGS: -ldl
#define _GNU_SOURCE
#include <dlfcn.h>
#include <signal.h>
#include <stdlib.h>

// These are the functions of nvrtc.h that are used, which CUDA 12 and 13 declare alike.
typedef struct {
	int (*version)(int *major, int *minor);
	const char *(*describe)(int result);
	int (*countArchs)(int *count);
	int (*listArchs)(int *archs);
	int (*create)(void **program, const char *source, const char *name, int headers, const char *const *, const char *const *);
	int (*compile)(void *program, int count, const char *const *options);
	int (*destroy)(void **program);
	int (*measure[3])(void *program, size_t *size);
	int (*fetch[3])(void *program, char *out);
} compiler;

enum { productLog, productCUBIN, productPTX };

static int bind(compiler *c, void *from) {
#define BIND(field, name) (*(void **)&c->field = dlsym(from, "nvrtc" name))
	return BIND(version, "Version") && BIND(describe, "GetErrorString") && BIND(countArchs, "GetNumSupportedArchs") &&
		BIND(listArchs, "GetSupportedArchs") && BIND(create, "CreateProgram") && BIND(compile, "CompileProgram") && BIND(destroy, "DestroyProgram") &&
		BIND(measure[productLog], "GetProgramLogSize") && BIND(measure[productCUBIN], "GetCUBINSize") && BIND(measure[productPTX], "GetPTXSize") &&
		BIND(fetch[productLog], "GetProgramLog") && BIND(fetch[productCUBIN], "GetCUBIN") && BIND(fetch[productPTX], "GetPTX");
}

static int versionOf(compiler *c) {
	int major = 0, minor = 0;
	c->version(&major, &minor);
	return 1000 * major + 10 * minor;
}

// As if the library were linked, functions of the same version that the process already has come first.
static int openCompiler(compiler *c, const char *path) {
	void *library = dlopen(path, RTLD_NOW | RTLD_GLOBAL);
	compiler first;
	if (!library || !bind(c, library)) return 0;
	if (bind(&first, RTLD_DEFAULT) && versionOf(&first) == versionOf(c)) *c = first;
	return 1;
}

static void preload(const char *path) { dlopen(path, RTLD_NOW); }
static const char *describe(compiler *c, int result) { return c->describe(result); }
static int countArchs(compiler *c, int *count) { return c->countArchs(count); }
static int listArchs(compiler *c, int *archs) { return c->listArchs(archs); }
static int create(compiler *c, void **program, const char *source) { return c->create(program, source, "nograd.cu", 0, NULL, NULL); }
static int destroy(compiler *c, void **program) { return c->destroy(program); }
static int measure(compiler *c, int product, void *program, size_t *size) { return c->measure[product](program, size); }
static int fetch(compiler *c, int product, void *program, char *out) { return c->fetch[product](program, out); }

// NVRTC 12.1 to 13.0 replaces two signal handlers while it compiles, and puts the old ones back without
// their flags. Go's need SA_ONSTACK, and the next Ctrl-C would crash the process.
static int compileKeepingSignals(compiler *c, void *program, int count, const char *const *options) {
	struct sigaction interrupt, terminate;
	sigaction(SIGINT, NULL, &interrupt);
	sigaction(SIGTERM, NULL, &terminate);
	int result = c->compile(program, count, options);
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
	"path/filepath"
	"strings"
	"sync"
	"unsafe"

	"gorgonia.org/cu"
)

// An nvrtc is NVIDIA's compiler, which is loaded at run time. So one binary serves CUDA 12 and 13.
type nvrtc struct {
	functions C.compiler
	version   int        // 1,000 times the major one, plus 10 times the minor one
	compiling sync.Mutex // keeps one compilation from saving the signal handlers of another
}

// compilers holds the NVRTC that has been found for each compute capability. A failure is not kept, so that the user can mend it.
var compilers = struct {
	sync.Mutex
	found map[int]*nvrtc
}{found: map[int]*nvrtc{}}

// loadNVRTC returns the first that loads and knows a card of that compute capability, among those whose machine code the driver takes.
func loadNVRTC(capability int) (*nvrtc, error) {
	compilers.Lock()
	defer compilers.Unlock()
	if n := compilers.found[capability]; n != nil {
		return n, nil
	}
	driver := cu.Version() / 1000
	err := errNoNVRTC(driver)
	for _, path := range nvrtcCandidates(driver) {
		n := openNVRTC(path)
		if n == nil {
			continue
		}
		if _, _, err = n.target(capability); err == nil {
			compilers.found[capability] = n
			return n, nil
		}
	}
	return nil, err
}

// openNVRTC returns nil if the library does not load.
func openNVRTC(path string) *nvrtc {
	if dir := filepath.Dir(path); dir != "." { // NVRTC looks for its other half by name alone.
		halves, _ := filepath.Glob(filepath.Join(dir, "libnvrtc-builtins.so"+filepath.Ext(path)+".*")) // A bad pattern finds none.
		for _, half := range halves {
			name := C.CString(half)
			C.preload(name)
			C.free(unsafe.Pointer(name))
		}
	}
	n, name := new(nvrtc), C.CString(path)
	defer C.free(unsafe.Pointer(name))
	if C.openCompiler(&n.functions, name) == 0 {
		return nil
	}
	n.version = int(C.versionOf(&n.functions))
	return n
}

func (n *nvrtc) check(result C.int) error {
	if result == 0 {
		return nil
	}
	return errors.New("NVRTC: " + C.GoString(C.describe(&n.functions, result)))
}

// architectures returns the compute capabilities that it knows.
func (n *nvrtc) architectures() ([]int32, error) {
	var count C.int
	if err := n.check(C.countArchs(&n.functions, &count)); err != nil {
		return nil, err
	}
	known := make([]int32, count)
	return known, n.check(C.listArchs(&n.functions, (*C.int)(&known[0])))
}

// compile returns machine code if native, and else PTX.
func (n *nvrtc) compile(source string, options []string, native bool) (image string, err error) {
	var texts []*C.char
	for _, text := range append([]string{source}, options...) {
		texts = append(texts, C.CString(text))
		defer C.free(unsafe.Pointer(texts[len(texts)-1]))
	}
	var program unsafe.Pointer
	if err := n.check(C.create(&n.functions, &program, texts[0])); err != nil {
		return "", err
	}
	defer func() { err = cmp.Or(err, n.check(C.destroy(&n.functions, &program))) }()

	n.compiling.Lock()
	err = n.check(C.compileKeepingSignals(&n.functions, program, C.int(len(options)), &texts[1]))
	n.compiling.Unlock()
	switch {
	case err != nil:
		log, _ := n.fetch(program, C.productLog) // The first error is the cause.
		return "", fmt.Errorf("%w: %.400s", err, strings.Join(strings.Fields(strings.TrimRight(log, "\x00")), " "))
	case native:
		return n.fetch(program, C.productCUBIN)
	}
	return n.fetch(program, C.productPTX)
}

func (n *nvrtc) fetch(program unsafe.Pointer, product C.int) (string, error) {
	var size C.size_t
	if err := n.check(C.measure(&n.functions, product, program, &size)); err != nil {
		return "", err
	}
	data := make([]byte, size+1)
	err := n.check(C.fetch(&n.functions, product, program, (*C.char)(unsafe.Pointer(&data[0]))))
	return string(data[:size]), err
}
