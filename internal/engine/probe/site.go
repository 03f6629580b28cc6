package probe

import (
	"github.com/nograd-go/nograd/internal/engine/graph"
	"github.com/nograd-go/nograd/internal/engine/rewrite"
)

// A site is a set of units, with the passes that move them and the rows in which those leave their results.
type site struct {
	rewrite.Site
	*part // the program of a pass
	product

	passes int
	stride int // between the units of successive passes; it has no factor in common with their number

	// Rows.
	step, inverse int   // each sample's step, and its reciprocal
	values        int   // the layer's outputs
	changes       int   // of the next layer's inputs
	shares        []int // by tap
	credit        int   // each output's slope, or each pass's change of loss

	outputs [][]int32 // by unit, if there is a shortcut
}

// placeOf returns where an element of a Parameter, or of a View of one, lies in the vector.
func placeOf(tensor *graph.Node, i int) int { return tensor.Base().Offset + tensor.Source(i) }

// unit returns the one that a pass moves in a turn. All have their turn before any has a second.
func (s *site) unit(turn int64, pass int) int {
	n := int64(s.Units)
	return int((turn%n*int64(s.passes) + int64(pass)) % n * int64(s.stride) % n)
}

// goldenStride returns a stride that visits each of n units, and spreads any run of them evenly.
func goldenStride(n int) int {
	for stride := max(1, int(0.618*float64(n))); ; stride++ {
		a, b := n, stride
		for b != 0 {
			a, b = b, a%b
		}
		if a == 1 {
			return stride
		}
	}
}
