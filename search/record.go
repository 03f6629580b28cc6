package search

import (
	"math"

	"github.com/nograd-go/nograd/eval"
)

// A record is the best vector that a search has evaluated on all the data. If the loss proves noisy, it is ignored.
type record struct {
	point
	loss float64 // NaN once it has proved noisy
	off  bool    // while losses are of minibatches, or are known to be noisy
}

func newRecord(s *space) *record { return &record{point: s.newPoint(), loss: math.Inf(1)} }

func (r *record) fields() []any { return []any{&r.loss, r.x, r.exact} }

func (r *record) isSet() bool { return !r.off && r.loss < math.Inf(1) }

// consider takes a generation's best member if that beats the record.
func (r *record) consider(population eval.Population, losses []float64) {
	best := -1
	for i, loss := range losses {
		if !r.off && loss < r.loss {
			best, r.loss = i, loss
		}
	}
	if best >= 0 {
		r.take(population, best)
	}
}
