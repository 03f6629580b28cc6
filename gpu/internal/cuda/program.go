// Package cuda turns a plan into CUDA C, and says how to launch each kernel.
// It needs no driver: it prints the plan's loops, and writes the sizes of a few templates.
package cuda

import (
	"embed"
	"fmt"
	"slices"
	"strings"

	"github.com/nograd-go/nograd/internal/engine/plan"
	"github.com/nograd-go/nograd/internal/engine/scalar"
	"github.com/nograd-go/nograd/internal/files/array"
)

// Sizes that the kernels are written for.
const (
	Lanes   = 32  // samples in a tile
	Threads = 128 // in a block
	warps   = Threads / Lanes

	fullCard = 264 // blocks: two for each multiprocessor of an H100
)

// Flags of the kernels that make members.
const (
	Mirrored = 1 << iota
	Bounded
)

// Options are those that NVRTC needs. Without the second, noise would differ from the host's. The third logs spills.
var Options = []string{"-std=c++17", "--fmad=false", "--ptxas-options=-v"}

//go:embed kernels/*.cuh
var templates embed.FS

// Args are the arguments of every kernel, eight bytes each. The first eight are device addresses.
type Args struct {
	Out, In, Other, Params, Table uint64
	Constants, Scratch            uint64 // the program's Table; the members' hoisted numbers
	Stop                          uint64 // a word of the host's, which ends long loops if it is not zero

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
	Scratch int // index of its selection or its sums in a member's scratch

	// Each run of tiles takes that many warps, and the grid is repeated so many times.
	tiles, warps, repeats int

	narrow *Kernel // if not nil, gives the same bits with more blocks
}

// For returns the kernel that serves best for so many tiles of so many members.
func (k Kernel) For(tiles, members int) Kernel {
	if k.narrow != nil && k.Blocks(tiles)*members < fullCard {
		return *k.narrow
	}
	return k
}

// Blocks returns the width of the grid for a number of tiles.
func (k Kernel) Blocks(tiles int) int {
	return ceilDiv(ceilDiv(tiles, k.tiles)*k.warps, warps) * k.repeats
}

// Addition is a kernel that serves a step of the plan, and is launched as for one tile.
type Addition struct {
	Kernel
	Step *plan.Step
}

// Program is the kernels of one problem.
type Program struct {
	Params  int // the length of a member
	Entries []string
	Table   []float32 // constants, for the device's memory; the plan's come first
	Parts   int       // into which Norms divides a member
	Scratch int       // words that each member needs: its hoisted numbers, then selections and sums

	Values              []Value
	OwnSize, SharedSize int // floats of one sample, in the two kinds of value

	Steps      [][]Kernel // by step of the plan, unless it has episodes
	Whole      *Kernel    // does all the steps that are not shared, or is nil
	Episodes   Kernel
	Selections []Addition // find the diagonals that a member selects
	Averages   []Addition // turn sums into averages

	// These are launched as for one tile. The last two exist only with a loss.
	PerMember, PerBatch []Kernel
	Norms, Reduce       Kernel

	// These make members and sum their noise, and exist only with a loss. They are launched with a tile for each 32 threads.
	Gaussian, LowRank, Factors, SumNoise, SumLowRank Kernel

	plan   *plan.Plan
	bodies []string
	index  map[string]int
}

// New writes the kernels for a plan and its data. labels may be the zero Array if the plan has no loss.
func New(p *plan.Plan, inputs, labels array.Array) *Program {
	return newProgram(p, inputs, labels, false)
}

// General is [New] with a launch for each step, and a thread for each episode. The losses have the same bits.
func General(p *plan.Plan, inputs, labels array.Array) *Program {
	return newProgram(p, inputs, labels, true)
}

