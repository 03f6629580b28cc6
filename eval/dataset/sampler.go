package dataset

import (
	"encoding/binary"
	"fmt"
	"math/rand/v2"
)

// A Sampler draws minibatches. It is not safe for concurrent use.
type Sampler struct {
	deck   []int // deck[i] == i between calls
	source rand.ChaCha8
	random *rand.Rand // draws from source
}

// NewSampler returns a sampler of the indices from 0 to samples-1.
func NewSampler(samples int) *Sampler {
	s := &Sampler{deck: make([]int, samples)}
	for i := range s.deck {
		s.deck[i] = i
	}
	s.random = rand.New(&s.source)
	return s
}

// Draw fills dst with distinct indices; every choice and order is equally
// likely. The result depends only on the number of samples, len(dst) and seed.
// Draw takes time in proportion to len(dst), and allocates nothing. It panics
// if dst is longer than the number of samples.
func (s *Sampler) Draw(dst []int, seed uint64) {
	if len(dst) > len(s.deck) {
		panic(fmt.Sprintf("dataset: a batch of %d from %d samples", len(dst), len(s.deck)))
	}
	// ChaCha8 gives unrelated streams even for consecutive seeds.
	var key [32]byte
	binary.LittleEndian.PutUint64(key[:], seed)
	s.source.Seed(key)

	// The first len(dst) steps of a Fisher–Yates shuffle.
	for i := range dst {
		j := i + s.random.IntN(len(s.deck)-i)
		dst[i], s.deck[j] = s.deck[j], s.deck[i]
	}
	// When a place in the deck is first overwritten, its own index is drawn, so
	// dst lists every place that needs restoring.
	for _, j := range dst {
		s.deck[j] = j
	}
}
