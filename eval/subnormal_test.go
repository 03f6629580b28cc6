package eval_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/nograd-go/nograd/eval"
	"github.com/nograd-go/nograd/eval/dataset"
	"github.com/nograd-go/nograd/flat"
	"github.com/nograd-go/nograd/internal/testkit/cases"
	"github.com/nograd-go/nograd/internal/testkit/naive"
)

func TestSubnormalNumbersAreKept(t *testing.T) {
	const samples = 64
	model := cases.Must(flat.New(flat.Shape{1}, flat.Dense{Out: 1}))(t)
	data := cases.Must(dataset.New(samples, slices.Repeat([]float32{0.25}, samples), make([]float32, samples)))(t)
	problem := cases.Must(eval.NewProblem(model, data, flat.Loss{Kind: flat.MAE}))(t)
	if got, want := problem.NewWorkspace().Loss([]float32{0x1p-140, 0}), 0x1p-142; got != want {
		t.Errorf("the loss is %x, want %x", got, want)
	}
}

func BenchmarkSubnormal(b *testing.B) {
	const samples, width = 256, 64
	r := rand.New(rand.NewPCG(1, 2))
	model := cases.Must(flat.New(flat.Shape{width}, flat.Dense{Out: width, Act: flat.ReLU}, flat.Dense{Out: 1}))(b)
	data := cases.Must(dataset.New(samples, naive.Values(r, samples*width, 1), naive.Values(r, samples, 1)))(b)
	w := cases.Must(eval.NewProblem(model, data, flat.Loss{Kind: flat.MSE}))(b).NewWorkspace()
	for _, percent := range []int{0, 1, 100} {
		params := model.Init(1)
		for i := range params {
			if r.IntN(100) < percent {
				params[i] = 1e-40
			}
		}
		b.Run(fmt.Sprint(percent, "%"), func(b *testing.B) {
			for b.Loop() {
				w.Loss(params)
			}
		})
	}
}
