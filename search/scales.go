package search

import (
	"math"
	"slices"

	"github.com/nograd-go/nograd/flat"
)

// Scales returns a [Config.Scale] for a model. It shrinks the noise and steps of
// weights that meet in sums of over 144 terms, so that the default settings
// disturb a wide layer's outputs no more than a narrow one's.
func Scales(model *flat.Model) []float32 {
	const narrow = 144
	scales := make([]float32, 0, model.Len())
	for _, node := range model.AllNodes() {
		for _, tensor := range node.Tensors {
			terms := tensor.Shape[min(1, len(tensor.Shape)):].Size()
			if _, ok := node.Layer.(flat.Embedding); ok { // Each of its outputs is one weight.
				terms = 1
			}
			scale := min(1, math.Sqrt(narrow/float64(terms)))
			scales = append(scales, slices.Repeat([]float32{float32(scale)}, tensor.Shape.Size())...)
		}
	}
	return scales
}
