package flat

import "github.com/nograd-go/nograd/internal/engine/graph"

// The limits lie above real use, and low enough that every size and offset in
// a model fits an int32. docs/model-file.md states them.
const (
	maxSteps      = 10_000_000 // of an episode, so that t is exact in float32
	maxLayers     = 1 << 14
	maxParameters = 1 << 30
	maxValues     = graph.MaxValues // of one sample, into or out of a layer, padding included
	maxStatistics = 1 << 23         // fixed means and deviations, over all layers
	maxDepth      = 1 + 16          // the model, and blocks within blocks
	maxRank       = graph.MaxRank
	maxCodeBytes  = 4 << 20 // of all formulas, with repeats unrolled
	maxNameBytes  = 128

	maxFileBytes     = 4 << 20
	maxExpandedBytes = 4 * maxFileBytes // with each alias replaced by what it stands for
	maxNesting       = 64
)
