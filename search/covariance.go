package search

import (
	"math"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"
)

// covariance is CMA-ES's matrix, and its latest eigendecomposition.
type covariance struct {
	n       int
	matrix  []float64 // only the upper triangle is kept
	axes    []float64 // an eigenvector in each row
	lengths []float64 // the roots of their eigenvalues
	stale   int64     // updates since the decomposition

	// The update in progress.
	keep, pathWeight     float64
	path, weights, steps []float64
}

func newCovariance(n int) covariance {
	c := covariance{n: n, matrix: make([]float64, n*n), axes: make([]float64, n*n), lengths: make([]float64, n)}
	c.reset()
	return c
}

// reset makes the matrix the identity.
func (c *covariance) reset() {
	clear(c.matrix)
	clear(c.axes)
	for i := range c.n {
		c.matrix[i*c.n+i], c.axes[i*c.n+i], c.lengths[i] = 1, 1, 1
	}
	c.stale = 0
}

func (c *covariance) fields() []any          { return []any{c.matrix, c.axes, c.lengths, &c.stale} }
func (c *covariance) variance(i int) float64 { return max(0, c.matrix[i*c.n+i]) }
func (c *covariance) axis(i int) []float64   { return c.axes[i*c.n:][:c.n] }

// colour turns standard normal values into a draw with this covariance.
func (c *covariance) colour(dst []float64, z []float32) {
	clear(dst)
	for i, v := range z {
		floats.AddScaled(dst, c.lengths[i]*float64(v), c.axis(i))
	}
}

// rotate is colour without the stretching.
func (c *covariance) rotate(dst, z []float64) {
	clear(dst)
	for i, v := range z {
		floats.AddScaled(dst, v, c.axis(i))
	}
}

// update sets the matrix to keep·itself + pathWeight·path·pathᵀ + Σ weight·step·stepᵀ.
func (c *covariance) update(s *space, keep, pathWeight float64, path, weights, steps []float64) {
	c.keep, c.pathWeight, c.path, c.weights, c.steps = keep, pathWeight, path, weights, steps
	s.share(c, c.n, len(weights)*len(c.matrix)/8)
	c.stale++
}

// Do updates one row.
func (c *covariance) Do(_, i int) error {
	row := c.matrix[i*c.n:][i:c.n]
	floats.Scale(c.keep, row)
	floats.AddScaled(row, c.pathWeight*c.path[i], c.path[i:])
	for member, w := range c.weights {
		step := c.steps[member*c.n:][i:c.n]
		floats.AddScaled(row, w*step[0], step)
	}
	return nil
}

// refresh decomposes the matrix once it has had more updates than gap. It
// reports false if the matrix has become too ill-conditioned to go on with.
func (c *covariance) refresh(gap float64) bool {
	if float64(c.stale) <= gap {
		return true
	}
	c.stale = 0
	var eigen mat.EigenSym
	if sum := floats.Sum(c.matrix); sum-sum != 0 || !eigen.Factorize(mat.NewSymDense(c.n, c.matrix), true) {
		return false
	}
	values := eigen.RawValues() // ascending
	if !(values[0] > 1e-14*values[c.n-1]) {
		return false
	}
	mat.NewDense(c.n, c.n, c.axes).Copy(eigen.RawQ().T())
	for i, v := range values {
		c.lengths[i] = math.Sqrt(v)
	}
	return true
}
