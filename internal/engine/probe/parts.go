package probe

import "github.com/nograd-go/nograd/internal/seed"

// A Part is at most [MaxSamples] samples of a batch. The estimate of a batch is the sum, in order, of its parts' times their shares,
// so it has the same bits wherever those are made.
type Part struct {
	First, End int // in the batch
	Seed       uint64
	Turn       int64
	Share      float32
}

// Parts returns the number in a batch of so many samples.
func Parts(samples int) int { return ceilDiv(samples, MaxSamples) }

// PartOf returns the i'th.
func PartOf(samples int, batchSeed uint64, turn int64, i int) Part {
	parts := Parts(samples)
	p := Part{First: i * MaxSamples, End: min(samples, (i+1)*MaxSamples), Seed: batchSeed, Turn: turn*int64(parts) + int64(i)}
	if p.Share = float32(p.End-p.First) / float32(samples); i > 0 {
		p.Seed = seed.Derive(batchSeed, uint64(i))
	}
	return p
}
