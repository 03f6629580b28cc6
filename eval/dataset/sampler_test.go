package dataset

import (
	"slices"
	"testing"

	"pgregory.net/rapid"
)

func TestDrawIsDistinctAndForgetsEarlierCalls(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		samples := rapid.IntRange(0, 50).Draw(t, "samples")
		used := NewSampler(samples)
		for range 5 {
			size, seed := rapid.IntRange(0, samples).Draw(t, "size"), rapid.Uint64().Draw(t, "seed")
			got, want := make([]int, size), make([]int, size)
			used.Draw(got, seed)
			NewSampler(samples).Draw(want, seed)
			if !slices.Equal(got, want) {
				t.Fatalf("a used sampler drew %v, a new one %v", got, want)
			}
			for i, index := range got {
				if index < 0 || index >= samples || slices.Contains(got[:i], index) {
					t.Fatalf("drew %v from %d", got, samples)
				}
			}
		}
	})
}

func TestDrawIsUniform(t *testing.T) {
	const outcomes, each = 5 * 4 * 3, 500
	sampler, counts := NewSampler(5), make(map[[3]int]float64)
	for seed := range uint64(outcomes * each) {
		var batch [3]int
		sampler.Draw(batch[:], seed)
		counts[batch]++
	}
	chiSquare := 0.0
	for _, count := range counts {
		chiSquare += (count - each) * (count - each) / each
	}
	// With 59 degrees of freedom, χ² has mean 59 and standard deviation 11.
	if len(counts) != outcomes || chiSquare > 100 {
		t.Errorf("%d of %d outcomes, χ² = %.1f", len(counts), outcomes, chiSquare)
	}
}

func TestDrawDoesNotAllocate(t *testing.T) {
	sampler, batch := NewSampler(60_000), make([]int, 64)
	if n := testing.AllocsPerRun(10, func() { sampler.Draw(batch, 1) }); n != 0 {
		t.Errorf("%v allocations", n)
	}
}

func TestDrawOfTooManyPanics(t *testing.T) {
	wantPanic(t, "dataset: a batch of 4 from 3 samples", func() { NewSampler(3).Draw(make([]int, 4), 1) })
}