func newProgram(p *plan.Plan, inputs, labels array.Array, general bool) *Program {
	g := &Program{Params: p.Params, plan: p, index: map[string]int{}, Table: slices.Clone(p.Constants), Parts: min(256, 1+p.Params/(64*Threads))}
	g.reserve(p.HoistedSize)
	if p.Episode != nil {
		var t *team
		if !general {
			t = g.chooseTeam(inputs.Len())
		}
		g.Episodes = g.episodes(inputs.Width(), t)
	} else {
		g.placeValues()
		for i := range p.Steps {
			g.Steps = append(g.Steps, g.step(i, inputs, labels))
		}
		if !general && p.Loss.Terms > 0 && p.Ports == nil {
			g.Whole = g.whole()
		}
	}
	g.PerMember, g.PerBatch = g.loops(slices.Concat(p.Once, p.PerMember), true), g.loops(p.PerBatch, true)
	if p.Loss.Terms > 0 {
		noise := func(template string) Kernel {
			return g.kernel(template, sizes{"MIRRORED": Mirrored, "BOUNDED": Bounded}, "", 1)
		}
		g.Gaussian, g.LowRank, g.Factors = noise("gaussian"), noise("lowRank"), noise("factors")
		g.SumNoise, g.SumLowRank = noise("sumNoise"), noise("sumLowRank")
		g.Norms = g.kernel("norms", sizes{"PARTS": g.Parts}, "", g.Parts*warps)
		g.Reduce = g.kernel("reduce", sizes{"PARTS": g.Parts}, "", 1)
	}
	return g
}

// reserve returns the index of so many words of scratch, which can hold doubles.
func (g *Program) reserve(words int) int {
	start := g.Scratch
	g.Scratch += words + words%2
	return start
}

// sizes are the constants of a kernel.
type sizes map[string]int

// declare returns a struct of the sizes and of some functions.
func (s sizes) declare(name, functions string) string {
	var fields []string
	for name, value := range s {
		fields = append(fields, fmt.Sprintf("%s = %d", name, value))
	}
	slices.Sort(fields)
	return fmt.Sprintf("struct %s {\n  static constexpr int %s;\n  %s\n};\n", name, strings.Join(fields, ", "), functions)
}

// kernel adds an instance of a template that takes so many warps for each tile.
func (g *Program) kernel(template string, s sizes, functions string, warps int, table ...float32) Kernel {
	return g.add(template, s.declare("S", functions)+fmt.Sprintf("__device__ inline void run(const Args &a) { %s<S>(a); }\n", template), warps, table)
}

// add gives the body an entry point, unless the same body has one.
func (g *Program) add(name, body string, warps int, table []float32) Kernel {
	if _, ok := g.index[body]; !ok {
		g.index[body] = len(g.bodies)
		g.Entries, g.bodies = append(g.Entries, fmt.Sprintf("%s_%d", name, len(g.bodies))), append(g.bodies, body)
	}
	k := Kernel{Entry: g.index[body], Table: len(g.Table), tiles: 1, warps: warps, repeats: 1}
	g.Table = append(g.Table, table...)
	return k
}

const entry = `
namespace k%[1]d {
%[2]s}
extern "C" __global__ void __launch_bounds__(%[4]s) %[3]s(float *out, const float *in, const float *other, const float *params,
    const float *table, const float *constants, float *scratch, const volatile unsigned *stop,
    i64 weight, i64 bias, i64 gamma, i64 beta, i64 tiles, i64 inTiles, i64 otherTiles, i64 samples, i64 first) {
  k%[1]d::run({out, in, other, params, table, constants, scratch, stop, weight, bias, gamma, beta, tiles, inTiles, otherTiles, samples, first});
}
`

// Source returns the CUDA C. It holds numbers and our own names, and no text from a model file.
func (g *Program) Source() string {
	var b strings.Builder
	fmt.Fprintf(&b, "constexpr int THREADS = %d;\nconstexpr long long PARAMS = %d, HOISTED = %d;\n", Threads, g.plan.Params, g.plan.HoistedSize)
	for _, name := range []string{"base", "functions", "load", "conv", "sums", "diagonal", "noise", "episode", "probe"} {
		text, err := templates.ReadFile("kernels/" + name + ".cuh")
		if err != nil {
			panic(err)
		}
		b.Write(text)
	}
	for i, body := range g.bodies {
		bounds := "THREADS"
		if name, _, _ := strings.Cut(g.Entries[i], "_"); name == scanKernel || name == teamKernel || name == wholeKernel {
			bounds += ", 1" // Otherwise the compiler spills registers, to make room for more blocks.
		}
		fmt.Fprintf(&b, entry, i, body, g.Entries[i], bounds)
	}
	return b.String()
}

func activation(f scalar.Func) string {
	return fmt.Sprintf("__device__ static float act(float x) { return fn::%s(x); }", f)
}

func flag(b bool) int {
	if b {
		return 1
	}
	return 0
}

func ceilDiv(a, b int) int { return (a + b - 1) / b }
