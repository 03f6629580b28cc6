package search

import (
	"math"

	"gonum.org/v1/gonum/floats"
)

// A triangle is the lower half of a matrix, by rows.
type triangle []float64

func (t triangle) row(i int) []float64 { return t[i*(i+1)/2:][:i+1] }

// covariance is CMA-ES's matrix, and its latest Cholesky factor. That serves as
// well as the symmetric root, at a twentieth of the cost: Krause, Arbonès and Igel,
// "CMA-ES with optimal covariance update and storage complexity" (2016).
type covariance struct {
	n              int
	matrix, factor triangle
	stale          int64 // updates since the factor was made

	// An update is made in these, so that it can be dropped half done.
	nextMatrix, nextFactor triangle
	update                 update
	block                  int // the first of the factor's columns in progress
}

// An update is keep·matrix + pathWeight·path·pathᵀ + Σ weight·step·stepᵀ.
type update struct {
	keep, pathWeight     float64
	path, weights, steps []float64
}

func newCovariance(n int) *covariance {
	size := n * (n + 1) / 2
	c := &covariance{n: n, matrix: make(triangle, size), factor: make(triangle, size), nextMatrix: make(triangle, size), nextFactor: make(triangle, size)}
	c.reset()
	return c
}

// reset makes the matrix the identity.
func (c *covariance) reset() {
	clear(c.matrix)
	clear(c.factor)
	for i := range c.n {
		c.matrix.row(i)[i], c.factor.row(i)[i] = 1, 1
	}
	c.stale = 0
}

func (c *covariance) fields() []any {
	return []any{[]float64(c.matrix), []float64(c.factor), &c.stale}
}

func (c *covariance) variance(i int) float64 { return max(0, c.matrix.row(i)[i]) }

// colour turns standard normal values into a draw with this covariance, in place.
func (c *covariance) colour(z []float64) {
	for i := c.n - 1; i >= 0; i-- {
		z[i] = floats.Dot(c.factor.row(i), z[:i+1])
	}
}

// learn applies an update, and factors the matrix once it has had more updates than gap. It reports false,
// and changes nothing, if it is cut short, or if the matrix has become too ill-conditioned to go on with.
func (c *covariance) learn(s *space, u update, gap float64) bool {
	if c.update = u; !s.share((*updateJob)(c), c.n, len(u.weights)*len(c.matrix)/4) {
		return false
	}
	if float64(c.stale+1) <= gap {
		c.stale++
	} else if !c.refactor(s) {
		return false
	}
	c.matrix, c.nextMatrix = c.nextMatrix, c.matrix
	return true
}

type updateJob covariance

// Do updates one row.
func (c *updateJob) Do(_, i int) error {
	u, row := &c.update, c.nextMatrix.row(i)
	floats.ScaleTo(row, u.keep, c.matrix.row(i))
	floats.AddScaled(row, u.pathWeight*u.path[i], u.path[:i+1])
	for member, w := range u.weights {
		step := u.steps[member*c.n:][:i+1]
		floats.AddScaled(row, w*step[i], step)
	}
	return nil
}

// blockColumns is how many of the factor's columns are made together, so that the rows above them stay in cache.
const blockColumns = 32

// refactor replaces the factor with that of nextMatrix.
func (c *covariance) refactor(s *space) bool {
	for c.block = 0; c.block < c.n; c.block += blockColumns {
		end := min(c.n, c.block+blockColumns)
		for i := c.block; i < end; i++ {
			c.solve(i, i)
			row := c.nextFactor.row(i)
			pivot := c.nextMatrix.row(i)[i] - floats.Dot(row[:i], row[:i])
			if !(pivot > 1e-15*c.nextMatrix.row(i)[i]) {
				return false
			}
			row[i] = math.Sqrt(pivot)
		}
		if !s.share((*factorJob)(c), c.n-end, (c.n-end)*end*blockColumns/4) {
			return false
		}
	}
	c.factor, c.nextFactor, c.stale = c.nextFactor, c.factor, 0
	return true
}

// solve fills in row i of the next factor, from the block's first column up to end.
func (c *covariance) solve(i, end int) {
	row, want := c.nextFactor.row(i), c.nextMatrix.row(i)
	for j := c.block; j < end; j++ {
		above := c.nextFactor.row(j)
		row[j] = (want[j] - floats.Dot(row[:j], above[:j])) / above[j]
	}
}

type factorJob covariance

// Do solves one of the rows below the block.
func (c *factorJob) Do(_, item int) error {
	end := c.block + blockColumns
	(*covariance)(c).solve(end+item, end)
	return nil
}

// stretch multiplies each deviation by its factor, and keeps the correlations.
func (c *covariance) stretch(factors []float64) {
	for i, factor := range factors {
		floats.Scale(factor, c.factor.row(i))
		floats.Scale(factor, c.matrix.row(i))
		floats.Mul(c.matrix.row(i), factors[:i+1])
	}
}

// elongation estimates the typical ratio of a deviation to what is left of it when all other parameters are given. It is 1 if
// there are no correlations. It overwrites z, which must hold random values.
func (c *covariance) elongation(z []float64) float64 {
	before, after := floats.Dot(z, z), 0.0
	for i := c.n - 1; i >= 0; i-- { // This solves with the factor's transpose, whose results have the inverse covariance.
		row := c.factor.row(i)
		z[i] /= row[i]
		floats.AddScaled(z[:i], -z[i], row[:i])
		after += floats.Dot(row, row) * z[i] * z[i]
	}
	return math.Sqrt(after / before)
}
