package search

import (
	"math"

	"github.com/nograd-go/nograd/search/internal/registry"
)

// strategies lists every strategy, the default first. Each has a file of its own.
var strategies = []entry{
	openESEntry,
	pgpeEntry,
	snesEntry,
	cmaESEntry,
	sepCMAESEntry,
	deEntry,
	gaEntry,
	portfolioEntry,
	lowRankEntry,
	nodesEntry,
	lagrangianEntry,
	nsga2Entry,
	cmaMAEEntry,
}

// An entry is what must be known of a strategy before it is made.
type entry struct {
	registry.Method
	new func(*space) method

	defaults     Config
	population   func(free int) int // the default, if it depends on the number of free parameters
	leastMembers int
	mirrored     bool // members come in pairs
	batch        int  // its own default for large data, if it has one

	// The float32 values that it keeps for each parameter: always, and for each member.
	vectors, perMember float64

	// check, if set, returns why the strategy cannot take these settings, which have their defaults.
	check func(c Config, dim, free int) error
}

// Algorithms describes the strategies, the default first. Each has a Name, the Options that it takes of
// those that some lack, NeedsModel (lowrank needs [Config.Matrices], and nodes an [eval.Prober]) and NeedsMetrics.
func Algorithms() registry.List {
	list := make(registry.List, len(strategies))
	for i, e := range strategies {
		list[i] = e.Method
	}
	return list
}

// usualPopulation is Hansen's default for n parameters.
func usualPopulation(n int) int { return 4 + int(3*math.Log(float64(n))) }

func separablePopulation(n int) int { return max(usualPopulation(n), min(128, n/8)) }
