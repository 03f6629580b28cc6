package cpu

import (
	"math"

	"github.com/nograd-go/nograd/internal/engine/graph"
)

// channelPositions is the register block of a single channel, whose sums must hide each other's latency.
const channelPositions = 4

// Retainer is a program whose values keep their room, for a [Cache].
type Retainer struct {
	*Program
	second  []int   // the second bank of each value that is kept
	scratch int     // the size of the loss's values, which lie in an editor
	ordered []int32 // the offsets of consecutive vectors
	singles []single
}

// single is the tables for one channel of a product. It is computed into
// consecutive vectors, where the activation can reach it, and then put in place.
type single struct {
	in        []int32
	positions int
	perVector int // outputs
}

// Retainer lays out the program for a cache. Compile must follow before it is used, but not before it is measured.
func (g *Program) Retainer() (*Retainer, error) {
	// A tile has enough vectors for a dense channel's register block, unless convolutions make it too large for the cache.
	vectors := max(channelPositions, g.vectors)
	if g.piece == 0 && 4*g.size/g.vectors > l2Bytes/2 {
		vectors = g.vectors
	}
	g, err := measure(g.plan, g.set, vectors)
	if err != nil {
		return nil, err
	}
	r := &Retainer{Program: g}
	g.size = 0
	for i, l := range g.values {
		step := g.plan.Maker(i)
		if g.streams(i) { // It is read from the data again, and each editor has room for a piece.
			g.offsets[i], r.scratch = 0, streamPositions*g.piece*g.set.Lanes
			r.second = append(r.second, 0)
			continue
		}
		if step >= g.plan.Forward {
			g.offsets[i], r.scratch = r.scratch, r.scratch+l.size*g.vectors
			continue
		}
		if g.offsets[i] = g.size; g.plan.Steps[step].Varies&graph.Member != 0 { // Others never change.
			g.size += l.size * g.vectors
		}
		r.second = append(r.second, g.size)
		g.size += l.size * g.vectors
	}
	return r, nil
}

// Compile works out the calls of kernels, unless it has done so before.
func (r *Retainer) Compile() {
	if r.ops != nil {
		return
	}
	r.compile()
	r.singles = make([]single, len(r.products))
	for i, p := range r.products {
		if !r.plan.Steps[i].ByChannel {
			continue
		}
		positions := r.plan.Steps[i].Window()
		if positions == 1 {
			positions = channelPositions
		}
		r.singles[i] = single{fillGroup(p.in, positions), positions, len(p.out) / r.vectors}
		for len(r.ordered) < len(p.out)+channelPositions {
			r.ordered = append(r.ordered, int32(len(r.ordered)*r.set.Lanes))
		}
	}
}

// CacheBytes returns the size of a cache for that many samples.
func (r *Retainer) CacheBytes(samples int) int64 {
	return 4 * (int64(ceilDiv(samples, r.Tile()))*int64(r.size) + 2*int64(r.plan.Params))
}

// A channel alone takes about this many times its share of a whole step.
const channelPenalty = 3

// mostChannels returns how many of a step's channels are worth computing singly.
func (r *Retainer) mostChannels(i int) int {
	s := &r.plan.Steps[i]
	if !s.ByChannel || r.plan.Taps(s) > callWork/channelPositions {
		return 0
	}
	return s.Width() / channelPenalty
}

func (r *Retainer) channelWork(i int) int {
	s := &r.plan.Steps[i]
	return int(r.plan.Work(s)) * channelPenalty / s.Width()
}

// Share estimates the part of a full pass that a change of so many random parameters costs.
func (r *Retainer) Share(changed int) float64 {
	k, total := float64(changed), float64(r.plan.Params)
	untouched, work := 1.0, 0.0 // the share of the parameters that lie after the steps so far
	for i := range r.plan.Steps {
		s, size := &r.plan.Steps[i], 0.0
		if s.Owner != i {
			continue
		}
		for _, span := range s.Reads {
			size += float64(span.Size) / total
		}
		whole, clean := float64(r.plan.OwnedWork(i)), math.Pow(max(0, untouched), k)
		hits := k * size / max(size, untouched, 1e-9) // in this step, if none came before it
		own := whole * min(1, hits)
		if r.mostChannels(i) > 0 {
			own = min(whole, hits*float64(r.channelWork(i)))
		}
		work, untouched = work+(1-clean)*whole+clean*own, untouched-size
	}
	return work / float64(r.work)
}
