package search

import (
	"math"
	"slices"
)

// readings are what evaluations have given, end to end. Each is a loss, and then the metrics.
type readings struct {
	values  []float64
	columns int
}

// newReadings returns so many that are NaN.
func newReadings(n, columns int) readings {
	return readings{slices.Repeat([]float64{math.NaN()}, n*columns), columns}
}

func (r readings) count() int              { return len(r.values) / r.columns }
func (r readings) reading(i int) []float64 { return r.values[i*r.columns:][:r.columns] }

// A collection is vectors with their readings. A place whose loss is NaN counts as empty.
type collection struct {
	vectors
	readings
	room int
}

// newCollection has no readings until the metrics are known.
func (s *space) newCollection(room int) collection {
	return collection{vectors: s.newVectors(room), readings: newReadings(room, 1), room: room}
}

// fields are those of the first n places.
func (c *collection) fields(n int) []any {
	all := c.span(0, n)
	return []any{all.x, all.exact, c.values[:n*c.columns]}
}

func (c *collection) keep(place int, vector point, reading []float64) {
	c.point(place).set(vector)
	copy(c.reading(place), reading)
}

func (c *collection) isEmpty(place int) bool { return math.IsNaN(c.reading(place)[0]) }
