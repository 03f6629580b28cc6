// Package ensemble makes one prediction of many vectors' outputs, such as those of a sampler's draws.
package ensemble

import (
	"context"
	"fmt"
	"iter"
	"math"
	"slices"

	"github.com/nograd-go/nograd/eval"
	"github.com/nograd-go/nograd/flat"
)

// An Ensemble is a way to combine a model's outputs. Classes lie along
// one axis of a sample's output, and the axes after that are positions.
type Ensemble struct {
	kind               flat.LossKind
	vote               bool
	classes, positions int
	outputs            int        // of one sample
	shape              flat.Shape // of one sample's prediction
}

// Mean takes the mean of the outputs or, under either cross-entropy, of the probabilities that they stand for.
func Mean(model *flat.Model) Ensemble {
	output := model.Output()
	axis, _ := model.ClassAxis()
	return Ensemble{kind: model.Loss().Kind, classes: output[axis], positions: output[axis+1:].Size(), outputs: output.Size(), shape: output}
}

// Vote takes the class that most vectors choose, and the lowest of those that tie. Under
// binary cross-entropy it takes 1 for each output of which most logits are positive, and else 0.
func Vote(model *flat.Model) (Ensemble, error) {
	e := Mean(model)
	if e.vote = true; e.elects() {
		if e.classes < 2 {
			return e, fmt.Errorf("the model has the output %v; expected two or more classes along its first axis, or the loss binary-cross-entropy", e.shape)
		}
		axis, _ := model.ClassAxis()
		e.shape = slices.Delete(e.shape, axis, axis+1)
	}
	return e, nil
}

// Shape returns that of one sample's prediction.
func (e Ensemble) Shape() flat.Shape { return slices.Clone(e.shape) }

// A BackEnd gives a model's outputs for all its samples, as an [eval.Pool] does.
type BackEnd interface {
	Samples() int
	Outputs(ctx context.Context, dst, params []float32) error
}

// elects reports whether one class is chosen. Under binary cross-entropy, each output has a vote of its own.
func (e Ensemble) elects() bool { return e.vote && e.kind != flat.BinaryCrossEntropy }

// Predict returns the prediction for each sample, one after another. A NaN among a sample's outputs
// makes its prediction NaN. Memory does not grow with the number of vectors.
func (e Ensemble) Predict(ctx context.Context, evaluator BackEnd, vectors *eval.Rows) ([]float32, error) {
	size := evaluator.Samples() * e.outputs
	outputs, sums := make([]float32, size), make([]float64, size)
	for first, end := 0, 1; first < vectors.Len(); first, end = end, end+1 {
		for end < vectors.Len() && slices.Equal(vectors.Row(end), vectors.Row(first)) { // A rejected move repeats a draw.
			end++
		}
		if err := evaluator.Outputs(ctx, outputs, vectors.Row(first)); err != nil {
			return nil, err
		}
		e.add(sums, outputs, float64(end-first))
	}
	return e.conclude(outputs[:0], sums, float64(vectors.Len())), nil
}

// AppendProbabilities appends what one vector's outputs stand for: under either cross-entropy their probabilities, and else themselves.
func (e Ensemble) AppendProbabilities(dst, outputs []float32) []float32 {
	sums := make([]float64, len(outputs))
	e.vote = false
	e.add(sums, outputs, 1)
	return e.conclude(dst, sums, 1)
}

// add counts one vector's outputs so many times.
func (e Ensemble) add(sums []float64, outputs []float32, times float64) {
	switch {
	case e.elects():
		for first := range e.places(len(sums)) {
			winner := largest(outputs[first:], e.classes, e.positions)
			if winner < 0 {
				sums[first] = math.NaN()
			} else {
				sums[first+winner*e.positions] += times
			}
		}
	case e.kind == flat.CrossEntropy:
		shares := make([]float64, e.classes)
		for first := range e.places(len(sums)) {
			top, total := outputs[first+max(0, largest(outputs[first:], e.classes, e.positions))*e.positions], 0.0
			for class := range shares {
				shares[class] = math.Exp(float64(outputs[first+class*e.positions]) - float64(top))
				total += shares[class]
			}
			for class, share := range shares {
				sums[first+class*e.positions] += times * share / total
			}
		}
	default:
		for i, output := range outputs {
			v := float64(output)
			if e.vote {
				v = above(v, 0)
			} else if e.kind == flat.BinaryCrossEntropy {
				v = 1 / (1 + math.Exp(-v))
			}
			sums[i] += times * v
		}
	}
}

// conclude appends the prediction of so many vectors.
func (e Ensemble) conclude(dst []float32, sums []float64, vectors float64) []float32 {
	if e.elects() {
		for first := range e.places(len(sums)) {
			class := float32(largest(sums[first:], e.classes, e.positions))
			if class < 0 {
				class = float32(math.NaN())
			}
			dst = append(dst, class)
		}
		return dst
	}
	for _, sum := range sums {
		mean := sum / vectors
		if e.vote {
			mean = above(mean, 0.5)
		}
		dst = append(dst, float32(mean))
	}
	return dst
}

// places yields the index of class 0 at each position of each sample, among so many outputs.
func (e Ensemble) places(outputs int) iter.Seq[int] {
	return func(yield func(int) bool) {
		for sample := 0; sample < outputs; sample += e.classes * e.positions {
			for position := range e.positions {
				if !yield(sample + position) {
					return
				}
			}
		}
	}
}

// largest returns which of n strided values is the first largest, or -1 if one is NaN.
func largest[T float32 | float64](values []T, n, stride int) (best int) {
	for i := range n {
		if v := values[i*stride]; math.IsNaN(float64(v)) {
			return -1
		} else if v > values[best*stride] {
			best = i
		}
	}
	return best
}

// above returns 1 or 0, and passes on a NaN.
func above(v, limit float64) float64 {
	switch {
	case v > limit:
		return 1
	case v <= limit:
		return 0
	}
	return v
}
