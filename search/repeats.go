package search

import (
	"context"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat"

	"github.com/nograd-go/nograd/eval"
	"github.com/nograd-go/nograd/internal/seed"
)

// maxDoublings keeps the evaluations of one member to 64.
const maxDoublings = 6

// repeats is how often a search evaluates each member of a noisy loss.
type repeats struct {
	Doublings int64
	Quiet     bool    // set once two evaluations of a generation have been equal
	Trials    int64   // measurements since the latest change
	Agreement float64 // their sum
}

func (r repeats) isSound() bool { return r.Doublings >= 0 && r.Doublings <= maxDoublings }

// An averager evaluates a generation with several seeds where noise would otherwise decide the ranks. It measures
// that by how well two halves of the seeds agree, after Hansen, Niederberger, Guzzella and Koumoutsakos, "A method for
// handling uncertainty in evolutionary optimization" (2009). A nil averager evaluates once.
type averager struct {
	*space
	halves, ranks [2][]float64
	round, order  []float64
	ranking       ranking
}

// rounds returns the evaluations of each member in the next generation. With no repeats, every eighth takes two to measure the noise.
func (a *averager) rounds() int {
	switch {
	case a == nil || a.config.Noiseless || a.minibatched || a.repeats.Quiet:
		return 1
	case a.generation%8 == 7:
		return max(2, 1<<a.repeats.Doublings)
	}
	return 1 << a.repeats.Doublings
}

func (a *averager) evaluate(ctx context.Context, e eval.Evaluator, population eval.Population, batch eval.Batch, losses []float64) error {
	rounds := a.rounds()
	if rounds == 1 {
		return e.Evaluate(ctx, population, batch, losses)
	}
	a.round = resized(a.round, len(losses))
	for i := range a.halves {
		a.halves[i] = resized(a.halves[i], len(losses))
		clear(a.halves[i])
	}
	for i := range rounds {
		if err := e.Evaluate(ctx, population, eval.Batch{Seed: seed.Derive(batch.Seed, uint64(i))}, a.round); err != nil {
			return err
		}
		floats.AddScaled(a.halves[i%2], 1/float64(rounds), a.round)
	}
	floats.AddTo(losses, a.halves[0], a.halves[1])
	return nil
}

// adapt follows a generation. It doubles the repeats while the halves hardly agree, and halves them while they agree well.
func (a *averager) adapt() {
	const trials, poor, good = 6, 0.2, 0.6
	if a.rounds() == 1 {
		return
	}
	r := &a.repeats
	if len(a.order) != len(a.round) {
		a.order = centredRanks(len(a.round))
	}
	for i, half := range a.halves {
		if !a.ranking.sort(half) {
			return
		}
		a.ranks[i] = resized(a.ranks[i], len(half))
		a.ranking.weigh(a.ranks[i], a.order)
	}
	if floats.Same(a.halves[0], a.halves[1]) {
		r.Quiet = true
	}
	r.Trials++
	if r.Agreement += stat.Correlation(a.ranks[0], a.ranks[1], nil); r.Trials < trials {
		return
	}
	switch agreement := r.Agreement / trials; {
	case agreement < poor && r.Doublings < maxDoublings:
		r.Doublings++
	case agreement > good && r.Doublings > 0:
		r.Doublings--
	}
	r.Trials, r.Agreement = 0, 0
}
