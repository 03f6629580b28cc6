package search

import "math"

// A descent is one run of CMA-ES, from a start until it makes no more progress. Checkpoints keep it.
type descent struct {
	Population, Age int64
	Grown           bool    // its population is the largest so far
	Flat            int64   // generations whose losses differed by no more than rounding
	Least           float64 // of all its members' losses
	Spread          float64 // between the latest generation's least loss and its median
	Roughness       float64 // a running mean of that; in the end it is that of rounding
	Deviation       float64 // the typical one with which it began

	Window, Before window
}

// A window sums up some generations. Progress is judged by comparing it with the one before.
type window struct {
	Generations          float64
	Count, Mean, Squares float64 // of their finite median losses, by Welford's method
	Least                float64 // the descent's, at its end
}

func newDescent(population int64) descent {
	return descent{Population: population, Least: math.Inf(1), Deviation: 1}
}

// note takes a generation's least, median and greatest loss.
func (d *descent) note(least, median, most float64, p precision) {
	d.Age++
	d.Spread = median - least
	if d.Spread-d.Spread == 0 {
		d.Roughness = min(d.Roughness+(d.Spread-d.Roughness)/10, max(d.Roughness/2, 100*d.Spread))
	}
	if least < d.Least {
		d.Least = least
	}
	if compareLosses(least, most) == 0 || most-least <= p.flat*math.Abs(least) {
		d.Flat++
	}
	w := &d.Window
	w.Generations, w.Least = w.Generations+1, d.Least
	if median-median == 0 {
		step := median - w.Mean
		w.Count++
		w.Mean += step / w.Count
		w.Squares += step * (median - w.Mean)
	}
}

// closeWindow starts another if the present one is full, and then returns by how much the loss has fallen since the one before.
// The fall is infinite while there is nothing to compare.
func (d *descent) closeWindow(parameters int, noisy bool) (fall float64) {
	if d.Window.Generations < max(20+30*float64(parameters)/float64(d.Population), float64(d.Age)/8) {
		return math.Inf(1)
	}
	now, before := d.Window, d.Before
	d.Window, d.Before = window{}, now
	switch {
	case before.Generations == 0, now.Count > before.Count && before.Count < 2:
		return math.Inf(1)
	case noisy: // Only what exceeds the scatter counts.
		return before.Mean - now.Mean - math.Sqrt(now.Squares/max(1, now.Count))
	case now.Count < 2:
		return before.Least - now.Least
	}
	return max(before.Mean-now.Mean, before.Least-now.Least)
}

// A precision says which differences are only rounding, as shares of a number's size.
type precision struct {
	parameter float64
	flat      float64 // between the losses of a generation
	same      float64 // between the losses at which two descents end
	exact     float64 // between a loss and zero, as a share of the first loss
}

var (
	singlePrecision = precision{parameter: 3e-8, flat: 1e-9, same: 1e-4, exact: 1e-11}
	doublePrecision = precision{parameter: 1e-13, flat: 4e-16, same: 1e-12, exact: 1e-24}
)

func (s *space) precision() precision {
	if s.frame != nil {
		return doublePrecision
	}
	return singlePrecision
}
