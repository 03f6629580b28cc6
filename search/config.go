package search

import (
	"errors"
	"fmt"
	"math"
	"strings"
)

// maxPopulation is the largest population, and maxStored the most values that a strategy keeps for its members.
const maxPopulation, maxStored = 1 << 24, 1 << 31

// Config is a strategy's settings. A zero field stands for the algorithm's default; docs/search.md lists those.
type Config struct {
	Algorithm    string  `json:"algorithm"`  // one of [Algorithms]
	Population   int     `json:"population"` // rounded up to an even number where members come in mirrored pairs
	Sigma        float64 `json:"sigma"`      // the first size of the noise
	LearningRate float64 `json:"lr"`         // of openes, pgpe and snes
	Seed         uint64  `json:"seed"`       // zero is a seed like any other; the command's default is 1

	// Noiseless promises that a vector always has the same loss, so that de need
	// not evaluate its parents again, and ga can trust its best member.
	Noiseless bool `json:"noiseless"`

	// Each of these is nil, or has a value for each parameter.
	Lower, Upper []float32 `json:"-"` // no member lies outside them; they may be infinite
	Frozen       []bool    `json:"-"` // parameters that keep their starting values
	Scale        []float32 `json:"-"` // each parameter's natural size, which multiplies noise and steps
}

// An entry's constructor fills in the defaults of s.config.
type entry struct {
	name         string
	new          func(s *space) (algorithm, error)
	sigma, rate  float64 // defaults; an algorithm with no rate takes none
	leastMembers int
}

var registry = []entry{
	{"openes", newOpenES, 0.02, 0.007, 1},
	{"pgpe", newPGPE, 0.02, 0.003, 1},
	{"snes", newSNES, 0.03, 1, 2},
	{"cmaes", newCMAES, 0.3, 0, 4},
	{"sep-cmaes", newSepCMAES, 0.03, 0, 4},
	{"de", newDE, 0.1, 0, 4},
	{"ga", newGA, 0.02, 0, 4},
}

// Algorithms returns the names of the algorithms, the default first.
func Algorithms() []string {
	names := make([]string, len(registry))
	for i, e := range registry {
		names[i] = e.name
	}
	return names
}

func lookup(name string) (entry, error) {
	plain := strings.NewReplacer("-", "", "_", "")
	for _, e := range registry {
		if name == "" || strings.EqualFold(plain.Replace(name), plain.Replace(e.name)) {
			return e, nil
		}
	}
	return entry{}, fmt.Errorf("unknown algorithm %q; expected one of %s", name, strings.Join(Algorithms(), ", "))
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
	}
	for i, n := range []int{len(c.Lower), len(c.Upper), len(c.Frozen), len(c.Scale)} {
		if n != 0 && n != dim {
			return fmt.Errorf("%s has %d values, but there are %d parameters", []string{"Lower", "Upper", "Frozen", "Scale"}[i], n, dim)
		}
	}
	return nil
}
