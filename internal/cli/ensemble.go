package cli

import (
	"context"
	"fmt"
	"iter"
	"math"
	"slices"

	"github.com/nograd-go/nograd/eval"
	"github.com/nograd-go/nograd/flat"
)

// An ensemble makes one prediction of many vectors' outputs. Classes lie along
// one axis of a sample's output, and the axes after that are positions.
type ensemble struct {
	kind               flat.LossKind
	vote               bool
	classes, positions int
	outputs            int        // of one sample
	shape              flat.Shape // of one sample's prediction
}

func newEnsemble(model namedModel, vote bool) (ensemble, error) {
	output := model.Output()
	axis, _ := model.ClassAxis()
	e := ensemble{kind: model.Loss().Kind, vote: vote, classes: output[axis], positions: output[axis+1:].Size(), outputs: output.Size(), shape: output}
	if e.elects() {
		if e.shape = slices.Concat(output[:axis], output[axis+1:]); e.classes < 2 {
			return e, fmt.Errorf("--vote: %s has the output %v; expected two or more classes along its first axis, or the loss binary-cross-entropy", model.name, output)
		}
	}
	return e, nil
}

// elects reports whether one class is chosen. Under binary cross-entropy, each output has a vote of its own.
func (e ensemble) elects() bool { return e.vote && e.kind != flat.BinaryCrossEntropy }

// meaning says what the prediction is.
func (e ensemble) meaning() string {
	switch {
	case e.vote:
		return "majority's class"
	case e.kind == flat.CrossEntropy || e.kind == flat.BinaryCrossEntropy:
		return "mean probabilities (not logits)"
	}
	return "mean outputs"
}

func (e ensemble) predict(ctx context.Context, evaluator backEnd, vectors *eval.Rows) ([]float32, error) {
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

// add counts one vector's outputs so many times.
func (e ensemble) add(sums []float64, outputs []float32, times float64) {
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
func (e ensemble) conclude(dst []float32, sums []float64, vectors float64) []float32 {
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
func (e ensemble) places(outputs int) iter.Seq[int] {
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
