// Package version says which nograd this is, for the command and the C library alike.
package version

import (
	"fmt"
	"runtime"
	"runtime/debug"
	"strings"

	"github.com/nograd-go/nograd/internal/engine/kernel"
)

// Number is the version of this release. The Python and Julia packages have the same, and their tests check that.
const Number = "0.2.0"

// String returns the version, and what else a report of a fault should say.
func String() string {
	build := ""
	if info, ok := debug.ReadBuildInfo(); ok && strings.HasPrefix(info.Main.Version, "v") {
		build = " (" + info.Main.Version + ")"
	}
	kernels := "no"
	if set, err := kernel.Chosen(); err == nil {
		kernels = set.Name
	}
	return fmt.Sprintf("nograd %s%s, %s %s/%s, %s kernels", Number, build, runtime.Version(), runtime.GOOS, runtime.GOARCH, kernels)
}
