package kernel

// The generator type-checks this file alone, so it must import nothing.

// MAC describes a run of multiply-accumulates: a convolution or a dense layer,
// or one cache-sized piece of either. Every sum starts from its bias and takes
// the taps in order, so the way a layer is cut into runs never changes a bit.
type MAC struct {
	Taps []int32 // input offset of each weight in a row
	In   []int32 // input offset of each position
	Out  []int32 // output offset of each position, or of each group if pooled

	Weights   int // index in params of the first row of weights
	RowStride int // distance between rows of weights
	Bias      int // index in params of the first bias
	OutStride int // distance between output channels
	Blocks    int // number of register blocks of channels
	Flags     int

	Norm        []float32 // a mean and a scale for each channel
	Gamma, Beta int       // indices in params of the first channel's
}

// Flags of a MAC.
const (
	Biased = 1 << iota // sums start from the bias, not from zero
	Resume             // sums start from what the output holds; not when pooled
	ReLU               // negative results become zero
	Normed             // sums become (sum − mean)·scale·γ + β, before pooling
)

// MACFunc computes m for the given number of groups of positions, at least one.
type MACFunc func(m *MAC, out, in, params []float32, groups int)

// ByteMACFunc is a [MACFunc] for one register block and one group of two positions,
// whose inputs are still bytes. It stores them in in as a [LoadFunc] would, in time
// that the multiplications leave idle. The taps are a multiple of four, and adjoin from zero on.
type ByteMACFunc func(m *MAC, out, in, params []float32, first, second []uint32, mean, scale float32)

// DenseFunc computes a dense layer and its activation, with the bits of a [MACFunc]
// and then a [MapFunc], for a multiple of [DenseVectors] vectors of samples that
// lie the strides apart. There is a bias for each output, and those are a multiple of [DenseOutputs].
type DenseFunc func(out, in, weights, biases []float32, inputs, vectors, inStride, outStride int)

// The register block of a [DenseFunc].
const DenseOutputs, DenseVectors = 2, 4

// Sweep describes a pass over rows of Width vectors each.
type Sweep struct {
	In, Out             []int32 // offset of each row
	Width               int
	InStride, OutStride int // distance between the vectors of a row

	// For pooling: each input is the corner of a window.
	Rows, Columns           int
	RowStride, ColumnStride int

	Factor float32   // for sums, which are taken in float64: what each is multiplied by
	Affine []float32 // for affine maps: a mean and a scale for each column

	Gamma, Beta int // for norms: indices in extra of each column's weight and bias
	Eps         float32
	Other       []int32 // for additions: the offset of each row in extra, with the stride of in
}

// SweepFunc computes the first rows of s, at least one. extra holds parameters, or a second input.
type SweepFunc func(s *Sweep, out, in, extra []float32, rows int)

// KickFunc applies SympNet layers in place, to a multiple of [KickVectors]
// vectors of samples that lie stride apart. Each half of a sample has dim vectors.
//
// A layer is five entries of the table: the offsets of the half that it reads and
// of the half that it changes, the index of its K in params, its width, and the bits of its h.
type KickFunc func(state, params []float32, table []int32, dim, vectors, stride int)

// KickVectors is how many vectors go through a chain of layers side by side, to hide its latency.
const KickVectors = 4

// BandFunc computes outputs of a sparse, banded matrix, [BandWidth] neighbours at
// a time. A block has three entries in runs: its first tap, its number of taps,
// and the index of its weights, which are BandWidth for each tap. Inputs and
// outputs are [BandRows] vectors each. The one at offset o gains weight × in[origin + o + tap].
type BandFunc func(out, in, weights []float32, taps, runs []int32, origin int)

// The register block of a [BandFunc].
const BandWidth, BandRows = 6, 2

// DotFunc adds to dst[i] the dot product of x and the weights from rows[i] on.
// The lengths of x and rows are multiples of [DotWidth], which is also the
// number of partial sums on every instruction set.
type DotFunc func(dst, weights, x []float32, rows []int32)

// DotWidth is the rows, and the columns, that a [DotFunc] takes at a time.
const DotWidth = 8

// prefetchFunc reads a word of each line of x, which brings it into the cache.
// Prefetch instructions in such numbers are mostly dropped.
type prefetchFunc func(x []float32)

// MapFunc applies a function to whole vectors. dst and src may be the same.
type MapFunc func(dst, src []float32)

// LossFunc stores in dst the summed loss of each sample, for whole vectors of
// samples. Each has rows × width outputs. The target has as many values, or
// one class for each row.
type LossFunc func(dst []float64, out, target []float32, rows, width int, delta float32)

// LoadFunc sets the vector at dst[at[i]] to (value i of src − mean) × scale.
type LoadFunc func(dst []float32, src []uint32, at []int32, mean, scale float32)

// transposeFunc copies 32-bit words, a multiple of four, from each of the eight
// rows that start at src[rows[r]]: word i of row r goes to dst[i*stride+r].
type transposeFunc func(dst []uint32, src []byte, rows [8]int, words, stride int)

// The remaining kernels run along parameters. They take whole multiples of
// [stripe] values; the methods of Set take any length.
type (
	hasNaNFunc      func(x []float32) bool
	normsFunc       func(x []float32) [2 * 16]float64
	normalFunc      func(dst []float32, key0, key1, stream, counter uint32)
	normalBlockFunc func(key0, key1, stream, counter uint32) [stripe]float32
	combineFunc     func(dst, x, y []float32, a float32)
)

const stripe = 32
