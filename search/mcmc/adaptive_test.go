package mcmc

import (
	"math"
	"testing"

	"github.com/nograd-go/nograd/internal/testkit/cases"
	"github.com/nograd-go/nograd/internal/testkit/conformance"
)

// The target is a standard normal, thousands of deviations away, so the mean loss is half the dimension.
func TestAdaptiveForgetsTheWayToTheMode(t *testing.T) {
	for _, dim := range []int{1, 3, 10} {
		far := conformance.Function(t, dim, func(x []float32) (loss float64) {
			for i, v := range x {
				gap := float64(v) - 5000/float64(1+i*i)
				loss += gap * gap / 2
			}
			return loss
		})
		for seed := range uint64(8) {
			s, mean := cases.Must(New([][]float32{make([]float32, dim)}, Config{Algorithm: "adaptive", Warmup: 2000, Seed: seed}))(t), 0.0
			err := Run(t.Context(), far, s, Options{Steps: 5000, OnDraw: func(s *Sampler) error {
				for chain := range 4 {
					_, loss := s.State(chain)
					mean += loss / (4 * 5000)
				}
				return nil
			}})
			if want := float64(dim) / 2; err != nil || math.Abs(mean-want) > 0.12*want {
				t.Errorf("%d parameters, seed %d: the mean loss is %g, want %g; error %v", dim, seed, mean, want, err)
			}
		}
	}
}
