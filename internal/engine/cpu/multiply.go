package cpu

import (
	"math"
	"math/bits"
	"slices"

	"github.com/nograd-go/nograd/internal/engine/kernel"
	"github.com/nograd-go/nograd/internal/engine/plan"
	"github.com/nograd-go/nograd/internal/engine/scalar"
)

// product is a Contract step as tables: out[c][p] = Σₖ w[c][k] · in[at[p] + taps[k]].
type product struct {
	taps, in, out []int32 // in has a whole pooling window for each entry of out
	channels      int
	groups        int
	inGroup       int // distance between the inputs of groups
	outStride     int
	norm          []float32
}

func (g *Program) convolution(s *plan.Step, in, out *layout) product {
	p := product{channels: out.C, groups: s.Groups, inGroup: in.C / s.Groups * in.lanes, outStride: out.lanes, norm: s.Statistics()}
	for c := range in.C / s.Groups {
		for y := range s.Y.Kernel {
			for x := range s.X.Kernel {
				p.taps = append(p.taps, int32(in.at(c, y*s.Y.Dilation, x*s.X.Dilation)-in.at(0, 0, 0)))
			}
		}
	}
	for v := range g.vectors {
		for y := range out.H {
			for x := range out.W {
				p.out = append(p.out, int32(v*out.size+out.at(0, y, x)))
				for i := range s.Window() {
					row, col := y*s.PoolY.Stride+i/s.PoolX.Kernel, x*s.PoolX.Stride+i%s.PoolX.Kernel
					p.in = append(p.in, int32(v*in.size+in.at(0, row*s.Y.Stride-s.Y.Pad, col*s.X.Stride-s.X.Pad)))
				}
			}
		}
	}
	return p
}

func (g *Program) denseAlongW(in, out *layout) product {
	p := product{channels: out.W, groups: 1, outStride: out.pixel, in: g.starts(in, true), out: g.starts(out, true)}
	for x := range in.W {
		p.taps = append(p.taps, int32(x*in.pixel))
	}
	return p
}

// piece describes the taps from first to end of the sums from one channel on, all but their positions.
func (p *product) piece(s *plan.Step, channel, first, end int) kernel.MAC {
	m := kernel.MAC{Taps: p.taps[first:end], Weights: s.Weight + channel*len(p.taps) + first, RowStride: len(p.taps), OutStride: p.outStride}
	if first > 0 || s.Resumes() {
		m.Flags = kernel.Resume
	} else if s.Bias != plan.None {
		m.Bias, m.Flags = s.Bias+channel, kernel.Biased
	}
	if s.Normed && end == len(p.taps) {
		m.Norm, m.Gamma, m.Beta = p.norm[2*channel:], s.Gamma+channel, s.Beta+channel
		m.Flags |= kernel.Normed
	}
	if s.Act == scalar.ReLU && end == len(p.taps) {
		m.Flags |= kernel.ReLU
	}
	return m
}

// fillGroup repeats a table's last position until it has whole groups. That position is computed again.
func fillGroup(table []int32, positions int) []int32 {
	for table = slices.Clip(table); len(table)%positions != 0; {
		table = append(table, table[len(table)-1])
	}
	return table
}

// macCall is one call of a kernel, for up to count groups of positions from first on.
type macCall struct {
	kernel.MAC
	run          kernel.MACFunc
	in, out      int // offsets in the values
	first, count int
}

func (g *Program) product(s *plan.Step, in, out *layout) product {
	if s.AlongW {
		return g.denseAlongW(in, out)
	}
	return g.convolution(s, in, out)
}

// calls fills up the product's tables for the register block that it chooses, which has so many positions.
func (g *Program) calls(s *plan.Step, p *product) (calls []macCall, positions int) {
	if positions = s.Window(); positions == 1 {
		positions = g.bestPositions(p.channels/p.groups, len(p.in))
		p.in, p.out = fillGroup(p.in, positions), fillGroup(p.out, positions)
	}
	return g.cut(s, p, positions), positions
}

func (g *Program) multiply(i int, in, out *layout) {
	s := &g.plan.Steps[i]
	p := g.product(s, in, out)
	g.products[i] = p
	perVector := len(p.in) / g.vectors
	calls, positions := g.calls(s, &p)
	shift := bits.TrailingZeros(uint(positions))
	var few *fewPass
	if g.suitsFew(s) {
		few = g.newFewPass(s, p, in, out)
	}
	g.add(func(a *Arena) {
		if few != nil && 2*a.samples <= g.set.Lanes {
			few.run(a)
			return
		}
		groups := (a.vectors*perVector + positions - 1) >> shift
		src, dst, weights := a.value(in), a.value(out), a.weights(s)
		for i := range calls {
			if c := &calls[i]; c.first < groups {
				c.run(&c.MAC, dst[c.out:], src[c.in:], weights, min(c.count, groups-c.first))
			}
		}
	})
}

// run is a number of register blocks of one size.
type run struct{ blocks, channels int }

// split divides channels into the fewest register blocks, as even as can be.
func (g *Program) split(channels, positions int) [2]run {
	blocks := ceilDiv(channels, g.set.MaxChannels(positions))
	size, larger := channels/blocks, channels%blocks
	return [2]run{{larger, size + 1}, {blocks - larger, size}}
}

// bestPositions returns the positions of the fastest register block, for a
// core that starts two multiply-adds and two loads a cycle, and waits four for a sum.
func (g *Program) bestPositions(channels, total int) int {
	best, least := 1, math.MaxInt
	for _, positions := range []int{1, 2, 4} {
		cost := 0
		for _, r := range g.split(channels, positions) {
			cost += r.blocks * max(r.channels*positions, r.channels+positions+2, 8)
		}
		if cost *= ceilDiv(total, positions); cost < least {
			best, least = positions, cost
		}
	}
	return best
}

// cut divides a product into calls. A group's inputs for one piece of the taps
// stay in the first cache while a panel of channels passes over them; the
// panel's weights, and the sums of a block of groups, stay in the second.
func (g *Program) cut(s *plan.Step, p *product, positions int) (calls []macCall) {
	taps, channels, groups := len(p.taps), p.channels/p.groups, len(p.in)/positions
	pooled, groupBytes, most := s.Window() > 1, 4*g.set.Lanes*positions, g.set.MaxChannels(positions)
	piece := min(taps, callWork/(most*positions))
	if !pooled && channels > most && taps*groupBytes > l1Bytes {
		piece = ceilDiv(taps, ceilDiv(taps*groupBytes, l1Bytes*2/3))
	}
	panel := min(channels, max(1, l2Bytes/(4*piece*most))*most)
	block := max(1, callWork/(panel*(piece+8)*positions))
	if piece < taps {
		block = min(block, max(1, l2Bytes/(panel*groupBytes)))
	}

	emit := func(first, group, channel, tap int, r run) {
		m := p.piece(s, channel, tap, min(taps, tap+piece))
		m.In, m.Out, m.Blocks = p.in[first*positions:], p.out[first*positions/s.Window():], r.blocks
		calls = append(calls, macCall{m, g.set.Block(r.channels, positions, pooled), group * p.inGroup, channel * p.outStride, first, block})
	}
	for first := 0; first < groups; first += block {
		for group := range p.groups {
			for start := 0; start < channels; start += panel {
				for tap := 0; tap < taps; tap += piece {
					channel := group*channels + start
					for _, r := range g.split(min(panel, channels-start), positions) {
						if r.blocks > 0 {
							emit(first, group, channel, tap, r)
						}
						channel += r.blocks * r.channels
					}
				}
			}
		}
	}
	return calls
}
