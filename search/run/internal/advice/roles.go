package advice

import (
	"context"
	"math"
	"slices"

	"github.com/nograd-go/nograd/eval"
)

// A role is what a formula loss may take an output for. It gives the output's centre and scale from those of the targets.
type role func(mean, spread float64) (centre, scale float64)

var roles = []role{
	func(mean, spread float64) (float64, float64) { return mean, spread },                      // the target itself
	func(_, _ float64) (float64, float64) { return 0, 1 },                                      // anything else
	func(_, spread float64) (float64, float64) { return math.Log(spread), 1 },                  // the logarithm of a deviation
	func(_, spread float64) (float64, float64) { return 2 * math.Log(spread), 1 },              // that of a variance
	func(mean, _ float64) (float64, float64) { return math.Log(mean), 1 },                      // that of a rate
	func(_, spread float64) (float64, float64) { return spread, spread / 4 },                   // a deviation
	func(_, spread float64) (float64, float64) { return spread * spread, spread * spread / 4 }, // a variance
}

// A casting finds the roles of a last layer's units, from the losses of constant outputs. Many units go in groups.
type casting struct {
	problem        *eval.Problem
	means, spreads []float64 // of the targets, by unit
	unitOf         func(output int) int
}

func (c casting) groupSize() int { return max(1, len(c.means)/4) }

// outputs returns the constant ones for a role for each group.
func (c casting) outputs(cast []int) []float32 {
	outputs := make([]float32, c.problem.Model().Output().Size())
	for i := range outputs {
		unit := c.unitOf(i)
		centre, _ := roles[cast[unit/c.groupSize()]](c.means[unit], c.spreads[unit])
		outputs[i] = float32(centre)
	}
	return outputs
}

// improve gives one group after another its best role, twice over. It returns the loss, which is NaN if none could be found.
func (c casting) improve(cast []int) (least float64) {
	for turn := range 2 * len(cast) {
		var trials []float32
		for cast[turn%len(cast)] = range roles {
			trials = append(trials, c.outputs(cast)...)
		}
		losses, err := constantLosses(context.Background(), c.problem, trials)
		if err != nil || losses == nil {
			return math.NaN()
		}
		best := 0
		for i, loss := range losses {
			if isClearlyLess(loss, losses[best]) {
				best = i
			}
		}
		cast[turn%len(cast)], least = best, losses[best]
	}
	return least
}

// isClearlyLess lets the earlier of two roles win where both fit, as the first two do for targets around zero.
func isClearlyLess(a, b float64) bool {
	return a < b-1e-6*math.Abs(b) || !math.IsNaN(a-a) && math.IsNaN(b-b)
}

// units returns each unit's centre and scale. The right role of one depends on those of the others, so it tries several beginnings.
func (c casting) units() (centres, scales []float64, ok bool) {
	var best []int
	least := math.NaN()
	for _, first := range []int{0, 2, 5} {
		cast := slices.Repeat([]int{first}, (len(c.means)-1)/c.groupSize()+1)
		if loss := c.improve(cast); isClearlyLess(loss, least) {
			best, least = cast, loss
		}
	}
	for unit := 0; best != nil && unit < len(c.means); unit++ {
		centre, scale := roles[best[unit/c.groupSize()]](c.means[unit], c.spreads[unit])
		centres, scales = append(centres, centre), append(scales, scale)
	}
	return centres, scales, best != nil
}
