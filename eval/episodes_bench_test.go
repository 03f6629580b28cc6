package eval_test

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/nograd-go/nograd/eval"
	"github.com/nograd-go/nograd/eval/dataset"
	"github.com/nograd-go/nograd/flat"
	"github.com/nograd-go/nograd/internal/testkit/cases"
	"github.com/nograd-go/nograd/internal/testkit/conformance"
)

// BenchmarkEpisodes runs a population on one worker. No episode ends early.
func BenchmarkEpisodes(b *testing.B) {
	for _, name := range []string{"swingup", "pendulum", "predator-prey", "hopper"} {
		text := string(cases.Must(os.ReadFile("../examples/simulators/" + name + ".yaml"))(b))
		model := cases.Must(flat.Parse([]byte(strings.NewReplacer("> 2.4", "> 1e9", "< 0.7", "< -1e9").Replace(text))))(b)
		s, _ := model.Simulator()
		for _, episodes := range []int{1, 4, 8, 16, 64} {
			b.Run(fmt.Sprint(name, "/", episodes), func(b *testing.B) {
				data := cases.Must(dataset.Unlabelled(episodes, make([]float32, episodes*s.Steps*2)))(b)
				if model.ReadsData() {
					data = cases.Must(dataset.FromArrays(dataset.Array{Shape: []int{episodes, s.Steps, 2}, Floats: data.Inputs().Floats}, dataset.Array{}))(b)
				}
				pool := conformance.Closing(b, cases.Must(eval.NewPool(cases.Must(eval.NewProblem(model, data, flat.Loss{}))(b), 1))(b))
				population := &eval.Gaussian{Mean: make([]float32, model.Len()), Sigma: slices.Repeat([]float32{0.05}, model.Len()), Size: max(64, 1024/episodes)}
				losses := make([]float64, population.Size)
				for b.Loop() {
					cases.Must(0, pool.Evaluate(b.Context(), population, eval.Batch{}, losses))(b)
				}
				b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*len(losses)*episodes*s.Steps), "ns/step")
			})
		}
	}
}
