package kernel

import (
	"encoding/binary"
	"math"
	"slices"

	"github.com/nograd-go/nograd/internal/engine/scalar"
)

// twin is a number of lanes. Its methods are the kernels in plain Go.
type twin int

// Plain returns the plain Go kernels for vectors of 8 or 16 lanes.
func Plain(lanes int) *Set {
	t := twin(lanes)
	s := &Set{
		Name: "go", Lanes: lanes, Registers: 2,
		Interpret: t.interpreter(Ways), InterpretFew: t.interpreter(FewWays),
		LoadFloats: t.loadFloats, LoadBytes: t.loadBytes,
		Dot: dotGo, Band: t.band, Cross: t.cross, Copy: t.copy, ByteChannel: t.byteChannel, Prefetch: func([]float32) {},
		transpose: transposeGo, hasNaN: hasNaNGo, norms: normsGo,
		normal: normalGo, normalBlock: normalBlockGo,
		addScaled: addScaledGo, addProduct: addProductGo, perturb: perturbGo, mirror: mirrorGo, clamp: clampGo, adam: adamGo,
	}
	for f := range scalar.Count {
		if f.Arity() == 1 {
			s.Apply[f] = apply(f)
			for block := range s.Dense {
				s.Dense[block][f] = t.dense(f, block)
			}
		}
	}
	for _, positions := range []int{1, 2, 4} {
		for channels := 1; channels <= min(8, 10-positions); channels++ {
			s.Blocks = append(s.Blocks, t.block(channels, positions, false))
			if positions > 1 {
				s.Blocks = append(s.Blocks, t.block(channels, positions, true))
			}
		}
	}
	for channels := 1; channels <= 8; channels++ {
		s.ByteBlocks = append(s.ByteBlocks, t.byteBlock(channels))
	}
	return s
}

func (t twin) byteBlock(channels int) ByteMACFunc {
	run := t.block(channels, 2, false).Run
	return func(m *MAC, out, in, params []float32, first, second []uint32, mean, scale float32) {
		t.loadBytes(in[m.In[0]:], first, m.Taps, mean, scale)
		t.loadBytes(in[m.In[1]:], second, m.Taps, mean, scale)
		run(m, out, in, params, 1)
	}
}

func (t twin) byteChannel(m *MAC, out, params []float32, first, second, third, fourth []uint32, mean, scale float32) {
	const most = 16 // taps at a time, so that their floats fit the stack
	var in [4 * most * MaxLanes]float32
	var taps [most]int32
	for k := range taps {
		taps[k] = int32(k * int(t))
	}
	positions := [4]int32{0, most * MaxLanes, 2 * most * MaxLanes, 3 * most * MaxLanes}
	for tap := 0; tap < len(m.Taps); tap += most {
		piece := *m
		piece.Taps, piece.In, piece.Weights = taps[:min(most, len(m.Taps)-tap)], positions[:], m.Weights+tap
		if tap > 0 {
			piece.Flags |= Resume
		}
		if tap+most < len(m.Taps) {
			piece.Flags &^= Normed | ReLU
		}
		for p, words := range [...][]uint32{first, second, third, fourth} {
			t.loadBytes(in[positions[p]:], words[tap/4*int(t):], piece.Taps, mean, scale)
		}
		t.multiply(&piece, out, in[:], params, 1, 1, 4, false)
	}
}

func (t twin) block(channels, positions int, pooled bool) Block {
	return Block{channels, positions, pooled, func(m *MAC, out, in, params []float32, groups int) {
		t.multiply(m, out, in, params, groups, channels, positions, pooled)
	}}
}

func (t twin) multiply(m *MAC, out, in, params []float32, groups, channels, positions int, pooled bool) {
	for g := range groups {
		for c := range m.Blocks * channels {
			for lane := 0; lane < int(t); lane += 8 {
				out := out[c*m.OutStride+lane:]
				var sums [4][8]float32
				for p := range positions {
					sums[p] = dot(m, out, in[lane:], params, c, g*positions+p)
				}
				if !pooled {
					for p := range positions {
						copy(out[m.Out[g*positions+p]:], sums[p][:])
					}
					continue
				}
				for p := 1; p < positions; p++ {
					for i, v := range sums[p] {
						sums[0][i] = scalar.Max.Of(sums[0][i], v, 0)
					}
				}
				copy(out[m.Out[g]:], sums[0][:])
			}
		}
	}
}

// dot returns eight lanes of one channel at one position.
func dot(m *MAC, out, in, params []float32, channel, position int) (sum [8]float32) {
	if m.Flags&Resume != 0 {
		sum = [8]float32(out[m.Out[position]:])
	} else if m.Flags&Biased != 0 {
		for i := range sum {
			sum[i] = params[m.Bias+channel]
		}
	}
	accumulate(&sum, params[m.Weights+channel*m.RowStride:], in[m.In[position]:], m.Taps)
	if m.Flags&Normed != 0 {
		for i, v := range sum {
			sum[i] = (v-m.Norm[2*channel])*m.Norm[2*channel+1]*params[m.Gamma+channel] + params[m.Beta+channel]
		}
	}
	if m.Flags&ReLU != 0 {
		for i, v := range sum {
			sum[i] = scalar.ReLU.Of(v, 0, 0)
		}
	}
	return sum
}

