// Package cuda turns a plan into CUDA C, and says how to launch each kernel.
// It needs no driver: the kernels are templates, and it writes their sizes.
package cuda

import (
	"embed"
	"fmt"
	"slices"
	"strings"

	"github.com/nograd-go/nograd/flat"
	"github.com/nograd-go/nograd/internal/engine/plan"
	"github.com/nograd-go/nograd/internal/files/array"
)

// Sizes that the kernels are written for.
const (
	Lanes   = 32  // samples in a tile
	Threads = 128 // in a block
	warps   = Threads / Lanes
)

// Flags of the Gaussian kernel.
const (
	Mirrored = 1 << iota
	Bounded
)

// Options are those that NVRTC needs. Without the second, noise would differ from the host's.
var Options = []string{"-std=c++17", "--fmad=false"}

//go:embed kernels/*.cuh
var templates embed.FS

// Args are the arguments of every kernel, eight bytes each. The first five are device addresses.
type Args struct {
	Out, In, Other, Params, Table uint64

	Weight, Bias        uint64 // offsets in a member
	Gamma, Beta         uint64 // likewise
	Tiles               uint64 // of each member
	InTiles, OtherTiles uint64 // Tiles, or zero for a value that all members share
	Samples, First      uint64
}

// Kernel is one entry point, with what a launch of it needs.
type Kernel struct {
	Entry   int // index in Program.Entries
	Table   int // index of its constants in Program.Table
	Scratch int // index of its selection in a member's scratch

	// Each run of tiles takes that many warps, and the grid is repeated so many times.
	tiles, warps, repeats int
}

// Blocks returns the width of the grid for a number of tiles.
func (k Kernel) Blocks(tiles int) int {
	return ceilDiv(ceilDiv(tiles, k.tiles)*k.warps, warps) * k.repeats
}

// Selection finds the diagonals that a member selects in one step. It is launched as for one tile.
type Selection struct {
	Kernel
	Scores int // offset in a member
}

// Program is the kernels of one problem.
type Program struct {
	Entries []string
	Table   []float32 // constants, for the device's memory
	Parts   int       // into which Norms divides a member
	Scratch int       // words that each member needs for its selections

	Steps                   []Kernel
	Selections              []Selection
	Labels, Loss            Kernel // only with labels
	Gaussian, Norms, Reduce Kernel // launched as for one tile

	plan   *plan.Plan
	bodies []string
	index  map[string]int
}

// New writes the kernels for a plan and its data. labels may be the zero Array.
func New(p *plan.Plan, loss plan.Loss, inputs, labels array.Array) *Program {
	g := &Program{plan: p, index: map[string]int{}, Parts: min(256, 1+p.Params/(64*Threads))}
	for i := range p.Steps {
		g.Steps = append(g.Steps, g.step(&p.Steps[i], inputs))
	}
	if labels.Len() == 0 {
		return g
	}
	g.Labels = g.load(labels, 0, 1, flat.Identity)
	function := fmt.Sprintf("__device__ static double loss(const float *z, const float *y, float delta) { return loss::%s<S>(z, y, delta); }", identifier(loss.Name()))
	g.Loss = g.kernel("sampleLosses", sizes{"IN": p.Output().Size(), "C": p.Output().C, "LABELS": labels.Width()}, function, 1, float32(loss.Delta))
	g.Gaussian = g.kernel("gaussian", sizes{"MIRRORED": Mirrored, "BOUNDED": Bounded}, "", p.Params/(2*Lanes)+1)
	g.Norms = g.kernel("norms", sizes{"PARTS": g.Parts}, "", g.Parts*warps)
	g.Reduce = g.kernel("reduce", sizes{"PARTS": g.Parts}, "", 1)
	return g
}

// sizes are the constants of a kernel.
type sizes map[string]int

// kernel adds an instance of a template, unless the same one exists, that takes so many warps for each tile.
func (g *Program) kernel(template string, s sizes, functions string, warps int, table ...float32) Kernel {
	var fields []string
	for name, value := range s {
		fields = append(fields, fmt.Sprintf("%s = %d", name, value))
	}
	slices.Sort(fields)
	body := fmt.Sprintf("struct S {\n  static constexpr int %s;\n  %s\n};\n__device__ inline void run(const Args &a) { %s<S>(a); }\n",
		strings.Join(fields, ", "), functions, template)
	if _, ok := g.index[body]; !ok {
		g.index[body] = len(g.bodies)
		g.Entries, g.bodies = append(g.Entries, fmt.Sprintf("%s_%d", template, len(g.bodies))), append(g.bodies, body)
	}
	k := Kernel{Entry: g.index[body], Table: len(g.Table), tiles: 1, warps: warps, repeats: 1}
	g.Table = append(g.Table, table...)
	return k
}

const entry = `
namespace k%[1]d {
%[2]s}
extern "C" __global__ void __launch_bounds__(THREADS) %[3]s(float *out, const float *in, const float *other, const float *params,
    const float *table, i64 weight, i64 bias, i64 gamma, i64 beta, i64 tiles, i64 inTiles, i64 otherTiles, i64 samples, i64 first) {
  k%[1]d::run({out, in, other, params, table, weight, bias, gamma, beta, tiles, inTiles, otherTiles, samples, first});
}
`

// Source returns the CUDA C. It holds numbers and our own names, and no text from a model file.
func (g *Program) Source() string {
	var b strings.Builder
	fmt.Fprintf(&b, "constexpr int THREADS = %d;\nconstexpr long long PARAMS = %d;\n", Threads, g.plan.Params)
	for _, name := range []string{"base", "conv", "sweep", "loss", "symplectic", "diagonal", "noise"} {
		text, err := templates.ReadFile("kernels/" + name + ".cuh")
		if err != nil {
			panic(err)
		}
		b.Write(text)
	}
	for i, body := range g.bodies {
		fmt.Fprintf(&b, entry, i, body, g.Entries[i])
	}
	return b.String()
}

func identifier(name string) string { return strings.ReplaceAll(name, "-", "_") }

func activation(act flat.Activation) string {
	return fmt.Sprintf("__device__ static float act(float x) { return act::%s(x); }", identifier(act.String()))
}

func flag(b bool) int {
	if b {
		return 1
	}
	return 0
}

func ceilDiv(a, b int) int { return (a + b - 1) / b }
