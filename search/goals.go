package search

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/nograd-go/nograd/internal/option"
	"github.com/nograd-go/nograd/internal/spelling"
)

// lossName stands for the loss where a metric could be named.
const lossName = "loss"

// A Descriptor is a metric whose range is divided into cells. A value beyond the range belongs to the outermost one.
type Descriptor struct {
	Name      string
	Low, High float64
}

// String returns NAME=LOW:HIGH.
func (d Descriptor) String() string { return fmt.Sprintf("%s=%g:%g", d.Name, d.Low, d.High) }

// MarshalText is String.
func (d Descriptor) MarshalText() ([]byte, error) { return []byte(d.String()), nil }

// UnmarshalText reads NAME=LOW:HIGH.
func (d *Descriptor) UnmarshalText(text []byte) error {
	name, span, _ := strings.Cut(string(text), "=")
	low, high, _ := strings.Cut(span, ":")
	var lowErr, highErr error
	d.Name = strings.TrimSpace(name)
	d.Low, lowErr = strconv.ParseFloat(strings.TrimSpace(low), 64)
	d.High, highErr = strconv.ParseFloat(strings.TrimSpace(high), 64)
	if lowErr != nil || highErr != nil || !d.isSound() {
		return errors.New("expected a metric with its range from low to high, such as x=-10:10")
	}
	return nil
}

func (d Descriptor) isSound() bool {
	return d.Name != "" && d.Low < d.High && !math.IsInf(d.High-d.Low, 0)
}

// Cell returns the place of a value among so many cells, from 0.
func (d Descriptor) Cell(value float64, cells int) int {
	return int(min(float64(cells-1), max(0, (value-d.Low)*float64(cells)/(d.High-d.Low)))) // In this order, whole numbers stay exact.
}

func usualCells(descriptors int) int {
	return int(min(100, max(2, math.Round(math.Pow(1000, 1/float64(descriptors))))))
}

// dropEmptyLists makes them nil, which is how an option says that it has not been given.
func (c *Config) dropEmptyLists() {
	if len(c.Constraints) == 0 {
		c.Constraints = nil
	}
	if len(c.Objectives) == 0 {
		c.Objectives = nil
	}
	if len(c.Descriptors) == 0 {
		c.Descriptors = nil
	}
	c.Integer = c.freeIntegers()
}

func (c *Config) descriptorNames() (names []string) {
	for _, d := range c.Descriptors {
		names = append(names, d.Name)
	}
	return names
}

// goals say which columns of a reading the settings name.
type goals struct{ constraints, objectives, descriptors []int }

// findGoals takes the names of an evaluator's metrics.
func findGoals(c Config, metrics []string) (g goals, err error) {
	columns := append([]string{lossName}, metrics...)
	find := func(key string, names []string) (found []int) {
		for i, name := range names {
			switch column := slices.Index(columns, strings.TrimSpace(name)); {
			case err != nil:
			case column < 0 && len(metrics) == 0:
				err = option.Errorf("{"+key+"} names %s, but there are no metrics; a model file assigns those under metrics, and a function returns them beside its loss", spelling.Quote(name))
			case column < 0:
				err = option.Errorf("{"+key+"} takes the single numbers that are metrics: %w", spelling.Unknown("metric", name, columns))
			case slices.Contains(names[:i], name):
				err = option.Errorf("{"+key+"} names %s twice", spelling.Quote(name))
			default:
				found = append(found, column)
			}
		}
		return found
	}
	g = goals{find("Constraints", c.Constraints), find("Objectives", c.Objectives), find("Descriptors", c.descriptorNames())}
	return g, err
}

// violation returns by how much a reading breaks the constraints in all. It is infinite if a number that counts is NaN.
func (g *goals) violation(reading []float64) (sum float64) {
	for _, column := range g.constraints {
		sum += max(0, reading[column])
	}
	for _, column := range g.objectives {
		sum += 0 * reading[column]
	}
	for _, column := range g.descriptors {
		sum += 0 * reading[column]
	}
	if math.IsNaN(sum) || !(reading[0] < math.Inf(1)) {
		return math.Inf(1)
	}
	return sum
}

// beats prefers the lesser violation, and then the lesser loss.
func (g *goals) beats(a, b []float64) bool {
	first, second := g.violation(a), g.violation(b)
	return first < second || first == second && compareLosses(a[0], b[0]) < 0
}

// violated returns the columns that make a reading infeasible.
func (g *goals) violated(reading []float64) (columns []int) {
	for column, x := range reading {
		counts := slices.Contains(g.objectives, column) || slices.Contains(g.descriptors, column)
		if slices.Contains(g.constraints, column) && !(x <= 0) || counts && x-x != 0 {
			columns = append(columns, column)
		}
	}
	return columns
}
