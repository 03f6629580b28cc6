package search

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/nograd-go/nograd/eval"
	"github.com/nograd-go/nograd/internal/kernel"
)

// maxPopulation is the largest population.
const maxPopulation = 1 << 24

// A Strategy proposes populations, and learns from their losses.
type Strategy interface {
	// Ask returns the next generation, which is valid until Tell.
	Ask() eval.Population

	// Tell takes the losses of that generation, all on the same batch; NaN
	// ranks last. Schedules follow spent, the share of the budget used before it.
	Tell(losses []float64, spent float64)

	// Best returns the vector that the strategy recommends, which is valid until Tell.
	Best() []float32

	// Sigma returns the typical distance, in one coordinate, of members from Best.
	Sigma() float64

	// Config returns the settings, with defaults filled in.
	Config() Config
}

// Config is a strategy's settings. A zero field stands for the algorithm's default.
type Config struct {
	Algorithm    string // one of [Algorithms]
	Population   int    // rounded up to an even number where members come in mirrored pairs
	Sigma        float64
	LearningRate float64
	Seed         uint64
}

var registry = []struct {
	name string
	new  func(start []float32, c Config) (Strategy, error)
}{
	{"openes", newOpenES},
}

// Algorithms returns the names of the algorithms, the default first.
func Algorithms() []string {
	names := make([]string, len(registry))
	for i, entry := range registry {
		names[i] = entry.name
	}
	return names
}

// New returns a strategy that starts from a copy of start.
func New(start []float32, c Config) (Strategy, error) {
	if _, err := kernel.Chosen(); err != nil {
		return nil, err
	}
	if err := c.check(start); err != nil {
		return nil, err
	}
	for _, entry := range registry {
		if c.Algorithm == "" || strings.EqualFold(c.Algorithm, entry.name) {
			c.Algorithm = entry.name
			return entry.new(slices.Clone(start), c)
		}
	}
	return nil, fmt.Errorf("unknown algorithm %q; expected one of %s", c.Algorithm, strings.Join(Algorithms(), ", "))
}

func (c Config) check(start []float32) error {
	switch {
	case len(start) == 0:
		return errors.New("there are no parameters to search over")
	case c.Population < 0 || c.Population > maxPopulation:
		return fmt.Errorf("the population is %d; expected 1 to %d", c.Population, maxPopulation)
	case !(c.Sigma >= 0 && c.Sigma <= math.MaxFloat32):
		return fmt.Errorf("sigma is %g; expected a positive number", c.Sigma)
	case !(c.LearningRate >= 0 && c.LearningRate <= math.MaxFloat32):
		return fmt.Errorf("the learning rate is %g; expected a positive number", c.LearningRate)
	}
	for i, v := range start {
		if v-v != 0 {
			return fmt.Errorf("parameter %d of the starting vector is %g; expected a finite number", i, v)
		}
	}
	return nil
}
