package cpu

import (
	"github.com/nograd-go/nograd/flat"
	"github.com/nograd-go/nograd/internal/plan"
)

// A streamed input goes through the first layer two vectors at a time, and each
// piece of the weights serves a tile of streamVectors before the next is read.
const streamPositions, streamVectors = 2, 8

// streamBytes is the size of a widened piece. Starting the sums afresh more often costs more than reading it from the second cache.
const streamBytes = 50 << 10

// streamPiece returns how many inputs at a time a wide, dense first layer takes, or
// zero if the model has none. Such an input is never whole in memory: each piece is
// widened into the cache and used at once.
func (g *Program) streamPiece() int {
	if len(g.plan.Steps) < 2 || g.plan.LastReaders()[0] != 1 || g.plan.Steps[0].Act != flat.Identity {
		return 0
	}
	s := &g.plan.Steps[1]
	const unit = 32 // values, which is whole groups of eight words
	taps, bytes := g.plan.Taps(s), 4*g.set.Lanes*streamPositions
	if !g.plan.Flat(s) || taps*bytes <= l1Bytes*2/3 {
		return 0
	}
	piece := ceilDiv(ceilDiv(taps, ceilDiv(taps*bytes, streamBytes)), unit) * unit
	if 4*piece*g.set.Lanes%wayBytes == 0 {
		piece += unit
	}
	if 4*piece*s.Dims.C > 2*l2Bytes {
		return 0
	}
	return piece
}

// stream compiles the load and the first layer together.
func (g *Program) stream(s *plan.Step, in, out *layout) {
	taps, load := g.plan.Taps(s), &g.plan.Steps[0]
	p := product{channels: out.C, groups: 1, outStride: out.lanes, norm: s.Statistics(), in: []int32{0, int32(g.piece * in.lanes)}}
	for k := range taps {
		p.taps = append(p.taps, int32(k%g.piece*in.lanes))
	}
	p.out = fillGroup(g.pixels(out, out.Dims), streamPositions)
	for first := 0; first < taps; first += g.piece {
		end := min(taps, first+g.piece)
		for v := 0; v < g.vectors; v += streamPositions {
			var calls []macCall
			channel := 0
			for _, r := range g.split(p.channels, streamPositions) {
				if m := p.piece(s, channel, first, end); r.blocks > 0 {
					m.Taps, m.In, m.Out, m.Blocks = p.taps[:end-first], p.in, p.out[v:], r.blocks
					if v+1 == g.vectors { // Both positions are the one vector.
						m.In = []int32{0, 0}
					}
					calls = append(calls, macCall{MAC: m, run: g.set.Block(r.channels, streamPositions, false), out: channel * p.outStride})
				}
				channel += r.blocks * r.channels
			}
			g.add(func(a *Arena) {
				if v >= a.vectors {
					return
				}
				src, dst := a.value(in), a.value(out)
				for i := range min(streamPositions, a.vectors-v) {
					a.widen(src[p.in[i]:], a.inputs, v+i, first, p.taps[:end-first], load.Mean[0], load.Scale[0])
				}
				for i := range calls {
					c := &calls[i]
					c.run(&c.MAC, dst[c.out:], src, a.params, 1)
				}
			})
		}
	}
}
