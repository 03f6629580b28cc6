//go:build cuda

package gpu

import (
	"fmt"
	"slices"

	"github.com/nograd-go/nograd/gpu/internal/cache"
	"github.com/nograd-go/nograd/gpu/internal/cuda"
)

// compile returns machine code for a card of that compute capability, which any driver of
// NVRTC's major version takes, or else PTX. It compiles only what the user's cache lacks.
func compile(source string, capability int) (image string, err error) {
	compiler, err := loadNVRTC(capability)
	if err != nil {
		return "", err
	}
	target, native, err := compiler.target(capability)
	if err != nil {
		return "", err
	}
	options := append(slices.Clone(cuda.Options), "-arch="+target)
	return cache.Get(fmt.Sprintln(compiler.version, options, source), func() (string, error) { return compiler.compile(source, options, native) })
}

// target returns the architecture to compile for, and whether the result is machine code for the card.
func (n *nvrtc) target(capability int) (target string, native bool, err error) {
	known, err := n.architectures()
	if err != nil {
		return "", false, err
	}
	return chooseTarget(known, capability)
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
		return "", false, fmt.Errorf("the card has the compute capability %.1f, and this NVRTC starts at %.1f; set CUDA_HOME to an older CUDA", float64(capability)/10, float64(slices.Min(known))/10)
	case best/10 == capability/10:
		return fmt.Sprint("sm_", best), true, nil
	}
	return fmt.Sprint("compute_", best), false, nil
}
