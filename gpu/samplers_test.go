//go:build cuda

package gpu_test

import (
	"math"
	"testing"

	"github.com/nograd-go/nograd/eval/dataset"
	"github.com/nograd-go/nograd/flat"
	"github.com/nograd-go/nograd/internal/testkit/cases"
	"github.com/nograd-go/nograd/search/mcmc"
	"github.com/nograd-go/nograd/search/run"
)

// With a flat prior and a noise of 1, the slope through these points is normal, with the mean 31/14 and the variance 1/14.
func TestSamplersFindAPosteriorOnTheCard(t *testing.T) {
	model := cases.Must(flat.Parse([]byte("{input: 1, layers: [{type: dense, out: 1, bias: false}], loss: mse}")))(t)
	task := cases.Must(run.NewTask(run.Model{Model: model}, cases.Must(dataset.New(3, []float32{1, 2, 3}, []float32{2, 4, 7}))(t), nil))(t)
	for _, algorithm := range []string{"smc", "hmc"} {
		request := run.Request{Kind: run.Sampling, Chains: run.ChainConfig{Config: mcmc.Config{Algorithm: algorithm}, Noise: 1}}
		request.Device.CUDA, request.Memory = true, 4<<20
		slope := cases.Must(cases.Must(run.New(t.TempDir(), task, request))(t).Run(t.Context(), run.Hooks{}))(t).Parameters[0]
		cases.Close(t, algorithm, []float64{float64(slope.Mean), 10 * float64(slope.SD)}, []float64{31.0 / 14, 10 / math.Sqrt(14)}, 0.08)
	}
}
