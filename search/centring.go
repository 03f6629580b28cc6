package search

import (
	"errors"
	"slices"
)

// A Centring makes a search move a dense layer as if the layer's inputs had a mean of zero. A change of a weight then
// comes with the change of its bias that keeps the output at the mean input. Members and results are still the layer's own parameters.
type Centring struct {
	Weight int       `json:"weight"` // the offset of the matrix, which has a row for each unit
	Bias   int       `json:"bias"`   // the offset of the biases, which must be free, unbounded and not integers
	Units  int       `json:"units"`
	Means  []float32 `json:"means"` // of the inputs
}

// Suits reports whether a search with those settings and so many parameters can use the centring.
func (c *Centring) Suits(config Config, dim int) bool {
	if c.Weight < 0 || c.Units < 1 || c.Bias < c.Weight || c.Bias > dim-c.Units || len(c.Means) > (c.Bias-c.Weight)/c.Units {
		return false
	}
	for i := c.Bias; i < c.Bias+c.Units; i++ {
		lower, upper := config.bounds(i)
		if lower-lower == 0 || upper-upper == 0 || at(config.Frozen, i, false) || at(config.Integer, i, false) {
			return false
		}
	}
	return true
}

var errCentring = errors.New("the Centring does not suit the search; expected a matrix of float32, and after it biases that are free and unbounded")

func (c *Centring) clone() *Centring {
	if c == nil {
		return nil
	}
	return &Centring{c.Weight, c.Bias, c.Units, slices.Clone(c.Means)}
}

// owns reports whether entry i of the vector is one of the biases. A nil Centring has none.
func (c *Centring) owns(i int) bool { return c != nil && i >= c.Bias && i < c.Bias+c.Units }

// shift returns what the mean input adds to the unit whose bias is entry i of a vector.
func shift[T float32 | float64](c *Centring, vector []T, i int) (sum float64) {
	row := vector[c.Weight+(i-c.Bias)*len(c.Means):]
	for k, mean := range c.Means {
		sum += float64(float64(row[k]) * float64(mean))
	}
	return sum
}

// bias returns the parameter that entry i of a vector of coordinates stands for.
func bias[T float32 | float64](c *Centring, vector []T, i int) T {
	return T(float64(vector[i]) - shift(c, vector, i))
}

// restoreBiases turns a vector of coordinates into one of parameters. A nil Centring changes nothing.
func restoreBiases[T float32 | float64](c *Centring, vector []T) {
	if c == nil {
		return
	}
	for i := c.Bias; i < c.Bias+c.Units; i++ {
		vector[i] = bias(c, vector, i)
	}
}

// coordinates returns a vector of parameters as the search keeps it: each bias is its unit's sum at the mean input.
func (c *Centring) coordinates(params []float32) []float32 {
	vector := slices.Clone(params)
	for i := c.Bias; i < c.Bias+c.Units; i++ {
		vector[i] = float32(float64(params[i]) + shift(c, params, i))
	}
	return vector
}
