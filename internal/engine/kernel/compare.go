package kernel

import (
	"fmt"
	"math"
	"slices"

	"github.com/nograd-go/nograd/internal/engine/scalar"
	"github.com/nograd-go/nograd/internal/memory"
)

// trial is the input on which two sets are compared. The check at start-up
// uses the smallest; tests use many sizes, in memory that ends at guard pages.
type trial struct {
	size   int // taps, columns and vectors, at least one
	state  uint32
	floats func(n int) []float32
}

// compare runs every kernel of s beside its twin, and names the first that disagrees.
func compare(s, twin *Set, t trial) error {
	c := comparison{trial: t, sets: [2]*Set{s, twin}, lanes: s.Lanes}
	c.blocks()
	c.byteBlocks()
	c.copies()
	c.functions()
	c.interpreters()
	c.band()
	c.dot()
	c.cross()
	c.loads()
	c.params()
	return c.err
}

type comparison struct {
	trial
	sets  [2]*Set
	lanes int
	err   error
}

// random returns n values between −2 and 2.
func (c *comparison) random(n int) []float32 {
	x := c.floats(n)
	for i := range x {
		c.state = c.state*1664525 + 1013904223
		x[i] = float32(int32(c.state)) * 0x1p-30
	}
	return x
}

// offsets returns n multiples of step, in descending order.
func (c *comparison) offsets(n, step int) []int32 {
	at := memory.As[int32](c.floats(n))
	for i := range at {
		at[i] = int32((n - 1 - i) * step)
	}
	return at
}

// check gives each set the same n values to overwrite, and compares what is left.
func (c *comparison) check(name string, n int, run func(s *Set, out []float32)) {
	got, want := c.random(n), c.floats(n)
	copy(want, got)
	run(c.sets[0], got)
	run(c.sets[1], want)
	for i, w := range want {
		same := got[i] == w || got[i] != got[i] && w != w
		if !same && !(math.Abs(float64(got[i]-w)) <= 2e-5*(1+math.Abs(float64(w)))) && c.err == nil {
			c.err = fmt.Errorf("the %s kernel gives %g where plain Go gives %g", name, got[i], w)
		}
	}
}

func (c *comparison) blocks() {
	taps, groups := c.size+1, c.size
	for i, b := range c.sets[0].Blocks {
		m := &MAC{Blocks: 1 + (c.size+1)%2, RowStride: taps + 1, OutStride: c.lanes, Flags: (i + c.size) % 16}
		channels, outputs := m.Blocks*b.Channels, groups*b.Positions
		m.Taps, m.In, m.Weights = c.offsets(taps, c.lanes), c.offsets(outputs, c.lanes), channels+1
		in, params := c.random((outputs+taps-1)*c.lanes), c.random(channels*(taps+2))
		m.Norm, m.Gamma, m.Beta = c.random(2*channels), 1, len(params)-channels
		if b.Pooled {
			outputs, m.Flags = groups, m.Flags&^Resume
		}
		m.Out = c.offsets(outputs, channels*c.lanes)
		c.check("multiply-accumulate", outputs*channels*c.lanes, func(s *Set, out []float32) {
			s.Block(b.Channels, b.Positions, b.Pooled)(m, out, in, params, groups)
		})
	}
}

func (c *comparison) byteBlocks() {
	taps := 4 * c.size
	first, second := memory.Words(c.random(c.size*c.lanes)), memory.Words(c.random(c.size*c.lanes))
	for i := range c.sets[0].ByteBlocks {
		channels := i + 1
		m := &MAC{Taps: c.offsets(taps, c.lanes), In: c.offsets(2, taps*c.lanes), Out: c.offsets(2, channels*c.lanes)}
		slices.Reverse(m.Taps)
		m.Blocks, m.Weights, m.RowStride, m.OutStride, m.Flags = 1, channels, taps, c.lanes, (i+c.size)%16
		params, sums := c.random(channels*(taps+1)), 2*channels*c.lanes
		m.Norm = c.random(2 * channels)
		c.check("byte multiply-accumulate", sums+2*taps*c.lanes, func(s *Set, out []float32) {
			s.ByteBlocks[i](m, out, out[sums:], params, first, second, 100, 0x1p-9)
		})
	}
	m := &MAC{Taps: c.offsets(5*taps, c.lanes), Out: c.offsets(4, c.lanes), Blocks: 1, Weights: 1, Flags: c.size % 16, Norm: c.random(2)}
	params, words := c.random(5*taps+1), memory.Words(c.random((5*c.size+3)*c.lanes))
	c.check("a channel of bytes", 4*c.lanes, func(s *Set, out []float32) {
		s.ByteChannel(m, out, params, words, words[c.lanes:], words[2*c.lanes:], words[3*c.lanes:], 100, 0x1p-9)
	})
}

func (c *comparison) copies() {
	rows, width := c.size, c.size+1
	w := &Sweep{In: c.offsets(rows, c.lanes), InStride: rows * c.lanes, Out: c.offsets(rows, width*c.lanes), OutStride: c.lanes, Width: width}
	in := c.random(rows * width * c.lanes)
	c.check("copy", len(in), func(s *Set, out []float32) { s.Copy(w, out, in, rows) })
}

