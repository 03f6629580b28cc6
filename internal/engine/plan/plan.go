// Package plan lowers a model to a list of fused steps over numbered values.
// It knows nothing of vectors or devices: each back end chooses a layout for
// the values, and lets [Plan.Place] pack them into its arena.
package plan

import "github.com/nograd-go/nograd/flat"

// Plan is the work for one sample.
type Plan struct {
	Steps  []Step // step i makes value i; the last is the model's output
	Params int
}

// Dims is a value's extent. The first axis of a shape is C, the last of
// several is W, and any between them are H.
type Dims struct{ C, H, W int }

// Size returns the number of elements.
func (d Dims) Size() int { return d.C * d.H * d.W }

func dimsOf(s flat.Shape) Dims {
	if len(s) == 1 {
		return Dims{s[0], 1, 1}
	}
	return Dims{s[0], s[1 : len(s)-1].Size(), s[len(s)-1]}
}

// Op is a kind of step.
type Op int

// The kinds of step.
const (
	Load       Op = iota // read the sample, then Affine with one Mean and Scale
	Conv                 // also a dense layer on a vector: its window is the whole input
	Dense                // a dense layer along W
	MaxPool              // padding is skipped
	AvgPool              // padding counts as zeros
	Affine               // (x − Mean[c]) × Scale[c], then × γ[c] + β[c] if Normed
	Softmax              // along the last axis: W, or C if AlongC
	LayerNorm            // likewise
	Diagonal             // likewise
	Symplectic           // a chain of Kicks on a vector
	Add                  // of two values
	Copy                 // the same elements in row-major order, in new Dims
)

// None marks an absent parameter.
const None = -1

// Step makes one value. Its Dims leave out trailing rows and columns that no later step reads.
type Step struct {
	Op   Op
	In   []int // the values that it reads
	Dims Dims
	Act  flat.Activation // applied last

	Y, X         flat.Window // of Conv and the pools
	PoolY, PoolX flat.Window // a max-pool fused into a Conv, with no padding; else windows of one
	Groups       int
	Weight, Bias int // offsets in the parameter vector
	Mean, Scale  []float32
	AlongC       bool

	// A batch norm, which a Conv may have taken in: its sums go through Affine before they are pooled.
	Normed      bool
	Gamma, Beta int // offsets in the parameter vector, also for LayerNorm
	Eps         float32

	Kept     int // of a Diagonal, whose V is at Weight and alpha at Bias
	Softness float64
	Kicks    []Kick

	// Tensors are all the parameters that the step reads. Those of a Conv or
	// Dense step have one entry of their first axis for each output channel.
	Tensors []flat.Tensor
}

// Kick is a SympNet layer: half Out of the vector gains H·Kᵀ(a ⊙ Act(K·x + b)), where x is the other half.
type Kick struct {
	Out   int // 0 or 1
	H     float32
	Width int
	K     int // offset in the parameter vector; a and b follow
	Act   flat.Activation
}

// Output returns the extent of the model's output.
func (p *Plan) Output() Dims { return p.Steps[len(p.Steps)-1].Dims }

// Input returns the extent of the first value that s reads.
func (p *Plan) Input(s *Step) Dims { return p.Steps[s.In[0]].Dims }

// Taps returns the number of weights that go into each sum of s.
func (p *Plan) Taps(s *Step) int {
	switch s.Op {
	case Conv:
		return p.Input(s).C / s.Groups * s.Y.Kernel * s.X.Kernel
	case Dense:
		return p.Input(s).W
	}
	return 0
}

// Flat reports whether s is a dense layer whose k'th weight meets the k'th element of its input.
func (p *Plan) Flat(s *Step) bool {
	if s.Op != Conv {
		return false
	}
	in := p.Input(s)
	covers := func(w flat.Window, length int) bool { return w.Kernel == length && w.Pad == 0 && w.Dilation == 1 }
	return s.Groups == 1 && s.Dims.H*s.Dims.W*s.Window() == 1 && covers(s.Y, in.H) && covers(s.X, in.W)
}

// Width returns the length of the axis that a step along the last axis makes.
func (s *Step) Width() int {
	if s.AlongC {
		return s.Dims.C
	}
	return s.Dims.W
}

// Statistics returns Mean and Scale in pairs.
func (s *Step) Statistics() (pairs []float32) {
	for c, mean := range s.Mean {
		pairs = append(pairs, mean, s.Scale[c])
	}
	return pairs
}

// Window returns the number of sums that a Conv or Dense step pools into each output.
func (s *Step) Window() int { return s.PoolY.Kernel * s.PoolX.Kernel }

// Reach returns how many rows and columns of its input, counted from the first
// real one, a windowed step spans. Any past the input's own are padding.
func (s *Step) Reach() (h, w int) {
	return reach(reach(s.Dims.H, s.PoolY), s.Y), reach(reach(s.Dims.W, s.PoolX), s.X)
}

func reach(outputs int, w flat.Window) int {
	return (outputs-1)*w.Stride + (w.Kernel-1)*w.Dilation + 1 - w.Pad
}

// StepMultiplyAdds returns the multiply-adds that s executes.
func (p *Plan) StepMultiplyAdds(s *Step) int64 {
	n := int64(s.Dims.Size()) * int64(s.Window()) * int64(p.Taps(s))
	if s.Op == Diagonal { // at least
		n = int64(s.Dims.Size()/s.Width()) * int64(s.Kept) * int64(s.Tensors[0].Shape[1])
	}
	for _, k := range s.Kicks {
		n += int64(k.Width) * int64(s.Dims.C)
	}
	return n
}

// Work returns the operations of s, in units of about one multiply-add.
func (p *Plan) Work(s *Step) int64 {
	each := int64(4)
	if s.Op == MaxPool || s.Op == AvgPool {
		each *= int64(s.Y.Kernel) * int64(s.X.Kernel)
	}
	if s.Act != flat.Identity && s.Act != flat.ReLU {
		each += 16
	}
	for _, k := range s.Kicks {
		each += int64(24*k.Width+s.Dims.C-1) / int64(s.Dims.C)
	}
	return p.StepMultiplyAdds(s) + each*int64(s.Dims.Size())
}

// MultiplyAdds returns the multiply-adds that the plan executes.
func (p *Plan) MultiplyAdds() (n int64) {
	for i := range p.Steps {
		n += p.StepMultiplyAdds(&p.Steps[i])
	}
	return n
}
