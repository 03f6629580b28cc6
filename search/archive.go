package search

import (
	"cmp"
	"math"
	"slices"
)

// An archive keeps the best feasible member in each cell of the descriptors' grid. Its members take the collection's places in turn.
//
// A cell also has a threshold, which starts at a ceiling and moves a little towards each loss that beats it. So a cell that has
// had few visits is worth visiting, and later only a better loss counts. The paper takes the ceiling from its user. Here it lies
// above the archive's worst losses by their span, so a threshold is kept as its share of the ceiling, and the rest.
type archive struct {
	*keeping
	places     []int32 // by cell: 1 more than its place, or 0 if it is empty
	filled     int
	thresholds []threshold // by place

	ceiling, span float64
	losses        []float64
}

type threshold struct {
	Share, Rest float64
	Doubtful    bool // the member is there for one noisy reading
}

func newArchive(k *keeping) archive {
	return archive{keeping: k, places: make([]int32, k.kept.room), thresholds: make([]threshold, k.kept.room)}
}

func (a *archive) fields() []any { return []any{a.thresholds[:a.filled]} }

func (a *archive) restore() bool {
	for place := range a.filled {
		if a.metrics == nil || a.violation(a.kept.reading(place)) != 0 {
			return false
		}
		a.places[a.cell(a.kept.reading(place))] = int32(place + 1)
	}
	return true
}

func (a *archive) cell(reading []float64) (cell int) {
	for j, column := range a.descriptors {
		cell = cell*a.config.Cells + a.config.Descriptors[j].Cell(reading[column], a.config.Cells)
	}
	return cell
}

// setCeiling looks at some of the archive's losses, or at a generation's while those are few.
func (a *archive) setCeiling(found readings) {
	const sample = 64
	a.losses = a.losses[:0]
	for place := 0; place < a.filled; place += 1 + a.filled/sample {
		a.losses = append(a.losses, a.kept.reading(place)[0])
	}
	for i := 0; i < found.count() && len(a.losses) < sample/4; i++ {
		if a.violation(found.reading(i)) == 0 {
			a.losses = append(a.losses, found.reading(i)[0])
		}
	}
	if len(a.losses) == 0 {
		return
	}
	slices.Sort(a.losses)
	high := a.losses[(len(a.losses)-1)*19/20]
	a.span = cmp.Or(high-a.losses[0], math.Abs(high), 1)
	a.ceiling = high + a.span
}

// gain returns by how much a feasible reading beats its cell's threshold. An empty cell is always a gain.
func (a *archive) gain(reading []float64) float64 {
	place := a.places[a.cell(reading)] - 1
	if place < 0 {
		return max(a.ceiling-reading[0], a.span/10)
	}
	t := a.thresholds[place]
	return t.Share*a.ceiling + t.Rest - reading[0]
}

// visit moves the threshold for a feasible reading, and reports whether that beats its cell's member. An empty cell takes
// the vector at once. Thresholds move faster as the budget is spent, so the search turns from finding cells to improving them.
func (a *archive) visit(vector point, reading []float64, spent float64) bool {
	place, rate := a.places[a.cell(reading)]-1, 0.03+0.1*spent*spent
	better := a.improves(reading)
	if place < 0 {
		place = a.put(vector, reading)
		a.thresholds[place].Doubtful = a.noisy
	}
	if t := &a.thresholds[place]; a.gain(reading) > 0 {
		t.Share, t.Rest = (1-rate)*t.Share, (1-rate)*t.Rest+rate*reading[0]
	}
	return better
}

func (a *archive) improves(reading []float64) bool {
	place := a.places[a.cell(reading)] - 1
	return place < 0 || a.thresholds[place].Doubtful || reading[0] < a.kept.reading(int(place))[0]
}

// put makes a vector the member of its cell, and returns its place.
func (a *archive) put(vector point, reading []float64) int32 {
	cell := a.cell(reading)
	if a.places[cell] == 0 {
		a.thresholds[a.filled] = threshold{Share: 1}
		a.filled++
		a.places[cell] = int32(a.filled)
	}
	place := a.places[cell] - 1
	a.kept.keep(int(place), vector, reading)
	a.thresholds[place].Doubtful = false
	return place
}