// accumulate adds to eight lanes a weight times an input for each tap, in order.
func accumulate(sum *[8]float32, weights, in []float32, taps []int32) {
	// Named sums stay in registers, where an array would not.
	a, b, c, d, e, f, g, h := sum[0], sum[1], sum[2], sum[3], sum[4], sum[5], sum[6], sum[7]
	for k, w := range weights[:len(taps)] {
		x := (*[8]float32)(in[taps[k]:])
		a, b, c, d = a+w*x[0], b+w*x[1], c+w*x[2], d+w*x[3]
		e, f, g, h = e+w*x[4], f+w*x[5], g+w*x[6], h+w*x[7]
	}
	*sum = [8]float32{a, b, c, d, e, f, g, h}
}

func (t twin) dense(f scalar.Func, block int) DenseFunc {
	taps := make([]int32, 64) // A longer row goes in pieces.
	for k := range taps {
		taps[k] = int32(k * int(t))
	}
	return func(out, in, weights, biases []float32, inputs, vectors, inStride, outStride, step int) {
		for sample := 0; sample < vectors*int(t); sample += 8 {
			v, lane := sample/int(t), sample%int(t)
			weights, biases := weights[v>>block*step:], biases[v>>block*step:v>>block*step+len(biases)]
			for c, b := range biases {
				sums := [8]float32{b, b, b, b, b, b, b, b}
				for k := 0; k < inputs; k += len(taps) {
					accumulate(&sums, weights[c*inputs+k:], in[v*inStride+k*int(t)+lane:], taps[:min(len(taps), inputs-k)])
				}
				for i, sum := range sums {
					out[v*outStride+c*int(t)+lane+i] = f.Of(sum, 0, 0)
				}
			}
		}
	}
}

func apply(f scalar.Func) ApplyFunc {
	return func(dst, src []float32) {
		for i := range dst {
			dst[i] = f.Of(src[i], 0, 0)
		}
	}
}

func (t twin) copy(s *Sweep, out, in []float32, rows int) {
	for r := range rows {
		for c := range s.Width {
			copy(out[int(s.Out[r])+c*s.OutStride:][:t], in[int(s.In[r])+c*s.InStride:])
		}
	}
}

func (t twin) cross(c *Cross, out, left, right []float32, blocks []int32, taps int) {
	for block := range slices.Chunk(blocks, 3) {
		for i := range CrossLefts * CrossRights {
			l, r := i/CrossRights, i%CrossRights
			sums := out[int(block[2])+l*c.OutLeft+r*c.OutRight:][:t]
			clear(sums)
			for k := range taps {
				x, y := left[int(block[0])+l*c.Left+k*c.LeftTap:], right[int(block[1])+r*c.Right+k*c.RightTap:]
				for lane := range sums {
					sums[lane] += x[lane] * y[lane]
				}
			}
		}
	}
}

func (t twin) band(out, in, weights []float32, taps, runs []int32, origin int) {
	t *= BandRows
	for o := range len(runs) / 3 * BandWidth {
		run, sums := runs[o/BandWidth*3:], out[o*int(t):][:t]
		for k, tap := range taps[run[0]:][:run[1]] {
			w := weights[int(run[2])+k*BandWidth+o%BandWidth]
			for lane, x := range in[origin+o*int(t)+int(tap):][:t] {
				sums[lane] += w * x
			}
		}
	}
}

func (t twin) loadFloats(dst []float32, src []uint32, at []int32, mean, scale float32) {
	for i, to := range at {
		for lane, word := range src[i*int(t):][:t] {
			dst[int(to)+lane] = (math.Float32frombits(word) - mean) * scale
		}
	}
}

// loadBytes finds four values in each word, the first in the lowest byte.
func (t twin) loadBytes(dst []float32, src []uint32, at []int32, mean, scale float32) {
	for i, to := range at {
		for lane, word := range src[i/4*int(t):][:t] {
			dst[int(to)+lane] = (float32(uint8(word>>(i%4*8))) - mean) * scale
		}
	}
}

func dotGo(dst, weights, x []float32, rows []int32) {
	for i, row := range rows {
		for k, w := range weights[row:][:len(x)] {
			dst[i] += w * x[k]
		}
	}
}

func transposeGo(dst []uint32, src []byte, rows [8]int, words, stride int) {
	for r, start := range rows {
		for i := range words {
			dst[i*stride+r] = binary.LittleEndian.Uint32(src[start+4*i:])
		}
	}
}
