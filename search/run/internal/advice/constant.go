package advice

import (
	"cmp"
	"context"
	"math"
	"slices"

	"github.com/nograd-go/nograd/eval"
	"github.com/nograd-go/nograd/eval/dataset"
	"github.com/nograd-go/nograd/flat"
	"github.com/nograd-go/nograd/internal/engine/formula"
	"github.com/nograd-go/nograd/search/run/internal/source"
)

// A Constant is how well a prediction does that ignores the input. What cannot be measured is NaN.
type Constant struct{ Loss, TestLoss, TestAccuracy float64 }

// BestConstant tries a few outputs, among them the best one for each built-in loss but Huber's.
// It scores the one with the least training loss.
func BestConstant(ctx context.Context, t *source.Task) (Constant, error) {
	c := Constant{math.NaN(), math.NaN(), math.NaN()}
	if t.Func != nil || !t.Train.Data().HasLabels() {
		return c, nil
	}
	guesses := guessConstants(t.Train)
	losses, err := constantLosses(ctx, t.Train, slices.Concat(guesses...))
	best := -1
	for i, v := range losses {
		if !math.IsNaN(v) && (best < 0 || v < losses[best]) {
			best = i
		}
	}
	if err != nil || best < 0 {
		return c, err
	}
	c.Loss = losses[best]
	held, err := constantLosses(ctx, t.Test, guesses[best])
	if held != nil {
		c.TestLoss = held[0]
	}
	rates, rateErr := constantLosses(ctx, t.TestError, guesses[best])
	if rates != nil {
		c.TestAccuracy = source.Accuracy(t, rates[0])
	}
	return c, cmp.Or(err, rateErr)
}

// constantLosses returns a problem's loss, without penalties, for each of some outputs. A nil problem has none.
func constantLosses(ctx context.Context, like *eval.Problem, outputs []float32) ([]float64, error) {
	if like == nil {
		return nil, nil
	}
	problem, ok := constantProblem(like)
	if !ok {
		return nil, nil
	}
	pool, err := eval.NewPool(problem, 1)
	if err != nil {
		return nil, err
	}
	defer pool.Close() //nolint:errcheck // The results are complete by then.
	losses := make([]float64, len(outputs)/pool.Dim())
	return losses, pool.Evaluate(ctx, eval.NewRows(len(losses), pool.Dim(), outputs), eval.Batch{}, losses)
}

// constantProblem has a model whose parameters are its output. It reports false if that is past a limit of formulas,
// or if the loss needs more than the output and the labels.
func constantProblem(like *eval.Problem) (*eval.Problem, bool) {
	loss, n := like.Model().Loss(), like.Data().Len()
	loss.L1, loss.L2 = 0, 0
	if outline, _ := formula.Read(loss.Code); len(loss.Params) > 0 || outline.Reads["input"] { // A loss with no code has an empty outline.
		return nil, false
	}
	model, err := flat.New(flat.Shape{1}, flat.Formula{Code: "c", Params: []flat.Param{{Name: "c", Shape: like.Model().Output()}}})
	if err != nil {
		return nil, false
	}
	data, err := dataset.FromArrays(dataset.Array{Shape: []int{n, 1}, Bytes: make([]uint8, n)}, like.Data().Labels())
	if err != nil {
		return nil, false
	}
	problem, err := eval.NewProblem(model, data, loss)
	return problem, err == nil
}

func guessConstants(p *eval.Problem) [][]float32 {
	model, labels := p.Model(), p.Data().Labels()
	output, width := model.Output(), labels.Width()
	fill := func(value func(i int) float64) []float32 {
		guess := make([]float32, output.Size())
		for i := range guess {
			guess[i] = float32(value(i))
		}
		return guess
	}
	log := func(x float64) float64 { return math.Log(max(x, 1e-12)) }

	if axis, ok := model.ClassAxis(); ok {
		classOf := func(i int) int { return i / output[axis+1:].Size() % output[axis] }
		shares, each := make([]float64, output[axis]), 1/float64(labels.Len()*model.Labels().Size())
		for i := range labels.Len() * width {
			if v := labels.At(i); width == output.Size() {
				shares[classOf(i%width)] += float64(v) * each
			} else {
				shares[int(v)] += each
			}
		}
		return [][]float32{fill(func(i int) float64 { return log(shares[classOf(i)]) }), fill(func(i int) float64 { return shares[classOf(i)] })}
	}

	means := make([]float64, width)
	for i := range labels.Len() * width {
		means[i%width] += float64(labels.At(i)) / float64(labels.Len())
	}
	guesses := [][]float32{
		fill(func(i int) float64 { return means[i%width] }),
		fill(func(i int) float64 { return log(means[i%width]) - log(1-means[i%width]) }),
	}
	if kind := model.Loss().Kind; kind != flat.MSE && kind != flat.BinaryCrossEntropy {
		const most = 1001 // samples for a median
		column := make([]float32, min(most, labels.Len()))
		guesses = append(guesses, fill(func(i int) float64 {
			for k := range column {
				column[k] = labels.At(k*labels.Len()/len(column)*width + i%width)
			}
			slices.Sort(column)
			return float64(column[len(column)/2])
		}))
	}
	return guesses
}
