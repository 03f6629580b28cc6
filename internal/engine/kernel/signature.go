package kernel

// The generator type-checks this file alone, so it must import nothing.

// MAC describes a run of multiply-accumulates: a convolution or a dense layer,
// or one cache-sized piece of either. Every sum starts from its bias and takes
// the taps in order, so the way a layer is cut into runs never changes a bit.
type MAC struct {
	Taps []int32 // input offset of each weight in a row; a block of one position may have none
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

// ByteChannelFunc is a [MACFunc] for one channel and one group of four positions, whose inputs are still bytes. It widens
// them as a [LoadFunc] would, and stores none. Of the taps it reads only their number, which is a multiple of four.
type ByteChannelFunc func(m *MAC, out, params []float32, first, second, third, fourth []uint32, mean, scale float32)

// DenseFunc computes a dense layer and its activation, with the bits of a [MACFunc] and then an [ApplyFunc],
// for vectors of samples that lie the strides apart. There is a bias for each output. The vectors and the outputs
// fill whole register blocks. After each block of vectors, the weights and the biases move on by step.
type DenseFunc func(out, in, weights, biases []float32, inputs, vectors, inStride, outStride, step int)

// Register block i of a [DenseFunc] has 1<<i vectors, and as many outputs as make DenseSums sums.
const DenseBlocks, DenseSums = 3, 8

// Sweep describes a copy of rows of Width vectors each.
type Sweep struct {
	In, Out             []int32 // offset of each row
	Width               int
	InStride, OutStride int // distance between the vectors of a row
}

// CopyFunc copies the first rows of s, at least one.
type CopyFunc func(s *Sweep, out, in []float32, rows int)

// InterpretFunc runs a [Code] on groups of rows, at least one, from that row on.
// A row is one vector of each operand, and a group is the rows in the
// accumulator, which every instruction takes together.
//
// Operands lie in the spaces. The first holds slots of [Ways] vectors each, and
// its first slot is the interpreter's own.
type InterpretFunc func(code, tables []int32, spaces [][]float32, row, groups int)

// The rows in a group, for Set.Interpret and for Set.InterpretFew.
const Ways, FewWays = 8, 2

// The kinds of operand, and their words in an instruction. A table's entry for
// row r is r after its start, and that for a tap is counted back from its end.
const (
	Slot      = iota // its offset
	Number           // space, offset: one number for all rows and lanes
	Vectors          // space, start of a table of rows, end of a table of taps: a vector at the sum of their entries
	Numbers          // likewise, but one number for all lanes
	RegisterA        // none: like a slot, but in the processor's registers, if the set has room for it
	RegisterB
	kinds
)

// spaceWords is the size of a slice in words. An instruction holds a space's number times this.
const spaceWords = 6

// The opcodes. An instruction is its opcode, and then its operands.
const (
	opEnd     = iota           // go on with the next group
	opBegin                    // start a loop; a word holds minus its number of taps
	opNext                     // go on with the next tap, if there is one, at the distance in a word
	opAddWide                  // add the accumulator to sums in float64, whose halves fill a slot and the next
	opNarrow                   // round such sums into the accumulator
	opLoad                     // plus the kind
	opStore   = opLoad + kinds // plus the kind; Numbers takes the first lane

	// opApply plus forms × (3 × function + the accumulator's place among its arguments), plus
	// the kind of the first other argument, plus kinds × that of the second. The result goes to the accumulator.
	opApply = opStore + kinds
	forms   = kinds * kinds
)

// BandFunc computes outputs of a sparse, banded matrix, [BandWidth] neighbours at
// a time. A block has three entries in runs: its first tap, its number of taps,
// and the index of its weights, which are BandWidth for each tap. Inputs and
// outputs are [BandRows] vectors each. The one at offset o gains weight × in[origin + o + tap].
type BandFunc func(out, in, weights []float32, taps, runs []int32, origin int)

// The register block of a [BandFunc].
const BandWidth, BandRows = 6, 2

// Cross describes the products of two matrices that are each sample's own. Its fields are distances.
type Cross struct {
	LeftTap, RightTap int // between the terms of a sum
	Left, Right       int // between the rows of each side
	OutLeft, OutRight int // between the results for those
}

// CrossFunc computes blocks of [CrossLefts] by [CrossRights] sums of so many products, from zero and in order.
// Each block has three offsets: in left, in right and in out.
type CrossFunc func(c *Cross, out, left, right []float32, blocks []int32, taps int)

// The register block of a [CrossFunc].
const CrossLefts, CrossRights = 4, 2

// DotFunc adds to dst[i] the dot product of x and the weights from rows[i] on.
// The lengths of x and rows are multiples of [DotWidth], which is also the
// number of partial sums on every instruction set.
type DotFunc func(dst, weights, x []float32, rows []int32)

// DotWidth is the rows, and the columns, that a [DotFunc] takes at a time.
const DotWidth = 8

// prefetchFunc reads a word of each line of x, which brings it into the cache.
// Prefetch instructions in such numbers are mostly dropped.
type prefetchFunc func(x []float32)

// ApplyFunc applies a function to whole vectors. dst and src may be the same.
type ApplyFunc func(dst, src []float32)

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
	adamFunc        func(dst, momentum, energy, slope, stride []float32, rate float32)
	mirrorFunc      func(plus, minus, mean, sigma []float32) bool
)

const stripe = 32
