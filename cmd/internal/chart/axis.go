package chart

import (
	"math"
	"strconv"

	"github.com/aclements/go-moremath/scale"
	"gonum.org/v1/plot/vg"
)

// Values beyond ±huge are drawn there, so that differences do not overflow. Those within ±tiny count as equal.
const huge, tiny = 1e300, 1e-300

func finite(v float64) bool { return v-v == 0 }

func clamp(v float64) float64 { return min(huge, max(-huge, v)) }

// An extent is the least and the greatest of some finite values.
type extent struct{ low, high float64 }

var noExtent = extent{math.Inf(1), math.Inf(-1)}

func (e extent) empty() bool { return e.low > e.high }

func (e extent) with(values []float64) extent {
	for _, v := range values {
		if finite(v) {
			e = extent{min(e.low, clamp(v)), max(e.high, clamp(v))}
		}
	}
	return e
}

// An axis places values on the canvas.
type axis struct {
	extent
	from, to    vg.Length
	logarithmic bool
	ticks       []tick
}

type tick struct {
	value float64
	label string
}

func (a axis) place(v float64) vg.Length {
	v, low, high := clamp(v), a.low, a.high
	if a.logarithmic {
		v, low, high = math.Log(v), math.Log(low), math.Log(high)
	}
	return a.from + vg.Length((v-low)/(high-low))*(a.to-a.from)
}

// newAxis chooses the scale, and keeps the values a little way from the ends.
func newAxis(e extent, from, to vg.Length, linear bool) axis {
	const room = 0.04
	switch {
	case e.empty():
		return axis{extent: extent{0, 1}, from: from, to: to}
	case linear || e.low < tiny || e.high <= 100*e.low:
		pad := room * (e.high - e.low)
		return linearAxis(extent{e.low - pad, e.high + pad}, from, to)
	}
	low, high := math.Log10(e.low), math.Log10(e.high)
	pad := min(1, room*(high-low))
	a := axis{extent: extent{math.Pow(10, low-pad), math.Pow(10, high+pad)}, from: from, to: to, logarithmic: true}
	for _, power := range roundValues(extent{low - pad, high + pad}, scale.TickOptions{Max: maxTicks, MaxLevel: maxWholeLevel}) {
		a.ticks = append(a.ticks, newTick(math.Pow10(int(power))))
	}
	return a
}

// linearAxis widens an extent that is too narrow for short labels to tell its ends apart.
func linearAxis(e extent, from, to vg.Length) axis {
	if size := max(-e.low, e.high); size < tiny {
		e = extent{-1, 1}
	} else if e.high-e.low < 1e-4*size {
		e = extent{e.low - 0.01*size, e.high + 0.01*size}
	}
	a := axis{extent: e, from: from, to: to}
	for _, v := range roundValues(e, scale.TickOptions{Max: maxTicks}) {
		a.ticks = append(a.ticks, newTick(v))
	}
	return a
}

const (
	maxTicks = 10

	// maxWholeLevel bounds the levels of ticks from 0, whose spacings are 1, 5, 10, 50 and so on.
	maxWholeLevel = 10
)

func roundValues(e extent, o scale.TickOptions) []float64 {
	major, _ := scale.Linear{Min: e.low, Max: e.high}.Ticks(o)
	return major
}

func newTick(value float64) tick { return tick{value, strconv.FormatFloat(value, 'g', 6, 64)} }
