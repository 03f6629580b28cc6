package search

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/nograd-go/nograd/eval"
	"github.com/nograd-go/nograd/internal/memory"
	"github.com/nograd-go/nograd/internal/spelling"
)

// maxPopulation is the largest population, and maxStored the most values that a strategy keeps for its members.
const maxPopulation, maxStored = 1 << 24, 1 << 31

// Config is a strategy's settings. A zero field stands for the algorithm's default; docs/search.md lists those.
type Config struct {
	Algorithm    string  `json:"algorithm"`  // one of [Algorithms] or [ModelAlgorithms]
	Population   int     `json:"population"` // rounded up to an even number where members come in mirrored pairs; of nodes, its passes
	Sigma        float64 `json:"sigma"`      // the first size of the noise
	LearningRate float64 `json:"lr"`         // of openes, pgpe, snes, lowrank and nodes
	Seed         uint64  `json:"seed"`       // zero is a seed like any other; the command's default is 1

	// Noiseless promises that a vector always has the same loss, so that de need
	// not evaluate its parents again, and ga can trust its best member.
	Noiseless bool `json:"noiseless"`

	// Of lowrank, which needs the model's [eval.Matrices].
	Rank     int           `json:"rank,omitzero"`
	Matrices []eval.Matrix `json:"matrices,omitempty"`

	// Each of these is nil, or has a value for each parameter.
	Lower, Upper []float32 `json:"-"` // no member lies outside them; they may be infinite
	Frozen       []bool    `json:"-"` // parameters that keep their starting values
	Scale        []float32 `json:"-"` // each parameter's natural size, which multiplies noise and steps
}

type entry struct {
	name         string
	new          func(s *space) algorithm
	sigma, rate  float64 // defaults; an algorithm with no rate takes none
	leastMembers int
	population   func(free int) int // the default
	mirrored     bool

	// The float32 values that it keeps for each parameter: always, and for each member.
	vectors, perMember float64
}

var registry = []entry{
	{"openes", newOpenES, 0.02, 0.007, 1, sixtyFour, true, 6, 0},
	{"pgpe", newPGPE, 0.02, 0.003, 1, sixtyFour, true, 6, 0},
	{"snes", newSNES, 0.03, 1, 2, separablePopulation, false, 5, 0},
	{"cmaes", newCMAES, 0.3, 0, 4, usualPopulation, false, 3, 4},
	{"sep-cmaes", newSepCMAES, 0.03, 0, 4, separablePopulation, false, 14, 0},
	{"de", newDE, 0.1, 0, 4, sixtyFour, false, 2, 2},
	{"ga", newGA, 0.02, 0, 4, sixtyFour, false, 1, 0.25},
}

var modelRegistry = []entry{
	{"lowrank", newLowRank, 0.03, 0.01, 1, func(int) int { return 256 }, true, 6, 0},
	{"nodes", newNodes, 0, 0.005, 2, func(int) int { return 0 }, false, 6, 0}, // Its estimator chooses the rest.
}

func sixtyFour(int) int             { return 64 }
func separablePopulation(n int) int { return max(usualPopulation(n), min(128, n/8)) }

// usualPopulation is Hansen's default for n parameters.
func usualPopulation(n int) int { return 4 + int(3*math.Log(float64(n))) }

// Algorithms returns the names of the algorithms that need only a vector and an [eval.Evaluator], the default first.
func Algorithms() []string { return namesOf(registry) }

// ModelAlgorithms returns the names of those that know a model's layers: lowrank needs [Config.Matrices], and nodes an [eval.Prober].
func ModelAlgorithms() []string { return namesOf(modelRegistry) }

func namesOf(entries []entry) []string {
	names := make([]string, len(entries))
	for i, e := range entries {
		names[i] = e.name
	}
	return names
}

// Resolve returns the settings for so many parameters with their defaults filled in, or
// why [New] would refuse them. It takes no memory, so it can come before costly work.
func (c Config) Resolve(dim int) (Config, error) {
	_, err := c.resolve(dim)
	return c, err
}

