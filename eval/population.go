package eval

import (
	"fmt"
	"slices"

	"github.com/nograd-go/nograd/internal/check"
	"github.com/nograd-go/nograd/internal/engine/kernel"
)

// A Population is a list of parameter vectors, which are made on demand.
// Every back end has a fast path for [*Rows] and [*Gaussian].
type Population interface {
	// Len returns the number of members.
	Len() int

	// Dim returns the length of each.
	Dim() int

	// Member stores member i in dst. Many goroutines call it at once.
	Member(i int, dst []float32)
}

// Rows is a population held as the rows of a matrix.
type Rows struct {
	data   []float32
	n, dim int
}

// NewRows returns the n rows of data, which it does not copy, so the caller may
// change them between evaluations. Nil data is replaced by zeros.
func NewRows(n, dim int, data []float32) *Rows {
	return new(rowsOf(n, dim, data)) // This is inlined, so a caller that copies the result allocates nothing.
}

func rowsOf(n, dim int, data []float32) Rows {
	if n < 0 || dim < 0 {
		panic(fmt.Sprintf("nograd: a matrix of %d × %d", n, dim))
	}
	if data == nil {
		data = make([]float32, n*dim)
	}
	check.Length("the matrix", len(data), n*dim)
	return Rows{slices.Clip(data), n, dim}
}

// Len returns the number of rows.
func (r *Rows) Len() int { return r.n }

// Dim returns the length of a row.
func (r *Rows) Dim() int { return r.dim }

// Row returns row i itself, not a copy.
func (r *Rows) Row(i int) []float32 { return r.data[i*r.dim : (i+1)*r.dim : (i+1)*r.dim] }

// Member copies row i to dst.
func (r *Rows) Member(i int, dst []float32) {
	check.Length("dst", len(dst), r.dim)
	copy(dst, r.Row(i))
}

// Gaussian is a population of any size in the memory of two vectors: member i
// is Mean + Sigma ⊙ noise, where the noise depends on Seed and i alone.
type Gaussian struct {
	Mean  []float32
	Sigma []float32 // for each coordinate; zero freezes it
	Size  int
	Seed  uint64

	// First is added to each member's number, so that a population can be a part of a larger one.
	First int

	// Mirrored gives each odd member the noise of the one before it, negated.
	Mirrored bool

	// Members are moved into these bounds. Both are nil, or neither is.
	Lower, Upper []float32
}

// Len returns g.Size.
func (g *Gaussian) Len() int { return g.Size }

// Dim returns the length of g.Mean. It panics if g's other vectors disagree.
func (g *Gaussian) Dim() int {
	check.Length("Sigma", len(g.Sigma), len(g.Mean))
	if g.Lower != nil || g.Upper != nil {
		check.Length("Lower", len(g.Lower), len(g.Mean))
		check.Length("Upper", len(g.Upper), len(g.Mean))
	}
	return len(g.Mean)
}

// Member stores member i in dst.
func (g *Gaussian) Member(i int, dst []float32) {
	check.Length("dst", len(dst), g.Dim())
	g.checkMember(i)
	g.draw(i, dst, 0, len(dst))
}

func (g *Gaussian) checkMember(i int) {
	if i < 0 || i >= g.Size {
		panic(fmt.Sprintf("nograd: member %d of a population of %d", i, g.Size))
	}
}

// stream returns that of a member's noise, and its sign.
func (g *Gaussian) stream(i int) (stream uint32, sign float32) {
	if i += g.First; g.Mirrored {
		return uint32(i / 2), float32(1 - i%2*2)
	}
	return uint32(i), 1
}

// draw stores a span of member i in its place in dst.
func (g *Gaussian) draw(i int, dst []float32, from, to int) {
	stream, sign := g.stream(i)
	kernel.Must().Normal(dst[from:to], g.Seed, stream, from)
	g.place(dst[from:to], from, sign)
}

// drawPair stores a span of a mirrored pair, of which member i is the first, a piece at a time while its noise is in the cache.
// It reports whether the span may hold a NaN.
func (g *Gaussian) drawPair(i int, pair [2][]float32, from, to int) (doubtful bool) {
	const piece = 1024
	stream, _ := g.stream(i)
	for from < to {
		end := min(to, from/piece*piece+piece)
		plus, minus := pair[0][from:end], pair[1][from:end]
		kernel.Must().Normal(plus, g.Seed, stream, from)
		doubtful = kernel.Must().Mirror(plus, minus, g.Mean[from:], g.Sigma[from:]) || doubtful
		g.bound(plus, from)
		g.bound(minus, from)
		from = end
	}
	return doubtful || g.Lower != nil
}

// place turns the noise of the parameters from that one on into their values.
func (g *Gaussian) place(noise []float32, from int, sign float32) {
	kernel.Must().Perturb(noise, g.Mean[from:], g.Sigma[from:], sign)
	g.bound(noise, from)
}

func (g *Gaussian) bound(values []float32, from int) {
	if g.Lower != nil {
		kernel.Must().Clamp(values, g.Lower[from:], g.Upper[from:])
	}
}
