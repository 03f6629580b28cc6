package cpu

import (
	"bytes"
	"slices"

	"github.com/nograd-go/nograd/internal/engine/plan"
	"github.com/nograd-go/nograd/internal/memory"
)

// Cache holds every value of every sample for one vector, so that another vector
// costs only what differs. It recomputes and never adds differences, so it
// gives the bits of a full pass.
//
// Each value has two banks. A proposal computes a whole value into the spare
// bank, and Accept swaps the two. It computes single channels in place, after
// saving them in the spare bank, from which the next proposal restores them if
// this one is not accepted.
type Cache struct {
	*Retainer
	memory  []float32 // by tile
	samples int

	params, proposed []float32
	valid            bool  // the current banks hold the values of params
	current, offsets []int // of each value in a tile: its current bank, and the proposal's
	changes, undo    []change
}

// change is what a proposal recomputes of one step.
type change struct {
	whole    bool
	channels []int
}

func (c change) any() bool { return c.whole || len(c.channels) > 0 }

// NewCache reserves a cache for that many samples.
func (r *Retainer) NewCache(samples int) *Cache {
	c := &Cache{
		Retainer: r, memory: memory.Aligned[float32](ceilDiv(samples, r.Tile()) * r.size), samples: samples,
		params: make([]float32, r.plan.Params), proposed: make([]float32, r.plan.Params),
		current: slices.Clone(r.offsets[:len(r.second)]), offsets: slices.Clone(r.offsets[:len(r.second)]),
	}
	for i := range r.plan.Forward {
		c.changes = append(c.changes, change{channels: make([]int, 0, r.mostChannels(i))})
		c.undo = append(c.undo, change{channels: make([]int, 0, r.mostChannels(i))})
	}
	return c
}

// spare returns the bank of a value that is not its current one.
func (c *Cache) spare(i int) int { return c.Program.offsets[i] + c.second[i] - c.current[i] }

// Propose works out what params changes, and returns the cost of that in
// nanoseconds. Run must follow for every tile, or else Forget.
func (c *Cache) Propose(params []float32) (cost int) {
	c.changes, c.undo = c.undo, c.changes
	work := 0
	for i := range c.changes {
		s, change := &c.plan.Steps[i], &c.changes[i]
		if s.Owner != i { // Its scan stands for it.
			continue
		}
		change.whole, change.channels = !c.valid, change.channels[:0]
		for _, in := range s.In {
			change.whole = change.whole || c.changed(in)
		}
		for _, span := range s.Reads {
			c.compare(change, span, s.Width(), params)
		}
		for _, v := range s.Out {
			if c.offsets[v] = c.current[v]; change.whole {
				c.offsets[v] = c.spare(v)
			}
		}
		if change.whole {
			change.channels = change.channels[:0]
			work += int(c.plan.OwnedWork(i))
		} else if n := len(change.channels); n > 0 {
			work += n * c.channelWork(i)
		}
	}
	copy(c.proposed, params)
	return c.nanoseconds(work, c.samples)
}

func (c *Cache) changed(value int) bool { return c.changes[c.plan.Maker(value)].any() }

// compare notes the channels of a span that differ, or that there are too many for that to help.
func (c *Cache) compare(change *change, span plan.Span, channels int, params []float32) {
	same := func(from, n int) bool {
		return bytes.Equal(memory.Bytes(params[span.Offset+from:][:n]), memory.Bytes(c.params[span.Offset+from:][:n]))
	}
	if change.whole || same(0, span.Size) {
		return
	}
	if change.whole = cap(change.channels) == 0; change.whole {
		return
	}
	for channel, n := 0, span.Size/channels; channel < channels; channel++ {
		if same(channel*n, n) || slices.Contains(change.channels, channel) {
			continue
		}
		if change.whole = len(change.channels) == cap(change.channels); change.whole {
			return
		}
		change.channels = append(change.channels, channel)
	}
}

// Open puts a tile in the editor as it is.
func (c *Cache) Open(e *Editor, tile int) {
	e.begin(c.proposed, nil, tile*c.Tile(), c.samples)
	for v, offset := range c.offsets {
		if !c.streams(v) {
			e.spaces[valueSpaces+v] = c.memory[tile*c.size:][offset:c.size]
		}
	}
}

// Run brings one tile up to the proposal, and leaves it in the editor for [Arena.Losses].
func (c *Cache) Run(e *Editor, inputs *Table, tile int) {
	c.Open(e, tile)
	e.inputs = inputs
	for i, change := range c.changes {
		v := c.plan.Steps[i].Out[0]
		current, spare := c.memory[tile*c.size+c.current[v]:], c.memory[tile*c.size+c.spare(v):]
		for _, channel := range c.undo[i].channels {
			e.copyChannel(i, channel, current, spare)
		}
		if change.any() {
			c.fetch(e, i)
		}
		if change.whole {
			e.steps(i, i+1)
		}
		for _, channel := range change.channels {
			e.copyChannel(i, channel, spare, current)
			e.computeChannel(i, channel)
		}
	}
}

// fetch reads ahead, in order, the images that step i and the next will read out
// of order, unless they have just been written. From memory that is several times faster.
func (c *Cache) fetch(e *Editor, i int) {
	ahead := func(l *layout) {
		if n := e.vectors * l.size; l.C > 1 && l.rows*l.cols > 1 && 4*n <= 4*l2Bytes {
			c.set.Prefetch(e.value(l)[:n])
		}
	}
	for _, in := range c.plan.Steps[i].In {
		if !c.changed(in) && !c.streams(in) {
			ahead(&c.values[in])
		}
	}
	if !c.changes[i].whole {
		ahead(&c.values[c.plan.Steps[i].Out[0]])
	}
}

// Accept makes the proposal the current vector.
func (c *Cache) Accept() {
	c.params, c.proposed, c.valid = c.proposed, c.params, true
	copy(c.current, c.offsets)
	for i := range c.changes {
		c.changes[i].channels = c.changes[i].channels[:0]
	}
}

// Forget makes the next proposal compute everything.
func (c *Cache) Forget() { c.valid = false }
