package mcmc

import "github.com/nograd-go/nograd/search/internal/registry"

// samplers lists every sampler, the default first. Each has a file of its own.
var samplers = []entry{
	metropolisEntry,
	adaptiveEntry,
	pcnEntry,
	ellipticalEntry,
	demcEntry,
	temperingEntry,
	trajectoryEntry,
	smcEntry,
	hmcEntry,
}

// An entry is what must be known of a sampler before it is made.
type entry struct {
	registry.Method
	new func(*walkers) algorithm

	defaults   Config // of the options that only it has
	needsPrior bool

	direct     bool // it keeps a target's coordinates itself, in float64
	ownsWarmup bool // and decides how long that is

	// check, if set, checks what only this sampler needs, and returns the bytes that only it keeps.
	check func(c *Config, dim int) (bytes float64, err error)
}

// Algorithms describes the samplers, the default first. Each has a Name, and the Options that it takes of those that some lack.
func Algorithms() registry.List {
	list := make(registry.List, len(samplers))
	for i, e := range samplers {
		list[i] = e.Method
	}
	return list
}
