package weights

import (
	"fmt"
	"slices"

	"github.com/nograd-go/nograd/flat"
	"github.com/nograd-go/nograd/internal/check"
)

// FromFlux returns a vector in nograd's order, from one in that of
// Flux.destructure: dense weights by columns, convolution kernels flipped on
// every spatial axis, and a batch norm's bias before its weight.
func FromFlux(model *flat.Model, flux []float32) ([]float32, error) {
	check.Length("the vector", len(flux), model.Len())
	params := slices.Clone(flux)
	return params, fluxOrder(model, func(ours, theirs int) { params[ours] = flux[theirs] })
}

// ToFlux is the inverse of [FromFlux].
func ToFlux(model *flat.Model, params []float32) ([]float32, error) {
	check.Length("params", len(params), model.Len())
	flux := slices.Clone(params)
	return flux, fluxOrder(model, func(ours, theirs int) { flux[theirs] = params[ours] })
}

// fluxOrder visits the parameters whose two places may differ.
func fluxOrder(model *flat.Model, visit func(ours, theirs int)) error {
	for _, node := range model.AllNodes() {
		if len(node.Tensors) == 0 {
			continue
		}
		shape, start := node.Tensors[0].Shape, node.Tensors[0].Offset
		size := shape.Size()
		var place func(i int) int
		switch node.Layer.(type) {
		case flat.Dense:
			place = func(i int) int { return i%shape[1]*shape[0] + i/shape[1] }
		case flat.Conv:
			window := shape[2:].Size()
			place = func(i int) int { return i - i%window + window - 1 - i%window }
		case flat.BatchNorm:
			size *= 2
			place = func(i int) int { return (i + shape[0]) % size }
		case flat.LayerNorm, flat.Embedding: // Flux has an embedding's rows as columns, which lie the same.
			continue
		default:
			return fmt.Errorf("layer %s has no counterpart in Flux, so its order there is unknown", node.Name)
		}
		for i := range size {
			visit(start+i, start+place(i))
		}
	}
	return nil
}
