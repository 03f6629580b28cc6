//go:build cuda

package gpu

// #include <stdlib.h>
import "C"

import (
	"fmt"
	"path/filepath"
	"slices"
	"unsafe"
)

const oldestCUDA, newestCUDA = 12, 13

// nvrtcCandidates lists where NVRTC may be, for a driver of that major version. The folders that the user has named come first.
// A bare name leaves the search to the system, which also knows the toolkit that built this program.
func nvrtcCandidates(driver int) (paths []string) {
	var names []string
	for major := min(driver, newestCUDA); major >= oldestCUDA; major-- {
		names = append(names, fmt.Sprint("libnvrtc.so.", major))
	}
	within := func(roots ...string) {
		for _, root := range slices.DeleteFunc(roots, func(root string) bool { return root == "" }) {
			for _, name := range names {
				// The last is where NVIDIA's wheels lie in a folder of Python's packages.
				for _, dir := range []string{"", "lib64", "lib", "targets/*-linux/lib", "nvidia/*/lib"} {
					found, _ := filepath.Glob(filepath.Join(root, dir, name)) // A bad pattern finds none.
					paths = append(paths, found...)
				}
			}
		}
	}
	within(getenv("CUDA_HOME"))
	within(filepath.SplitList(getenv("NOGRAD_NVRTC_PATH"))...)
	paths = append(paths, names...)
	within(getenv("CONDA_PREFIX"), "/usr/local/cuda", "/usr/local/cuda-*")
	return paths
}

func errNoNVRTC(driver int) error {
	if driver < oldestCUDA {
		return fmt.Errorf("the driver is for CUDA %d; expected %d or later, so update it", driver, oldestCUDA)
	}
	return fmt.Errorf("there is no NVRTC of CUDA %d to %d, which compiles the kernels; set CUDA_HOME to a toolkit, or for Python run pip install nvidia-cuda-nvrtc-cu12",
		oldestCUDA, min(driver, newestCUDA))
}

// getenv also sees what the host of a C library has set, which Go's own copy of the environment lacks.
func getenv(name string) string {
	text := C.CString(name)
	defer C.free(unsafe.Pointer(text))
	return C.GoString(C.getenv(text))
}
