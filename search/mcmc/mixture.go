package mcmc

import (
	"math"

	"gonum.org/v1/gonum/floats"
)

// maxComponents bounds the modes that a mixture can tell apart.
const maxComponents = 8

// A mixture is of Student's t distributions with the same degrees of freedom. It is the proposal that particles share.
type mixture struct {
	dim        int
	components [maxComponents]component
	shared     struct {
		Count int64
		Nu    float64
	}
	white []float64
}

// A component's scale matrix is root times its transpose.
type component struct {
	weight    float64
	centre    []float64
	root      []float64 // lower triangular, by whole rows
	inverse   []float64 // of the root's diagonal
	logHeight float64   // its weighted density at its centre
}

func newMixture(dim int) *mixture {
	m := &mixture{dim: dim, white: make([]float64, dim)}
	for k := range m.components {
		m.components[k] = component{centre: make([]float64, dim), root: make([]float64, dim*dim), inverse: make([]float64, dim)}
	}
	m.shared.Nu = heaviestNu
	return m
}

func (m *mixture) fields() []any {
	fields := []any{&m.shared}
	for k := range m.components {
		c := &m.components[k]
		fields = append(fields, &c.weight, c.centre, c.root)
	}
	return fields
}

func (m *mixture) active() []component { return m.components[:m.shared.Count] }

func (m *mixture) copyFrom(other *mixture) {
	m.shared = other.shared
	for k := range other.active() {
		m.components[k].copyFrom(&other.components[k])
	}
	m.prepare()
}

func (c *component) copyFrom(other *component) {
	c.weight = other.weight
	copy(c.centre, other.centre)
	copy(c.root, other.root)
}

// vacancy returns a further component, or the lightest if there is no room for one.
func (m *mixture) vacancy() *component {
	if m.shared.Count < maxComponents {
		m.shared.Count++
		return &m.components[m.shared.Count-1]
	}
	lightest := &m.components[0]
	for k := range m.components {
		if m.components[k].weight < lightest.weight {
			lightest = &m.components[k]
		}
	}
	return lightest
}

// add appends a component with no correlations.
func (m *mixture) add(centre, widths []float64, weight float64) {
	c := m.vacancy()
	c.weight = weight
	copy(c.centre, centre)
	clear(c.root)
	for i, width := range widths {
		c.root[i*m.dim+i] = width
	}
	m.prepare()
}

// addLike appends a component with the shape of the first.
func (m *mixture) addLike(centre []float64, weight float64) {
	c := m.vacancy()
	c.copyFrom(&m.components[0])
	c.weight = weight
	copy(c.centre, centre)
	m.prepare()
}

// prepare normalises the weights, and derives the rest.
func (m *mixture) prepare() {
	d, nu, total := float64(m.dim), m.shared.Nu, 0.0
	for _, c := range m.active() {
		total += c.weight
	}
	for k := range m.active() {
		c := &m.components[k]
		if math.Abs(total-1) > 1e-12 { // So preparing twice changes no bit.
			c.weight /= total
		}
		c.logHeight = math.Log(c.weight) + logPeak(nu, d)
		for i := range c.inverse {
			c.inverse[i] = 1 / c.root[i*m.dim+i]
			c.logHeight += math.Log(c.inverse[i])
		}
	}
}

// logPeak returns the logarithm of a standard t's density at its centre.
func logPeak(nu, dim float64) float64 {
	above, _ := math.Lgamma((nu + dim) / 2)
	below, _ := math.Lgamma(nu / 2)
	return above - below - dim/2*math.Log(nu*math.Pi)
}

// dot leaves short rows to plain Go, since a call of assembly would take longer.
func dot(a, b []float64) (sum float64) {
	if len(a) > 12 {
		return floats.Dot(a, b[:len(a)])
	}
	for i, x := range a {
		sum += x * b[i]
	}
	return sum
}

// radius returns the squared distance of a point from a component's centre, in its own units.
func (m *mixture) radius(c *component, x []float64) (squares float64) {
	for i := range m.white {
		w := (x[i] - c.centre[i] - dot(c.root[i*m.dim:][:i], m.white)) * c.inverse[i]
		m.white[i] = w
		squares += w * w
	}
	return squares
}

func (m *mixture) logDensityAt(c *component, radius float64) float64 {
	return c.logHeight - (m.shared.Nu+float64(m.dim))/2*math.Log(1+radius/m.shared.Nu)
}

// shares stores each component's radius at a point, and its share of the density there. It returns the density's logarithm.
func (m *mixture) shares(radii, shares *[maxComponents]float64, x []float64) float64 {
	largest, sum := math.Inf(-1), 0.0
	for k := range m.active() {
		radii[k] = m.radius(&m.components[k], x)
		shares[k] = m.logDensityAt(&m.components[k], radii[k])
		largest = max(largest, shares[k])
	}
	if m.shared.Count == 1 {
		shares[0] = 1
		return largest
	}
	for k := range m.active() {
		shares[k] = math.Exp(shares[k] - largest)
		sum += shares[k]
	}
	for k := range m.active() {
		shares[k] /= sum
	}
	return largest + math.Log(sum)
}

func (m *mixture) logDensity(x []float64) float64 {
	var radii, shares [maxComponents]float64
	return m.shares(&radii, &shares, x)
}

// colour sets dst to the centre, plus keep times the distance of from, plus spread times noise with the component's shape.
// It returns the squared length of the noise.
func (m *mixture) colour(dst []float64, c *component, from []float64, keep, spread float64, noise []float32) (squares float64) {
	for i := range m.white {
		m.white[i] = float64(noise[i])
		squares += m.white[i] * m.white[i]
		dst[i] = c.centre[i] + keep*(from[i]-c.centre[i]) + spread*dot(c.root[i*m.dim:][:i+1], m.white)
	}
	return squares
}

// width returns the scale of one coordinate over all components, and its centre.
func (m *mixture) width(i int) (centre, width float64) {
	for _, c := range m.active() {
		centre += c.weight * c.centre[i]
	}
	for _, c := range m.active() {
		row := c.root[i*m.dim:][:i+1]
		width += c.weight * (dot(row, row) + (c.centre[i]-centre)*(c.centre[i]-centre))
	}
	return centre, math.Sqrt(width)
}
