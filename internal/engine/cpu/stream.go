package cpu

import (
	"slices"

	"github.com/nograd-go/nograd/internal/engine/graph"
	"github.com/nograd-go/nograd/internal/engine/kernel"
	"github.com/nograd-go/nograd/internal/engine/plan"
)

// A streamed input goes through the first layer two vectors at a time.
const streamPositions = 2

// streamBytes is the size of a widened piece. Starting the sums afresh more often costs more than reading it from the second cache.
const streamBytes = 50 << 10

// streamPiece returns how many inputs at a time a wide, dense first layer takes, or
// zero if the model has none. Such an input is never whole in memory: each piece is
// widened into the cache and used at once.
func (g *Program) streamPiece() int {
	if g.plan.Forward < 2 || g.plan.Steps[0].Op != plan.Load || g.plan.Steps[0].Table != graph.Inputs || g.plan.LastReaders()[0] != 1 {
		return 0
	}
	s := &g.plan.Steps[1]
	const unit = 32 // values, which is whole groups of eight words
	taps, bytes := g.plan.Taps(s), 4*g.set.Lanes*streamPositions
	if !g.plan.Flat(s) || !s.ByChannel || taps*bytes <= l1Bytes*2/3 {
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

// streamStaysInCache reports whether the first layer's weights do. The data is then read in
// order. If not, each piece of the weights serves the whole tile before the next is read.
func (g *Program) streamStaysInCache() bool {
	return 4*g.plan.StepMultiplyAdds(&g.plan.Steps[1]) <= l2Bytes
}

// stream compiles the load and the first layer together.
func (g *Program) stream(s *plan.Step, in, out *layout) {
	taps, load := g.plan.Taps(s), &g.plan.Steps[0]
	p := product{channels: out.C, groups: 1, outStride: out.lanes, norm: s.Statistics(), in: []int32{0, int32(g.piece * in.lanes)}}
	for k := range taps {
		p.taps = append(p.taps, int32(k%g.piece*in.lanes))
	}
	p.out = fillGroup(g.starts(out, false), streamPositions)
	g.products[1] = p
	lead := min(len(g.set.ByteBlocks), g.split(p.channels, streamPositions)[1].channels)
	runs := []run{{1, lead}}
	if lead < p.channels {
		rest := g.split(p.channels-lead, streamPositions)
		runs = append(runs, slices.DeleteFunc(rest[:], func(r run) bool { return r.blocks == 0 })...)
	}
	var passes []*streamPass
	for first := 0; first < taps; first += g.piece {
		for v := 0; v < g.vectors; v += streamPositions {
			pass := &streamPass{from: in, to: out, vector: v, first: load.Offset + first, mean: load.Mean[0], scale: load.Scale[0]}
			channel := 0
			for _, r := range runs {
				m := p.piece(s, channel, first, min(taps, first+g.piece))
				m.In, m.Out, m.Blocks = p.in, p.out[v:], r.blocks
				if v+1 == g.vectors { // Both positions are the one vector.
					m.In = []int32{0, 0}
				}
				pass.calls = append(pass.calls, macCall{MAC: m, run: g.set.Block(r.channels, streamPositions, false), out: channel * p.outStride})
				channel += r.blocks * r.channels
			}
			if len(pass.calls[0].Taps)%4 == 0 {
				pass.lead = g.set.ByteBlocks[lead-1]
			}
			passes = append(passes, pass)
		}
	}
	if g.streamStaysInCache() {
		slices.SortStableFunc(passes, func(a, b *streamPass) int { return a.vector - b.vector })
	}
	for _, pass := range passes {
		g.add(pass.run)
	}
}

// streams reports whether a value is an input that is never whole in memory.
func (g *Program) streams(value int) bool { return g.piece > 0 && value == 0 }

// streamPass takes one piece of two vectors of samples through the first layer.
type streamPass struct {
	from, to      *layout
	vector, first int // in the tile, and in a sample
	mean, scale   float32
	calls         []macCall
	lead          kernel.ByteMACFunc // does the first call on bytes that are not widened yet; may be nil
}

func (p *streamPass) run(a *Arena) {
	vectors := min(streamPositions, a.vectors-p.vector)
	if vectors <= 0 {
		return
	}
	src, dst, calls, m := a.value(p.from), a.value(p.to), p.calls, &p.calls[0].MAC
	if t := a.inputs; t.bytes && p.lead != nil {
		var words [streamPositions][]uint32
		for i := range vectors {
			words[i] = t.inLanes(a.staging[i*len(a.staging)/streamPositions:], a.first+p.vector+i, p.first, len(m.Taps))
		}
		p.lead(m, dst, src, a.params, words[0], words[vectors-1], p.mean, p.scale)
		calls = calls[1:]
	} else {
		for i := range vectors {
			a.widen(src[m.In[i]:], t, p.vector+i, p.first, m.Taps, p.mean, p.scale)
		}
	}
	for i := range calls {
		c := &calls[i]
		c.run(&c.MAC, dst[c.out:], src, a.params, 1)
	}
}
