// Package plan schedules a graph: it decides which nodes get memory, and fuses
// the rest into steps. It knows nothing of vectors or devices: each back end
// chooses a layout for the values, and lets [Plan.Place] pack them into its arena.
package plan

import (
	"github.com/nograd-go/nograd/internal/engine/graph"
	"github.com/nograd-go/nograd/internal/engine/scalar"
)

// Plan is the work for one sample, and the work that has been hoisted out of that.
type Plan struct {
	// Steps[:Forward] compute the model's output, and the rest its loss.
	// Steps[Final:] need the averages, which the steps before them collect.
	Steps          []Step
	Forward, Final int

	Values []Value
	Output int // the value
	Loss   Loss

	// Metrics are the values of the graph's. Each is a float64 like the loss's, but in an episode a float32.
	Metrics []int

	// Ports are the values of the graph's ports. They keep their room throughout.
	Ports []int

	// Episode, if not nil, repeats Steps[Forward:], and stands in for the output and the loss's value.
	Episode *Episode

	// What does not vary with the sample lies in an array of HoistedSize numbers. Loops fill
	// it once for all, for each parameter vector, and when a batch's averages are known.
	Once, PerMember, PerBatch []Loop
	HoistedSize               int

	// Grouped says that a Contract with weights in Params must be run for one member at a time; see [Paired].
	Grouped bool

	Params    int
	Constants []float32
}

// Value is an array that each sample has. Its Shape leaves out trailing entries that no step reads.
type Value struct {
	Dims
	Shape []int
	Step  int // that makes it, or None if it needs its room throughout
}

// Dims is a value's extent. The first axis of a shape is C, the last of
// several is W, and any between them are H.
type Dims struct{ C, H, W int }

// Size returns the number of elements.
func (d Dims) Size() int { return d.C * d.H * d.W }

func dimsOf(shape []int) Dims {
	switch len(shape) {
	case 0:
		return Dims{1, 1, 1}
	case 1:
		return Dims{shape[0], 1, 1}
	}
	return Dims{shape[0], graph.Size(shape[1 : len(shape)-1]), shape[len(shape)-1]}
}

// Space is where numbers lie: one of the constants below, or else the number of a value.
type Space int

// The spaces that all samples share.
const (
	Params Space = -1 - iota
	Constants
	Hoisted
)

// Op is a kind of step.
type Op int

// The kinds of step.
const (
	Load     Op = iota + 1 // (x − Mean[0]) × Scale[0], of the sample's row of a Table, from Offset on
	Contract               // over a window of all channels, or AlongW
	Bands                  // a graph.Diagonals, along W or else along C
	Lookup                 // a graph.Lookup in a table of so many Rows: its second input, or else in Weights at Weight
	Reshape                // the same elements in row-major order
	Draw                   // a graph.Draw, whose site is Start[0]
	Pick                   // a graph.Pick from Start on: of its input, or with none, of the sample's Rows
	Put                    // writes its second input into its first, which is also its output, from Start on
	Repeat                 // runs a Scan
	Loops
	Average // adds a value to sums, whose means will lie in Hoisted from Offset on
)

// None marks an absent bias or value.
const None = -1

// Step makes values from others.
type Step struct {
	Op      Op
	In, Out []int // only Loops and Repeat make several values
	Dims    Dims  // of the first
	Varies  graph.Varies
	Act     scalar.Func // applied last, by Contract and Bands

	Loops  []Loop
	Table  graph.Table
	Normal bool
	Rows   int
	Offset int
	Start  []graph.Index
	Scan   *Scan

	// Owner is the Repeat of the outermost scan that the step lies in, or else the step itself.
	// Times is how often the scans around it run it.
	Owner int
	Times int64

	// The sums of a Contract start from its second input if it has one, and else from its bias.
	AlongW       bool
	Y, X         graph.Window
	PoolY, PoolX graph.Window // of the largest sum, with no padding; else windows of one
	Groups       int
	Weights      Space // Params or Hoisted, or for a Lookup also Constants
	Weight, Bias int   // offsets there

	// If Normed, its sums become (sum − Mean[c]) × Scale[c] × γ[c] + β[c] before they are pooled.
	Normed      bool
	Mean, Scale []float32
	Gamma, Beta int // offsets in Params

	Kept     int // of Bands, whose diagonals are at Weight and their scores at Bias
	Softness float64

	// Reads covers all parameters that the step depends on, other than through its
	// inputs. If ByChannel, each output channel has an equal part of each span to itself.
	Reads     []Span
	ByChannel bool
}

// Span is a part of the parameter vector.
type Span struct{ Offset, Size int }

// Input returns the extent of the first value that s reads.
func (p *Plan) Input(s *Step) Dims { return p.Values[s.In[0]].Dims }

// Taps returns the number of weights that go into each sum of a Contract, and zero for other steps.
func (p *Plan) Taps(s *Step) int {
	switch {
	case s.Op != Contract:
		return 0
	case s.AlongW:
		return p.Input(s).W
	}
	return p.Input(s).C / s.Groups * s.Y.Kernel * s.X.Kernel
}

// Flat reports whether s is a Contract with one position, whose k'th weight meets the k'th element of its input.
func (p *Plan) Flat(s *Step) bool {
	if !s.Windowed() {
		return false
	}
	in := p.Input(s)
	covers := func(w graph.Window, length int) bool { return w.Kernel == length && w.Pad == 0 && w.Dilation == 1 }
	return s.Groups == 1 && s.Dims.H*s.Dims.W*s.Window() == 1 && covers(s.Y, in.H) && covers(s.X, in.W)
}

// Windowed reports whether s is a Contract over a window.
func (s *Step) Windowed() bool { return s.Op == Contract && !s.AlongW }

// Resumes reports whether the sums of a Contract start from a value.
func (s *Step) Resumes() bool { return s.Op == Contract && len(s.In) > 1 }

// Width returns the number of output channels of a Contract or of Bands.
func (s *Step) Width() int {
	if s.AlongW {
		return s.Dims.W
	}
	return s.Dims.C
}

// Diagonals returns the number of diagonals of Bands, and their length.
func (p *Plan) Diagonals(s *Step) (count, length int) {
	inputs := p.Input(s).Size() / (s.Dims.Size() / s.Width())
	return max(inputs, s.Width()), min(inputs, s.Width())
}

// Statistics returns Mean and Scale in pairs.
func (s *Step) Statistics() (pairs []float32) {
	for c, mean := range s.Mean {
		pairs = append(pairs, mean, s.Scale[c])
	}
	return pairs
}

// Window returns the number of sums that a Contract pools into each output.
func (s *Step) Window() int { return s.PoolY.Kernel * s.PoolX.Kernel }

// Reach returns how many rows and columns of its input, counted from the first
// real one, a windowed step spans. Any past the input's own are padding.
func (s *Step) Reach() (h, w int) {
	return reach(reach(s.Dims.H, s.PoolY), s.Y), reach(reach(s.Dims.W, s.PoolX), s.X)
}

func reach(outputs int, w graph.Window) int {
	return (outputs-1)*w.Stride + (w.Kernel-1)*w.Dilation + 1 - w.Pad
}