func (c *Config) resolve(dim int) (e entry, err error) {
	entries := slices.Concat(registry, modelRegistry)
	i, err := spelling.Lookup("algorithm", cmp.Or(c.Algorithm, registry[0].name), namesOf(entries))
	if err != nil {
		return e, err
	}
	if e = entries[i]; e.name == "lowrank" {
		c.Rank = cmp.Or(c.Rank, 1)
	} else {
		c.Matrices = nil
	}
	if err := c.check(e, dim); err != nil {
		return e, err
	}
	free, err := c.countFree(dim)
	if err != nil {
		return e, err
	}
	c.Algorithm, c.Sigma, c.LearningRate = e.name, cmp.Or(c.Sigma, e.sigma), cmp.Or(c.LearningRate, e.rate)
	if c.Population = cmp.Or(c.Population, e.population(free)); e.mirrored {
		c.Population += c.Population % 2
	}
	const shared = 8 // vectors of the space, and of a run
	stored := e.perMember * float64(c.Population) * float64(dim)
	switch {
	case e.name == "cmaes" && free > maxCovariance:
		return e, fmt.Errorf("cmaes keeps a matrix over all parameters, and takes at most %d, not %d; use sep-cmaes, or freeze some", maxCovariance, free)
	case stored > maxStored:
		return e, fmt.Errorf("%s would keep %.0f values for a population of %d; the limit is %d", e.name, stored, c.Population, int64(maxStored))
	}
	return e, memory.Check(fmt.Sprintf("%s with a population of %d", e.name, c.Population), 4*(stored+(shared+e.vectors)*float64(dim)))
}

// countFree checks each parameter's settings, and returns how many can move.
func (c *Config) countFree(dim int) (free int, err error) {
	for i := range dim {
		lower, upper := c.bounds(i)
		switch scale := at(c.Scale, i, 1); {
		case !(scale > 0) || scale-scale != 0:
			return 0, fmt.Errorf("parameter %d has the scale %g; expected a positive number", i, scale)
		case at(c.Frozen, i, false):
		case !(lower <= upper) || lower > math.MaxFloat32 || upper < -math.MaxFloat32:
			return 0, fmt.Errorf("parameter %d has the bounds [%g, %g], with no number between them", i, lower, upper)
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

func (c Config) check(e entry, dim int) error {
	switch {
	case dim == 0:
		return errors.New("there are no parameters to search over")
	case c.Population != 0 && (c.Population < e.leastMembers || c.Population > maxPopulation):
		return fmt.Errorf("the population is %d; %s expects %d to %d", c.Population, e.name, e.leastMembers, maxPopulation)
	case !(c.Sigma >= 0 && c.Sigma <= math.MaxFloat32):
		return fmt.Errorf("sigma is %g; expected a positive number", c.Sigma)
	case !(c.LearningRate >= 0 && c.LearningRate <= math.MaxFloat32):
		return fmt.Errorf("the learning rate is %g; expected a positive number", c.LearningRate)
	case c.LearningRate != 0 && e.rate == 0:
		return fmt.Errorf("%s has no learning rate; set its sigma or population", e.name)
	case c.Rank != 0 && e.name != "lowrank":
		return fmt.Errorf("%s has no rank; only lowrank does", e.name)
	case c.Rank != 0 && len(c.Matrices) == 0:
		return errors.New("lowrank needs Matrices, which a model has if it has a dense layer or a convolution with several outputs; else use openes")
	case c.Rank != 0:
		if err := (&eval.LowRank{Matrices: c.Matrices, Rank: c.Rank}).Check(dim); err != nil {
			return err
		}
	}
	for i, n := range []int{len(c.Lower), len(c.Upper), len(c.Frozen), len(c.Scale)} {
		if n != 0 && n != dim {
			return fmt.Errorf("%s has %d values, but there are %d parameters", []string{"Lower", "Upper", "Frozen", "Scale"}[i], n, dim)
		}
	}
	return nil
}
