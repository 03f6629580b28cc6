package gpu

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/nograd-go/nograd/gpu/internal/cuda"
	"github.com/nograd-go/nograd/internal/testkit/cases"
)

var (
	oneCell = capacity{members: 1, tiles: 1, cells: 1}
	images  = demand{params: 2306, reserved: 20, parts: 1, values: 2400, shared: 785, rows: [2]int{784, 1}, samples: 2048}
)

func TestAnyBudgetIsKeptAndBuffersAreApart(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		draw := func(name string, least, most int) int { return rapid.IntRange(least, most).Draw(t, name) }
		d := demand{
			params: draw("params", 0, 1<<24), reserved: draw("reserved", 2, 999), parts: draw("parts", 1, 256), values: draw("values", 0, 1<<20),
			shared: draw("shared", 0, 1<<18), samples: draw("samples", 1, 1<<24), scratch: draw("scratch", 0, 1<<16), columns: draw("columns", 1, 9),
		}
		d.rows = [2]int{draw("inputs", 1, 1<<20), draw("labels", 0, 3999)}
		budget := d.size(oneCell) + draw("spare", 0, 1<<37)
		c := fitted(t, d, budget, 1<<40)
		if min(c.members, c.tiles, c.cells) < 1 || c.members > maxMembers || (c.tiles-1)*cuda.Lanes >= d.samples || c.cells > c.members*c.tiles {
			t.Fatalf("capacity %+v", c)
		}
		const base = 1 << 44
		a, lanes, stored := d.layOut(c, base), c.tiles*cuda.Lanes, c.tiles*cuda.Lanes
		if c.resident {
			stored = d.samples
		}
		type buffer struct {
			start uint64
			bytes int
		}
		buffers := []buffer{
			{a.reserved, d.reserved}, {a.seeds, 8 * c.members}, {a.gaussian, 16 * d.params}, {a.members, 4 * d.params * c.members},
			{a.norms, 16 * d.parts * c.members}, {a.partials, 8 * cuda.Threads * c.members}, {a.totals, 24 * c.members},
			{a.scratch, 4 * d.scratch * c.members}, {a.rows[0], d.rows[0] * stored}, {a.rows[1], d.rows[1] * stored},
			{a.index, 8 * lanes}, {a.shared, 4 * d.shared * lanes},
			{a.values, 4 * d.values * cuda.Lanes * c.cells},
		}
		slices.SortFunc(buffers, func(a, b buffer) int { return cmp.Or(cmp.Compare(a.start, b.start), a.bytes-b.bytes) })
		end := uint64(base)
		for i, b := range buffers {
			if b.start < end || b.start%alignment != 0 {
				t.Fatalf("buffer %d starts at %#x, and the one before ends at %#x", i, b.start, end)
			}
			end = b.start + uint64(b.bytes)
		}
		if end > base+uint64(a.size) || a.size > budget {
			t.Fatalf("%d bytes used, %d reserved, of a budget of %d", end-base, a.size, budget)
		}
	})
}

func TestTheDefaultBudget(t *testing.T) {
	c := fitted(t, images, 0, 24<<30)
	if !c.resident || c.tiles != 64 || c.cells < 32*c.tiles || images.size(c) > defaultBudget {
		t.Errorf("with room to spare: %+v in %d bytes", c, images.size(c))
	}
	if c := fitted(t, images, 0, 100<<20); images.size(c) > 90<<20 {
		t.Errorf("%d bytes of a card with 100 MiB free", images.size(c))
	}
	large := images
	large.params = 1 << 28
	if c := fitted(t, large, 0, 24<<30); large.size(c) <= defaultBudget {
		t.Errorf("%d bytes for a vector of 1 GiB", large.size(c))
	}
}

func TestARefusalGivesBothNumbers(t *testing.T) {
	least := images.size(oneCell)
	for _, c := range []struct{ budget, free, first, second int }{
		{least - 1, 1 << 30, least - 1, least},
		{1<<30 + 1, 1 << 30, 1<<30 + 1, 1 << 30},
		{0, least - 1, least, least - 1},
	} {
		_, _, err := images.fit(c.budget, c.free)
		if err == nil || !strings.Contains(err.Error(), fmt.Sprint(c.first, " bytes")) || !strings.Contains(err.Error(), fmt.Sprint(c.second)) {
			t.Errorf("a budget of %d with %d free: got %v", c.budget, c.free, err)
		}
	}
}

func fitted(t cases.T, d demand, budget, free int) capacity {
	c, size, err := d.fit(budget, free)
	if err != nil || size < d.size(c) || budget > 0 && size > budget {
		t.Fatalf("%d bytes for %+v, and the error %v", size, c, err)
	}
	return c
}
