//go:build cuda

package cuda

import (
	"regexp"
	"slices"
	"strings"
	"testing"

	"gorgonia.org/cu/nvrtc"

	"github.com/nograd-go/nograd/flat"
	"github.com/nograd-go/nograd/internal/testkit/cases"
)

var spills = regexp.MustCompile(`Function properties for (\w+)\n.* (\d+) bytes spill stores, (\d+) bytes spill loads`)

func TestNoKernelSpillsRegisters(t *testing.T) {
	check := func(t *testing.T, c cases.Case) {
		t.Parallel()
		checkSpills(t, programOf(t, c))
	}
	cases.Each(t, check)
	cases.EachSimulator(t, check)
}

func TestAPolicyOf64UnitsStaysInRegisters(t *testing.T) {
	if g := programOf(t, cases.Load(t, "../simulators/swingup")); g.OwnSize != columnSize || !strings.HasPrefix(g.Entries[g.Episodes.Entry], teamKernel) {
		t.Errorf("an episode has %d floats in the arena, and the kernels are %v", g.OwnSize, g.Entries)
	}
}

func TestTheLargestRegisterBlocksDoNotSpill(t *testing.T) {
	kicks := flat.Repeat{Times: 2, Layers: []flat.Layer{flat.SympNet{Update: flat.P, H: 1}, flat.SympNet{Update: flat.Q, H: 1, Act: flat.GELU}}}
	checkSpills(t, unlabelled(cases.Must(flat.New(flat.Shape{32, 16, 16},
		flat.Conv{Out: 64, Kernel: 3, Pad: 1}, flat.BatchNorm{Act: flat.ReLU}, flat.MaxPool{Kernel: 2},
		flat.Diagonal{Out: 300, Sparsity: 0.9}, flat.Diagonal{Out: 100, Sparsity: 0.9}, flat.GlobalAvgPool{},
		kicks, flat.Dense{Out: 32}, kicks))(t)))
}

func checkSpills(t *testing.T, g *Program) {
	for _, target := range []string{"sm_80", "sm_90"} {
		unit := cases.Must(nvrtc.CreateProgram(g.Source(), "nograd.cu"))(t)
		err := unit.Compile(slices.Concat(Options, []string{"-arch=" + target})...)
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
}
