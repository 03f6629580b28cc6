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
	Load    Op = iota // read the sample, then Affine with one Mean and Scale
	Conv              // also a dense layer on a vector: its window is the whole input
	Dense             // a dense layer along W
	MaxPool           // padding is skipped
	AvgPool           // padding counts as zeros
	Affine            // (x − Mean[c]) × Scale[c]
	Softmax           // along W, or along C if AlongC
	Copy              // the same elements in row-major order, in new Dims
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

	// Tensors are all the parameters that the step reads. Those of a Conv or
	// Dense step have one entry of their first axis for each output channel.
	Tensors []flat.Tensor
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

// Width returns the length of the axis that a Softmax runs along.
func (s *Step) Width() int {
	if s.AlongC {
		return s.Dims.C
	}
	return s.Dims.W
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
	return int64(s.Dims.Size()) * int64(s.Window()) * int64(p.Taps(s))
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
	return p.StepMultiplyAdds(s) + each*int64(s.Dims.Size())
}

// MultiplyAdds returns the multiply-adds that the plan executes.
func (p *Plan) MultiplyAdds() (n int64) {
	for i := range p.Steps {
		n += p.StepMultiplyAdds(&p.Steps[i])
	}
	return n
}
