package eval

import (
	"fmt"
	"math"
	"slices"
	"sync"

	"github.com/nograd-go/nograd/flat"
	"github.com/nograd-go/nograd/internal/check"
	"github.com/nograd-go/nograd/internal/engine/kernel"
	"github.com/nograd-go/nograd/internal/seed"
)

// MaxRank is the largest rank of a [LowRank].
const MaxRank = 64

// A Matrix is a part of the parameter vector, in row-major order.
type Matrix struct {
	Offset  int `json:"offset"`
	Rows    int `json:"rows"`
	Columns int `json:"columns"`
}

func (m Matrix) end() int { return m.Offset + m.Rows*m.Columns }

// Matrices returns a model's tensors of several rows and columns. A convolution has a row for each output channel.
func Matrices(model *flat.Model) (matrices []Matrix) {
	for _, t := range model.Tensors() {
		if len(t.Shape) > 1 && t.Shape[0] > 1 && t.Shape[1:].Size() > 1 {
			matrices = append(matrices, Matrix{t.Offset, t.Shape[0], t.Shape[1:].Size()})
		}
	}
	return matrices
}

// LowRank is a [Gaussian] in which the noise of each matrix is a sum of Rank products a·bᵀ of normal
// vectors, over √Rank. A [Pool] then computes a first layer's product with the mean once for all members.
// Its losses differ by rounding from those of the same members as [Rows].
type LowRank struct {
	Gaussian
	Matrices []Matrix // in order
	Rank     int
}

// Check returns why the rank or the matrices do not suit vectors of that length.
func (l *LowRank) Check(dim int) error {
	if l.Rank < 1 || l.Rank > MaxRank {
		return fmt.Errorf("the rank is %d; expected 1 to %d", l.Rank, MaxRank)
	}
	end := 0
	for i, m := range l.Matrices {
		if m.Offset < end || m.Offset > dim || m.Rows < 1 || m.Columns < 1 || m.Rows > (dim-m.Offset)/m.Columns {
			return fmt.Errorf("matrix %d is %v; expected one after the last, within %d parameters", i, m, dim)
		}
		end = m.end()
	}
	return nil
}

// Dim returns the length of l.Mean. It panics if l's other fields disagree.
func (l *LowRank) Dim() int {
	if err := l.Check(l.Gaussian.Dim()); err != nil {
		panic("nograd: " + err.Error())
	}
	return len(l.Mean)
}

var factorRooms = sync.Pool{New: func() any { return new([]float32) }}

// Member stores member i in dst.
func (l *LowRank) Member(i int, dst []float32) {
	check.Length("dst", len(dst), l.Dim())
	l.checkMember(i)
	room := factorRooms.Get().(*[]float32)
	defer factorRooms.Put(room)
	*room = slices.Grow(*room, l.room())
	l.draw(i, dst, 0, len(dst), *room)
}

// Factors stores a part of the noise of member i's matrix m, before it is mirrored. The whole is a, then b, for one product after another. dst[0] is its value first.
func (l *LowRank) Factors(dst []float32, i int, m Matrix, first int) {
	stream, _ := l.stream(i)
	kernel.Must().Normal(dst, seed.Derive(l.Seed, uint64(m.Offset)), stream, first)
}

// room returns the length of the longest factors.
func (l *LowRank) room() (n int) {
	for _, m := range l.Matrices {
		n = max(n, l.Rank*(m.Rows+m.Columns))
	}
	return n
}

// draw stores a span of member i, and the whole of any matrix that this reaches into, in their places in dst.
func (l *LowRank) draw(i int, dst []float32, from, to int, room []float32) {
	set, scale := kernel.Must(), float32(1/math.Sqrt(float64(l.Rank)))
	_, sign := l.stream(i)
	for _, m := range l.Matrices {
		if m.end() <= from || m.Offset >= to {
			continue
		}
		l.Gaussian.draw(i, dst, min(from, m.Offset), m.Offset)
		noise, factors := dst[m.Offset:m.end()], room[:l.Rank*(m.Rows+m.Columns)]
		l.Factors(factors, i, m, 0)
		for clear(noise); len(factors) > 0; factors = factors[m.Rows+m.Columns:] {
			for row, a := range factors[:m.Rows] {
				set.AddScaled(noise[row*m.Columns:][:m.Columns], factors[m.Rows:], scale*a)
			}
		}
		l.place(noise, m.Offset, sign)
		from = m.end()
	}
	l.Gaussian.draw(i, dst, min(from, to), to)
}

// drawLeft stores the vectors a of those matrices end to end, scaled so that their products are what member i adds to the mean.
// Sigma must be the same throughout each.
func (l *LowRank) drawLeft(i int, dst []float32, matrices []Matrix) {
	_, sign := l.stream(i)
	for _, m := range matrices {
		scale := sign * l.Sigma[m.Offset] * float32(1/math.Sqrt(float64(l.Rank)))
		for r := range l.Rank {
			l.Factors(dst[:m.Rows], i, m, r*(m.Rows+m.Columns))
			for row := range m.Rows {
				dst[row] *= scale
			}
			dst = dst[m.Rows:]
		}
	}
}

// drawRight stores the vectors b: for each of those matrices, room for so many streams of noise, filled with those of the population.
func (l *LowRank) drawRight(dst []float32, matrices []Matrix, streams int) {
	for _, m := range matrices {
		for i, filled := 0, 0; i < l.Size; i++ {
			for r := 0; r < l.Rank && l.streamNumber(i)*l.Rank+r == filled; r, filled = r+1, filled+1 {
				l.Factors(dst[filled*m.Columns:][:m.Columns], i, m, r*(m.Rows+m.Columns)+m.Rows)
			}
		}
		dst = dst[streams*l.Rank*m.Columns:]
	}
}

// streamNumber counts from the first member's.
func (l *LowRank) streamNumber(i int) int {
	first, _ := l.stream(0)
	own, _ := l.stream(i)
	return int(own - first)
}
