package mcmc

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"strings"

	"github.com/nograd-go/nograd/internal/memory"
	"github.com/nograd-go/nograd/internal/spelling"
)

// Limits on the vectors that a sampler keeps, and on the values in them.
const maxWalkers, maxValues = 1 << 20, 1 << 30

// Config is a sampler's settings. A zero field stands for its default.
type Config struct {
	Algorithm string `json:"algorithm"` // one of [Algorithms]
	Chains    int    `json:"chains"`    // 4 by default
	Warmup    int64  `json:"warmup"`    // steps in which proposals adapt, and nothing is drawn; none by default
	Thin      int64  `json:"thin"`      // steps for each draw; 1 by default
	Seed      uint64 `json:"seed"`      // zero is a seed like any other; the command's default is 1

	Beta     float64 `json:"beta"`      // 1 by default
	PriorStd float64 `json:"prior_std"` // no prior by default

	// LogLoss puts log L in the place of a positive loss L. That is what is left of a likelihood when its scale, with the prior 1/σ, is integrated out.
	LogLoss bool `json:"log_loss,omitzero"`

	// AnnealFrom is β at the first step. It moves geometrically to Beta, which it reaches after three quarters of the warm-up.
	AnnealFrom float64 `json:"anneal_from"`

	// Step fixes the size of proposals, which by default adapts during Warmup: set
	// one of the two. For adaptive and demc it is the size of the first proposals,
	// since they still learn the target's shape.
	Step float64 `json:"step"`

	// Coords is the number of random coordinates that a move changes; all by default.
	Coords int `json:"coords"`

	// Minibatch decides each move on as few samples as it takes, which is approximate, and needs an [eval.Itemizer].
	// A state's loss is then that on a fixed 1,024 samples.
	Minibatch bool `json:"minibatch,omitzero"`

	Temperatures int     `json:"temperatures"` // the rungs of tempering's ladder; 8 by default
	Length       int     `json:"length"`       // the models in a trajectory; 4 by default
	Sigma        float64 `json:"sigma"`        // the deviation between neighbours in a trajectory; 0.05 by default
}

type entry struct {
	name  string
	new   func(*walkers) algorithm
	takes string // the optional settings that it has
	prior bool   // whether it needs one

	// more, if set, checks what only this algorithm needs, and returns the bytes that only it keeps.
	more func(c *Config, dim int) (bytes float64, err error)
}

var registry = []entry{
	{"metropolis", newMetropolis, "step coords minibatch", false, nil},
	{"adaptive", newAdaptive, "step minibatch", false, checkAdaptive},
	{"pcn", newPCN, "step coords minibatch", true, checkPCN},
	{"elliptical", newElliptical, "", true, nil},
	{"demc", newDEMC, "step coords", false, checkDEMC},
	{"tempering", newTempering, "step coords temperatures", false, nil},
	{"trajectory", newTrajectory, "step coords length sigma minibatch", false, checkTrajectory},
}

// Algorithms returns the names of the algorithms, the default first.
func Algorithms() []string {
	names := make([]string, len(registry))
	for i, e := range registry {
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

func (c *Config) resolve(dim int) (entry, error) {
	i, err := spelling.Lookup("algorithm", cmp.Or(c.Algorithm, registry[0].name), Algorithms())
	if err != nil {
		return entry{}, err
	}
	e := registry[i]
	for _, s := range []struct {
		name     string
		value    float64
		optional bool
	}{
		{"chains", float64(c.Chains), false}, {"warmup", float64(c.Warmup), false}, {"thin", float64(c.Thin), false},
		{"beta", c.Beta, false}, {"the prior's deviation", c.PriorStd, false}, {"the first beta", c.AnnealFrom, false},
		{"step", c.Step, true}, {"coords", float64(c.Coords), true}, {"sigma", c.Sigma, true},
		{"temperatures", float64(c.Temperatures), true}, {"length", float64(c.Length), true},
	} {
		if s.value != 0 && !(s.value >= 1e-30 && s.value <= 1e30) {
			return e, fmt.Errorf("%s is %g; expected a positive number, from 1e-30 to 1e30", s.name, s.value)
		}
		if s.value != 0 && s.optional && !strings.Contains(e.takes, s.name) {
			return e, fmt.Errorf("%s has no setting %q", e.name, s.name)
		}
	}
	c.Algorithm, c.Chains, c.Thin, c.Beta = e.name, cmp.Or(c.Chains, 4), cmp.Or(c.Thin, 1), cmp.Or(c.Beta, 1)
	if strings.Contains(e.takes, "temperatures") {
		c.Temperatures = cmp.Or(c.Temperatures, 8)
	}
	if strings.Contains(e.takes, "length") {
		c.Length, c.Sigma = cmp.Or(c.Length, 4), cmp.Or(c.Sigma, 0.05)
	}
	if c.Coords >= dim {
		c.Coords = 0
	}
	vectors := float64(c.Chains) * float64(c.replicas())
	switch {
	case dim < 1:
		return e, errors.New("there are no parameters to sample")
	case c.Minibatch && !strings.Contains(e.takes, "minibatch"):
		return e, fmt.Errorf("%s cannot decide on minibatches; metropolis, adaptive, pcn and trajectory can", e.name)
	case c.Minibatch && c.LogLoss:
		return e, errors.New("minibatches cannot decide on the logarithm of the loss, which an unknown noise needs; state the noise")
	case e.prior && c.PriorStd == 0:
		return e, fmt.Errorf("%s needs a prior; set its standard deviation", e.name)
	case c.AnnealFrom != 0 && c.Warmup == 0:
		return e, errors.New("annealing happens in warm-up, but there is none")
	case vectors > maxWalkers || vectors*float64(dim) > maxValues:
		return e, fmt.Errorf("the chains would hold %.0f vectors of %d parameters; the limits are %d vectors and %d values", vectors, dim, maxWalkers, maxValues)
	}
	var bytes float64
	if e.more != nil {
		if bytes, err = e.more(c, dim); err != nil {
			return e, err
		}
	}
	const copies = 3 // a vector, its proposal, and the noise
	return e, memory.Check(fmt.Sprintf("%d chains of %s", c.Chains, e.name), bytes+4*copies*vectors*float64(dim))
}

// replicas returns the number of vectors in a chain.
func (c *Config) replicas() int { return max(1, c.Temperatures, c.Length) }

// beta returns β at a step.
func (c *Config) beta(step int64) float64 {
	if left := 1 - float64(step)/(0.75*float64(c.Warmup)); c.AnnealFrom != 0 && left > 0 {
		return c.Beta * math.Pow(c.AnnealFrom/c.Beta, left)
	}
	return c.Beta
}
