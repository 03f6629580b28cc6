package gpu

import (
	"fmt"

	"github.com/nograd-go/nograd/gpu/internal/cuda"
)

const (
	defaultBudget = 1 << 30
	pinnedBytes   = 16 << 20
	alignment     = 256

	// maxMembers is well within a grid's height, and enough to fill a card with one tile each.
	maxMembers = 4096

	// maxCellBytes keeps the number of warps in a launch within 32 bits, and a chunk short enough to cancel.
	maxCellBytes = 1 << 36
)

// demand is the bytes that a problem needs for each unit of work. A cell is one member on one tile.
type demand struct {
	params         int
	reserved       int // bytes that are set aside, as for tables
	parts          int
	columns        int    // the loss, and the metrics
	scratch        int    // words of one member
	values, shared int    // floats of one sample: for each member, and for all
	rows           [2]int // bytes of one sample's inputs and labels
	samples        int
}

// capacity is the most work that goes through at once.
type capacity struct {
	members, tiles, cells int
	resident              bool // the data stays on the card
}

// arena is where everything lies on the card.
type arena struct {
	most                             capacity
	reserved, gaussian, seeds        uint64
	members, norms, partials, totals uint64
	scratch                          uint64
	rows                             [2]uint64 // inputs and labels: all of them, or a chunk's
	index, shared, values            uint64
	size                             int
}

func (d demand) layOut(c capacity, base uint64) arena {
	a := arena{most: c}
	take := func(bytes int) uint64 {
		start := a.size
		a.size += ceilDiv(bytes, alignment) * alignment
		return base + uint64(start)
	}
	samples := c.tiles * cuda.Lanes
	if c.resident { // The data comes first, so that every stage finds it in the same place.
		a.rows = [2]uint64{take(d.rows[0] * d.samples), take(d.rows[1] * d.samples)}
	}
	if a.reserved = take(d.reserved); !c.resident {
		a.rows = [2]uint64{take(d.rows[0] * samples), take(d.rows[1] * samples)}
	}
	a.gaussian, a.seeds = take(4*4*d.params), take(8*c.members)
	a.members, a.norms = take(4*d.params*c.members), take(8*2*d.parts*c.members)
	a.partials, a.totals = take(8*cuda.Threads*c.members*d.columns), take(8*3*c.members*d.columns)
	a.scratch = take(4 * d.scratch * c.members)
	a.index, a.shared, a.values = take(8*samples), take(4*d.shared*samples), take(4*d.values*cuda.Lanes*c.cells)
	return a
}

func (d demand) size(c capacity) int { return d.layOut(c, 0).size }

// fit divides a budget, or a default share of the free memory if that is zero.
// Of what one cell leaves, the data may take half; more tiles and more members
// each take up to a quarter of the rest, and more cells what is then left. It also returns the bytes to reserve.
func (d demand) fit(budget, free int) (c capacity, size int, err error) {
	c = capacity{members: 1, tiles: 1, cells: 1}
	least := d.size(c)
	switch {
	case budget > free:
		return c, 0, fmt.Errorf("the memory budget is %d bytes, but the card has %d free", budget, free)
	case budget == 0 && least > free:
		return c, 0, fmt.Errorf("the model needs %d bytes of device memory, but the card has %d free", least, free)
	case budget == 0:
		budget = max(least, min(max(defaultBudget, 4*least), free/10*9))
	case budget < least:
		return c, 0, fmt.Errorf("the memory budget is %d bytes, but one vector on %d samples needs %d", budget, cuda.Lanes, least)
	}
	if c.resident = true; d.size(c) > least+(budget-least)/2 {
		c.resident = false
	}
	if c = d.fill(c, budget, ceilDiv(d.samples, cuda.Lanes)); c.members < maxMembers { // Other stages may need what this one cannot use.
		return c, budget, nil
	}
	return c, d.size(c), nil
}

// fill raises a capacity that is within the budget, up to so many tiles.
func (d demand) fill(c capacity, budget, tiles int) capacity {
	// grow raises n as far as most, by bisection, while it takes no more than a share of the spare memory.
	grow := func(n *int, most, share int) {
		limit := d.size(c) + (budget-d.size(c))/share
		for low := *n; low < most; *n = low {
			if *n = (low + most + 1) / 2; d.size(c) <= limit {
				low = *n
			} else {
				most = *n - 1
			}
		}
	}
	grow(&c.tiles, tiles, 4)
	grow(&c.members, maxMembers, 4)
	grow(&c.cells, min(c.members*c.tiles, maxCellBytes/(4*cuda.Lanes*max(1, d.values))), 1)
	return c
}

func ceilDiv(a, b int) int { return (a + b - 1) / b }
