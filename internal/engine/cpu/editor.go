package cpu

import (
	"github.com/nograd-go/nograd/internal/engine/kernel"
	"github.com/nograd-go/nograd/internal/engine/scalar"
	"github.com/nograd-go/nograd/internal/memory"
)

// Editor is one goroutine's memory for working on caches.
type Editor struct {
	Arena
	ordered []int32
	singles []single
	channel []float32
	mac     kernel.MAC
	sweep   kernel.Sweep
	widened [channelPositions]int32 // for each position, the offset of the piece of a streamed input that has been turned into floats
}

// EditorBytes returns the size of an editor.
func (r *Retainer) EditorBytes() int {
	positions := 0
	for i := range r.plan.Steps {
		if s := &r.plan.Steps[i]; s.ByChannel {
			positions = max(positions, s.Dims.Size()/s.Width())
		}
	}
	return r.ArenaBytes() + 4*(r.scratch-r.size) + 4*(positions*r.vectors+channelPositions)*r.set.Lanes
}

// NewEditor reserves an editor.
func (r *Retainer) NewEditor() *Editor {
	e := &Editor{Arena: r.emptyArena(), ordered: r.ordered, singles: r.singles, channel: memory.Aligned[float32](len(r.ordered) * r.set.Lanes)}
	e.memory, e.offsets = memory.Aligned[float32](r.scratch), r.offsets
	for v := len(r.second); v < len(r.values); v++ {
		e.spaces[valueSpaces+v] = e.memory[r.offsets[v]:]
	}
	if r.streams(0) {
		e.spaces[valueSpaces] = e.memory
	}
	return e
}

// move copies the tile's vectors of one channel between two places, each with its table of offsets.
func (e *Editor) move(i int, dst, src []float32, to, from []int32) {
	e.sweep = kernel.Sweep{In: from, Out: to, Width: 1}
	e.set.Copy(&e.sweep, dst, src, e.vectors*e.singles[i].perVector)
}

func (e *Editor) copyChannel(i, channel int, dst, src []float32) {
	p := &e.products[i]
	e.move(i, dst[channel*p.outStride:], src[channel*p.outStride:], p.out, p.out)
}

func (e *Editor) computeChannel(i, channel int) {
	a := &e.Arena
	s, p := &a.plan.Steps[i], &a.products[i]
	if a.streams(s.In[0]) {
		for v := 0; v < a.vectors; v += channelPositions {
			e.streamChannel(i, channel, v)
		}
	} else {
		e.multiplyChannel(i, channel)
	}
	outputs := a.vectors * e.singles[i].perVector
	if s.Act != scalar.Identity && s.Act != scalar.ReLU {
		a.set.Apply[s.Act](e.channel[:outputs*a.set.Lanes], e.channel)
	}
	e.move(i, a.value(&a.values[s.Out[0]])[channel*p.outStride:], e.channel, p.out, e.ordered)
}

// multiplyChannel leaves one channel's sums in e.channel.
func (e *Editor) multiplyChannel(i, channel int) {
	a := &e.Arena
	s, p, one := &a.plan.Steps[i], &a.products[i], &e.singles[i]
	in := a.value(&a.values[s.In[0]])[channel/(p.channels/p.groups)*p.inGroup:]
	run, outputs := a.set.Block(1, one.positions, s.Window() > 1), a.vectors*one.perVector
	groups, most := ceilDiv(outputs*s.Window(), one.positions), callWork/(len(p.taps)*one.positions)
	e.mac = p.piece(s, channel, 0, len(p.taps))
	for first := 0; first < groups; first += most {
		e.mac.In, e.mac.Out, e.mac.Blocks = one.in[first*one.positions:], e.ordered[first*one.positions/s.Window():], 1
		run(&e.mac, e.channel, in, a.params, min(most, groups-first))
	}
}

// streamChannel is multiplyChannel for a streamed input, and for one register block of vectors from the first on.
func (e *Editor) streamChannel(i, channel, first int) {
	a := &e.Arena
	s, p, load := &a.plan.Steps[i], &a.products[i], &a.plan.Steps[0]
	room, piece := a.value(&a.values[0]), a.piece*streamPositions/channelPositions
	for tap := 0; tap < len(p.taps); tap += piece {
		n := min(piece, len(p.taps)-tap)
		e.mac = p.piece(s, channel, tap, tap+n)
		e.mac.Taps, e.mac.In, e.mac.Out, e.mac.Blocks = p.taps[:n], e.widened[:], e.ordered[first:], 1
		if a.inputs.bytes && n%4 == 0 {
			var words [channelPositions][]uint32
			for k := range words {
				vector := a.first + min(first+k, a.vectors-1)
				words[k] = a.inputs.inLanes(a.staging[k*len(a.staging)/channelPositions:], vector, load.Offset+tap, n)
			}
			a.set.ByteChannel(&e.mac, e.channel, a.params, words[0], words[1], words[2], words[3], load.Mean[0], load.Scale[0])
			continue
		}
		for k := range e.widened {
			e.widened[k] = int32(k * piece * a.set.Lanes)
			a.widen(room[e.widened[k]:], a.inputs, min(first+k, a.vectors-1), load.Offset+tap, e.mac.Taps, load.Mean[0], load.Scale[0])
		}
		a.set.Block(1, channelPositions, false)(&e.mac, e.channel, room, a.params, 1)
	}
}
