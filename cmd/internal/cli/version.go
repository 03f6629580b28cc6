package cli

import (
	"fmt"
	"runtime"
	"runtime/debug"

	"github.com/nograd-go/nograd/internal/engine/kernel"
)

// version returns the module's version as Go has recorded it, and what else a report of a fault should say.
func version() string {
	module := "(unknown version)"
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" {
		module = info.Main.Version
	}
	kernels := "no"
	if set, err := kernel.Chosen(); err == nil {
		kernels = set.Name
	}
	return fmt.Sprintf("nograd %s, %s %s/%s, %s kernels", module, runtime.Version(), runtime.GOOS, runtime.GOARCH, kernels)
}
