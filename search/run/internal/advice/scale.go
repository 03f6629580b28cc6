package advice

import (
	"cmp"
	"math"
	"slices"

	"github.com/nograd-go/nograd/flat"
	"github.com/nograd-go/nograd/search/run/internal/source"
)

// rangeShare is a bounded parameter's scale, as a share of its range. cmaes then starts with a deviation of a fifth of that range.
const rangeShare = 2.0 / 3

// A span is some neighbouring entries of the vector.
type span struct{ from, to int }

// Hints are what is known of the parameters' sizes, beside their start.
type Hints struct {
	Lower, Upper []float64 // both nil, or neither
	Algorithm    string
	OwnStart     bool // the user has given the start
}

// HasUnits reports whether a task has parameters that are no layer's weights, and so may be of any size.
func HasUnits(t *source.Task, h Hints) bool { return len(spansWithUnits(t, h)) > 0 }

// spansWithUnits returns all of a function's vector, or a model's own tensors but for those that it fills with random weights.
func spansWithUnits(t *source.Task, h Hints) (spans []span) {
	if t.Func != nil {
		return []span{{0, t.Dim()}}
	}
	for offset, p := range t.Model.Params() {
		if p.Init == flat.Constant || h.OwnStart || p.Lower != nil && p.Upper != nil {
			spans = append(spans, span{offset, offset + p.Shape.Size()})
		}
	}
	return spans
}

// Rescale gives each parameter that has units a scale: a share of its range, or else the size of its start, or else what it has.
//
// A random weight may be near zero by chance, and a strategy would be slow to recover from such a scale if its steps cannot
// grow, or if the vector is large. So there a start with both signs can only enlarge a scale.
func Rescale[T float32 | float64](scale, start []T, t *source.Task, h Hints) {
	grows := len(start) <= fewParameters && slices.Contains([]string{"cmaes", "sep-cmaes", "snes", "de", "al-cmaes", "nsga2"}, h.Algorithm)
	likeWeights := !grows && slices.Min(start) < 0 && slices.Max(start) > 0
	for _, s := range spansWithUnits(t, h) {
		for i := s.from; i < s.to; i++ {
			width, size := math.Inf(1), max(start[i], -start[i])
			if h.Lower != nil {
				width = h.Upper[i] - h.Lower[i]
				if moved := min(h.Upper[i], max(h.Lower[i], float64(start[i]))); moved != float64(start[i]) {
					size = max(cmp.Or(size, 1), T(math.Abs(moved))) // A bound such as 1e-12 only means "positive".
				}
			}
			switch {
			case width > 0 && width < 1e37: // float32 holds no wider one.
				scale[i] = T(rangeShare * width)
			case likeWeights:
				scale[i] = max(scale[i], size)
			case size > 0:
				scale[i] = size
			}
		}
	}
}
