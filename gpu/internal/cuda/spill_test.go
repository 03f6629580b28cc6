//go:build cuda

package cuda

import (
	"regexp"
	"slices"
	"testing"

	"gorgonia.org/cu/nvrtc"

	"github.com/nograd-go/nograd/internal/cases"
)

var spills = regexp.MustCompile(`Function properties for (\w+)\n.* (\d+) bytes spill stores, (\d+) bytes spill loads`)

func TestNoKernelSpillsRegisters(t *testing.T) {
	cases.Each(t, func(t *testing.T, c cases.Case) {
		t.Parallel()
		g := programOf(t, c)
		for _, target := range []string{"sm_80", "sm_90"} {
			unit := cases.Must(nvrtc.CreateProgram(g.Source(), "nograd.cu"))(t)
			err := unit.Compile(slices.Concat(Options, []string{"-arch=" + target, "--ptxas-options=-v"})...)
			log := cases.Must(unit.GetLog())(t)
			if destroyErr := unit.Destroy(); err != nil || destroyErr != nil {
				t.Fatalf("%s: %v, %v\n%s", target, err, destroyErr, log)
			}
			var clean []string
			for _, m := range spills.FindAllStringSubmatch(log, -1) {
				if m[2] == "0" && m[3] == "0" {
					clean = append(clean, m[1])
				}
			}
			for _, entry := range g.Entries {
				if !slices.Contains(clean, entry) {
					t.Fatalf("%s: %s spills, or is missing from the log:\n%s", target, entry, log)
				}
			}
		}
	})
}
