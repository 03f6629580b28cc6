package search

import (
	"cmp"
	"errors"
	"fmt"
	"math"

	"github.com/nograd-go/nograd/eval"
	"github.com/nograd-go/nograd/internal/memory"
	"github.com/nograd-go/nograd/internal/option"
)

// maxPopulation is the largest population, and maxStored the most values that a strategy keeps for its members.
const maxPopulation, maxStored = 1 << 24, 1 << 31

// Config is a strategy's settings. A zero field stands for the algorithm's default; docs/search.md lists those.
// With no Algorithm, it is the first of [Algorithms] that takes the other settings.
type Config struct {
	Algorithm    string  `json:"algorithm" help:"The strategy (default: one that suits the problem)."`
	Population   int     `json:"population" help:"Members in a generation, or the passes of nodes. Mirrored pairs make it even."`
	Sigma        float64 `json:"sigma" help:"The first size of the noise."`
	LearningRate float64 `json:"lr" help:"The learning rate."`
	Rank         int     `json:"rank,omitzero" help:"The rank of lowrank's noise in each matrix."`

	// These name the evaluator's metrics; see [eval.Measurer]. Constraints can stand beside either of the other two.
	Constraints []string     `json:"constraints,omitempty" group:"Metrics" show:"NAME,..." help:"Metrics that must be at most 0."`
	Objectives  []string     `json:"objectives,omitempty" group:"Metrics" show:"NAME,..." help:"Metrics, or loss, to minimise together. The result is the front of their trade-offs."`
	Descriptors []Descriptor `json:"descriptors,omitempty" group:"Metrics" show:"NAME=LOW:HIGH,..." help:"Metrics that span a grid. The result is the best member in each of its cells."`
	Cells       int          `json:"cells,omitzero" group:"Metrics" help:"The grid's cells along each descriptor (default: for about 1,000 in all, and at most 100)."`

	// In a Config on its own, zero is a seed like any other.
	Seed uint64 `json:"seed" group:"Compute" help:"The seed of all random numbers (default 1)."`

	// Noiseless promises that a vector always has the same loss, so that de and cmaes
	// need not evaluate any again, and ga can trust its best member.
	Noiseless bool `json:"noiseless"`

	// Matrices are for lowrank, which needs the model's [eval.Matrices].
	Matrices []eval.Matrix `json:"matrices,omitempty"`

	// Centring, unless it is nil, is for a layer whose inputs lie far from zero.
	Centring *Centring `json:"centring,omitempty"`

	// Each of these is nil, or has a value for each parameter.
	Lower, Upper []float32 `json:"-"` // no member lies outside them; they may be infinite
	Frozen       []bool    `json:"-"` // parameters that keep their starting values
	Integer      []bool    `json:"-"` // parameters that take whole numbers only
	Scale        []float32 `json:"-"` // each parameter's natural size, which multiplies noise and steps
}

// Resolve returns the settings for so many parameters with their defaults filled in, or
// why [New] would refuse them. It takes no memory, so it can come before costly work.
func (c Config) Resolve(dim int) (Config, error) {
	_, err := c.resolve(dim)
	return c, err
}

func (c *Config) resolve(dim int) (entry, error) {
	c.dropEmptyLists()
	options := option.Of(c)
	i, err := Algorithms().Select(c.Algorithm, "", options.Given().Names())
	if err := cmp.Or(err, options.Check(), checkLengths(dim, len(c.Lower), len(c.Upper), len(c.Frozen), len(c.Scale), len(c.Integer))); err != nil {
		return entry{}, err
	}
	free, err := c.countFree(dim)
	if err != nil {
		return entry{}, err
	}
	if c.Centring != nil && !c.Centring.Suits(*c, dim) {
		return entry{}, errCentring
	}
	e := strategies[i]
	if e.population != nil {
		e.defaults.Population = e.population(free)
	}
	c.Algorithm = e.Name
	options.Fill(option.Of(&e.defaults))
	if e.mirrored {
		c.Population += c.Population % 2
	}
	if c.Rank == 0 {
		c.Matrices = nil
	}
	if c.Descriptors != nil && c.Cells == 0 {
		c.Cells = usualCells(len(c.Descriptors))
	}
	if e.check != nil {
		err = e.check(*c, dim, free)
	}
	return e, cmp.Or(err, e.checkSize(c.Population, dim))
}

// checkSize refuses a population that is too small for the strategy, or too large for the memory.
func (e entry) checkSize(population, dim int) error {
	const shared = 9 // vectors of the space, and of a run
	stored := e.perMember * float64(population) * float64(dim)
	switch {
	case population != 0 && population < e.leastMembers, population > maxPopulation:
		return fmt.Errorf("the population is %d; %s expects %d to %d", population, e.Name, max(1, e.leastMembers), maxPopulation)
	case stored > maxStored:
		return fmt.Errorf("%s would keep %.0f values for a population of %d; the limit is %d", e.Name, stored, population, int64(maxStored))
	}
	return memory.Check(fmt.Sprintf("%s with a population of %d", e.Name, population), 4*(stored+(shared+e.vectors)*float64(dim)))
}

// countFree checks each parameter's settings, and returns how many can move.
func (c *Config) countFree(dim int) (free int, err error) {
	for i := range dim {
		lower, upper := c.bounds(i)
		switch scale := at(c.Scale, i, 1); {
		case !(scale > 0) || scale-scale != 0:
			return 0, errScale(i, float64(scale))
		case at(c.Frozen, i, false):
		case !(lower <= upper) || lower > math.MaxFloat32 || upper < -math.MaxFloat32:
			return 0, errBounds(i, lower, upper)
		case lower < upper:
			free++
		}
	}
	if free == 0 {
		return 0, errAllFrozen
	}
	return free, nil
}

var errAllFrozen = errors.New("every parameter is frozen")

func (c *Config) bounds(i int) (lower, upper float32) {
	return at(c.Lower, i, float32(math.Inf(-1))), at(c.Upper, i, float32(math.Inf(1)))
}

// checkLengths takes those of Lower, Upper, Frozen, Scale and Integer.
func checkLengths(dim int, lengths ...int) error {
	if dim == 0 {
		return errors.New("there are no parameters to search over")
	}
	for i, n := range lengths {
		if n != 0 && n != dim {
			return fmt.Errorf("%s has %d values, but there are %d parameters", []string{"Lower", "Upper", "Frozen", "Scale", "Integer"}[i], n, dim)
		}
	}
	return nil
}
