package dataset

import (
	"fmt"
	"math"

	"github.com/nograd-go/nograd/internal/files/array"
)

// A Scaling has a mean and a standard deviation for each value of a sample.
type Scaling struct {
	Mean []float64 `json:"mean"`
	Std  []float64 `json:"std"`
}

// Scaling measures the inputs. The variance is divided by the number of
// samples, and an input that is constant, but for the noise of float64, gets a deviation of 1.
func (s *Set) Scaling() Scaling {
	width := s.inputs.Width()
	c := Scaling{make([]float64, width), make([]float64, width)}
	// Welford's method. The conversion keeps arm64 from fusing, so every machine gets the same bits.
	for sample := range s.Len() {
		for i := range width {
			v := array.Exact(s.inputs, sample*width+i)
			step := v - c.Mean[i]
			c.Mean[i] += step / float64(sample+1)
			c.Std[i] += float64(step * (v - c.Mean[i]))
		}
	}
	for i, squares := range c.Std {
		c.Std[i] = math.Sqrt(squares / float64(s.Len()))
		if array.Constant(c.Mean[i], c.Std[i]) {
			c.Std[i] = 1
		}
	}
	return c
}

// Standardize returns a set with the inputs (x − mean) / std, and the same
// labels. It rounds to float32 afterwards. Test data needs the scaling of the training data, not its own.
func (s *Set) Standardize(c Scaling) (*Set, error) {
	width := s.inputs.Width()
	if len(c.Mean) != width || len(c.Std) != width {
		return nil, fmt.Errorf("%s: each sample has %s; expected one for each of %d means and %d deviations",
			s.inputs.Name, describe(s.inputs.Shape[1:]), len(c.Mean), len(c.Std))
	}
	scaled := Array{Name: s.inputs.Name, Shape: s.inputs.Shape, Floats: make([]float32, s.Len()*width)}
	for first := 0; first < len(scaled.Floats); first += width {
		for i := range width {
			scaled.Floats[first+i] = float32((array.Exact(s.inputs, first+i) - c.Mean[i]) / c.Std[i])
		}
	}
	if i := firstNonFinite(scaled.Floats); i >= 0 {
		return nil, fmt.Errorf("%s has %v, which standardizes to %v; expected finite numbers", array.Place(scaled, i), s.inputs.At(i), scaled.Floats[i])
	}
	return &Set{inputs: scaled, labels: s.labels}, nil
}
