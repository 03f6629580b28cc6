package bench

import (
	"errors"
	"fmt"
	"math"
	"math/rand/v2"

	"github.com/nograd-go/nograd/eval/dataset"
	"github.com/nograd-go/nograd/flat"
	"github.com/nograd-go/nograd/internal/engine/graph"
)

// maxValues keeps random data within 4 GiB.
const maxValues = 1 << 30

// RandomData returns samples that suit a model and its loss. The inputs are
// uniform bytes if the model starts with [flat.Normalize], as models of images
// do, tokens if it has a [flat.Embedding], and standard normal otherwise.
// A simulator that reads no data gets empty episodes. It is an error if the inputs and the
// model's outputs would be more than 2³⁰ values.
func RandomData(model *flat.Model, samples int, seed uint64) (*dataset.Set, error) {
	if _, simulates := model.Simulator(); simulates && !model.ReadsData() {
		return dataset.Episodes(samples)
	}
	if model.Loss().Kind == 0 {
		return nil, errors.New("the model names no loss, such as mse or cross-entropy")
	}
	if most := maxValues / (model.Input().Size() + max(model.Output().Size(), model.Labels().Size())); samples < 1 || samples > most {
		return nil, fmt.Errorf("cannot make %d random samples; expected 1 to %d for this model", samples, most)
	}
	r := rand.New(rand.NewPCG(seed, 0))
	n := samples * model.Input().Size()
	if nodes := model.Nodes(); len(nodes) > 0 {
		if _, ok := nodes[0].Layer.(flat.Normalize); ok {
			inputs := fill(n, func() uint8 { return uint8(r.Uint32()) })
			return dataset.New(samples, inputs, randomLabels(r, model, samples))
		}
	}
	tokens := math.MaxInt
	for _, node := range graph.Needed(graph.Of(model).Output) {
		if node.Op == graph.Lookup {
			tokens = min(tokens, node.Args[1].Shape[0])
		}
	}
	if tokens < math.MaxInt {
		return dataset.New(samples, fill(n, func() float32 { return float32(r.IntN(tokens)) }), randomLabels(r, model, samples))
	}
	return dataset.New(samples, normal(r, n), randomLabels(r, model, samples))
}

func randomLabels(r *rand.Rand, model *flat.Model, samples int) []float32 {
	n := samples * model.Labels().Size()
	switch axis, classifies := model.ClassAxis(); {
	case classifies:
		classes := model.Output()[axis]
		return fill(n, func() float32 { return float32(r.IntN(classes)) })
	case model.Loss().Kind == flat.BinaryCrossEntropy:
		return fill(n, func() float32 { return float32(r.IntN(2)) })
	default:
		return normal(r, n)
	}
}

func normal(r *rand.Rand, n int) []float32 {
	return fill(n, func() float32 { return float32(r.NormFloat64()) })
}

func fill[T any](n int, next func() T) []T {
	values := make([]T, n)
	for i := range values {
		values[i] = next()
	}
	return values
}