func (c *comparison) functions() {
	const step = 3
	inputs, outputs, vectors := c.size+1, DenseSums*(1+c.size/9), 1<<(DenseBlocks-1)*(1+c.size/9)
	in, weights, biases := c.random(vectors*inputs*c.lanes), c.random(inputs*outputs+step*(vectors-1)), c.random(outputs+step*(vectors-1))
	for f := range scalar.Count {
		if n := min(len(in), (c.size+8)*c.lanes); c.sets[0].Apply[f] != nil {
			c.check(f.String(), n, func(s *Set, out []float32) { s.Apply[f](out, in) })
		}
		for block := 0; block < DenseBlocks && c.sets[0].Dense[block][f] != nil; block++ {
			c.check("dense "+f.String(), vectors*outputs*c.lanes, func(s *Set, out []float32) {
				s.Dense[block][f](out, in, weights, biases[:outputs], inputs, vectors, inputs*c.lanes, outputs*c.lanes, step)
			})
		}
	}
}

func (c *comparison) dot() {
	n := c.size * DotWidth
	rows, x, weights := c.offsets(n, 1), c.random(n), c.random(2*n-1)
	c.check("dot", n, func(s *Set, out []float32) { s.Dot(out, weights, x, rows) })
}

func (c *comparison) band() {
	n, runs := c.size, memory.As[int32](c.floats(9))
	copy(runs, []int32{0, int32(n), 1, 0, 0, 0, int32(n - 1), 1, 0})
	taps, in, weights := c.offsets(n, BandRows*c.lanes), c.random(max(n-1+BandWidth, 3*BandWidth)*BandRows*c.lanes), c.random(n*BandWidth+1)
	c.check("band", 3*BandWidth*BandRows*c.lanes, func(s *Set, out []float32) {
		s.Prefetch(in)
		s.Band(out, in, weights, taps, runs, 0)
	})
}

func (c *comparison) loads() {
	n := 32 + c.size
	at, tile := c.offsets(n, c.lanes), memory.As[uint32](c.floats(n*c.lanes))
	load := func(s *Set, f LoadFunc, out []float32, size int) {
		c.state = 1
		src := memory.Bytes(c.random(size * c.lanes / 4))
		var rows [MaxLanes]int
		for r := range c.lanes {
			rows[r] = (c.lanes - 1 - r) * size
		}
		words := tile[len(tile)-(size+3)/4*c.lanes:]
		clear(words)
		s.Transpose(words, src, &rows, size)
		f(out, words, at, 0.5, 0.25)
	}
	c.check("float load", n*c.lanes, func(s *Set, out []float32) { load(s, s.LoadFloats, out, 4*n) })
	c.check("byte load", n*c.lanes, func(s *Set, out []float32) { load(s, s.LoadBytes, out, n) })
}

func (c *comparison) cross() {
	n, lanes := c.size, c.lanes
	left, right := c.random((CrossLefts+1)*n*lanes), c.random(n*CrossRights*lanes)
	cross := Cross{LeftTap: lanes, Left: n * lanes, RightTap: CrossRights * lanes, Right: lanes, OutLeft: lanes, OutRight: CrossLefts * lanes}
	blocks := []int32{0, 0, int32(CrossLefts * CrossRights * lanes), int32(n * lanes), 0, 0}
	c.check("cross", 2*CrossLefts*CrossRights*lanes, func(s *Set, out []float32) { s.Cross(&cross, out, left, right, blocks, n) })
}

func (c *comparison) params() {
	n := (c.size+1)*stripe + c.size%2
	x, y := c.random(n), c.random(n)
	c.check("add-scaled", n, func(s *Set, out []float32) { s.AddScaled(out, x, 0.3) })
	c.check("add-product", n, func(s *Set, out []float32) { s.AddProduct(out, x, y, 0.3) })
	c.check("perturb", n, func(s *Set, out []float32) { s.Perturb(out, x, y, -1) })
	c.check("mirror", 2*n+1, func(s *Set, out []float32) {
		if s.Mirror(out[:n], out[n:], x, y) {
			out[2*n] = 1
		}
	})
	c.check("clamp", n, func(s *Set, out []float32) { s.Clamp(out, x, y) })
	c.check("Adam", 3*n, func(s *Set, out []float32) {
		clear(out[2*n:])
		s.Adam(out[:n], out[n:], out[2*n:], x, y, 0.3)
	})
	c.check("noise", n, func(s *Set, out []float32) { s.Normal(out, 0xfeed_0123_4567_89ab, 7, c.size-1) })
	c.check("norms", 2, func(s *Set, out []float32) {
		l1, l2 := s.Norms(x)
		out[0], out[1] = float32(l1), float32(l2)
	})
	y[c.size*13%n] = float32(math.NaN())
	c.check("NaN scan", 1, func(s *Set, out []float32) {
		if s.HasNaN(y) && !s.HasNaN(x) {
			out[0]++
		}
	})
}
