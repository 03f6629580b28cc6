package kernel

import (
	"encoding/binary"

	"github.com/nograd-go/nograd/internal/engine/scalar"
	"github.com/nograd-go/nograd/internal/memory"
)

// MaxLanes is the widest vector of any set.
const MaxLanes = 16

// Set is the kernels of one instruction set.
type Set struct {
	Name      string
	Registers int // how many of RegisterA and RegisterB the interpreters have
	Lanes     int

	Blocks      []Block
	ByteBlocks  []ByteMACFunc // for one channel, two, and so on
	ByteChannel ByteChannelFunc

	Apply [scalar.Count]ApplyFunc              // for each function of one argument but the identity
	Dense [DenseBlocks][scalar.Count]DenseFunc // for the identity and the usual activations

	Interpret, InterpretFew InterpretFunc
	Copy                    CopyFunc
	LoadFloats, LoadBytes   LoadFunc

	Dot      DotFunc
	Band     BandFunc
	Cross    CrossFunc
	Prefetch prefetchFunc

	transpose   transposeFunc
	hasNaN      hasNaNFunc
	norms       normsFunc
	normal      normalFunc
	normalBlock normalBlockFunc
	addScaled   combineFunc
	addProduct  combineFunc
	perturb     combineFunc
	clamp       combineFunc
	mirror      mirrorFunc
	adam        adamFunc
}

// Block is a MAC kernel that keeps Channels × Positions sums in registers.
// A pooled one stores only the largest sum of each channel.
type Block struct {
	Channels, Positions int
	Pooled              bool
	Run                 MACFunc
}

// Block returns the kernel of that shape, or nil.
func (s *Set) Block(channels, positions int, pooled bool) MACFunc {
	for _, b := range s.Blocks {
		if b.Channels == channels && b.Positions == positions && b.Pooled == pooled {
			return b.Run
		}
	}
	return nil
}

// MaxChannels returns the channels of the largest block over that many
// positions, or zero if there is none. All smaller blocks exist too.
func (s *Set) MaxChannels(positions int) int {
	most := 0
	for _, b := range s.Blocks {
		if b.Positions == positions {
			most = max(most, b.Channels)
		}
	}
	return most
}

// Multiply computes m, which has an even number of positions, for so many channels. It sets m.Blocks, and leaves the rest as it was.
func (s *Set) Multiply(m *MAC, out, in, weights []float32, channels int) {
	const positions = 2
	first, most := m.Weights, s.MaxChannels(positions)
	for c, left := 0, (channels+most-1)/most; left > 0; left -= m.Blocks {
		size := (channels - c + left - 1) / left // The first blocks may have one channel more than the others.
		m.Weights, m.Blocks = first+c*m.RowStride, channels-c-(size-1)*left
		s.Block(size, positions, false)(m, out[c*m.OutStride:], in, weights, len(m.In)/positions)
		c += size * m.Blocks
	}
	m.Weights = first
}

// Turn copies so many values, a multiple of four, from each of eight rows: value i of the row at src[rows[r]] goes to dst[i*stride+r].
func (s *Set) Turn(dst, src []float32, rows []int32, values, stride int) {
	var starts [8]int
	for r, at := range rows[:8] {
		starts[r] = 4 * int(at)
	}
	s.transpose(memory.Words(dst), memory.Bytes(src), starts, values, stride)
}

// Transpose puts samples in the lanes. Lane r of vector i of dst becomes the
// i'th 32-bit word of the size bytes at src[rows[r]]; a last, partial word is
// filled with zeros.
func (s *Set) Transpose(dst []uint32, src []byte, rows *[MaxLanes]int, size int) {
	whole := size / 16 * 4
	if whole > 0 {
		for r := 0; r < s.Lanes; r += 8 {
			s.transpose(dst[r:], src, [8]int(rows[r:]), whole, s.Lanes)
		}
	}
	if 4*whole == size {
		return
	}
	for r, start := range rows[:s.Lanes] {
		rest, at := src[start+4*whole:start+size], whole*s.Lanes+r
		for ; len(rest) >= 4; rest, at = rest[4:], at+s.Lanes {
			dst[at] = binary.LittleEndian.Uint32(rest)
		}
		if len(rest) > 0 {
			var word [4]byte
			copy(word[:], rest)
			dst[at] = binary.LittleEndian.Uint32(word[:])
		}
	}
}
