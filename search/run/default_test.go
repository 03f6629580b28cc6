package run

import (
	"context"
	"errors"
	"math"
	"math/rand/v2"
	"testing"

	"gonum.org/v1/gonum/floats"

	"github.com/nograd-go/nograd/internal/testkit/cases"
	"github.com/nograd-go/nograd/internal/testkit/conformance"
	"github.com/nograd-go/nograd/search/mcmc"
	"github.com/nograd-go/nograd/search/run/internal/folder"
)

const (
	levelModel = "input: 1\nlayers: [{type: formula, params: {a: {prior: 'normal(0, 100)'}}, code: a}]\nloss: mse"
	netModel   = "input: 1\nlayers: [{type: dense, out: 3, act: tanh}, {type: dense, out: 1}]\nloss: mse"
)

func noisyCurve(t *testing.T, model string) *Task {
	random := rand.New(rand.NewPCG(2, 8))
	return curve(t, model, 30, func(x float64) float64 { return math.Sin(4*x) + 0.2*random.NormFloat64() })
}

// Two readings of a level, 500 and 500.5, have a normal evidence.
func TestTheDefaultIsAPosteriorWithItsEvidenceAndLikelihood(t *testing.T) {
	task := curve(t, levelModel, 2, func(x float64) float64 { return 500 + x })
	s, f := searchedWith(t, task, Request{Kind: Sampling, Chains: ChainConfig{Noise: 2}})
	const variance = 1e4 + 4.0/2 // of their mean
	evidence := -500.25*500.25/(2*variance) - math.Log(2*math.Pi*variance)/2 - 0.25/16 - math.Log(2*math.Pi*8)/2
	p := s.Parameters[0]
	if s.Reason != Mixed || s.Warnings != nil || p.Name != "formula1.a" || math.Abs(float64(p.Mean)-500.25*1e4/variance) > 0.05 || math.Abs(float64(*s.LogEvidence)-evidence) > 0.1 {
		t.Errorf("got %+v with the log evidence %v, want %v", s, *s.LogEvidence, evidence)
	}
	pointwise := cases.Must(f.LogLikelihood(t.Context(), task))(t)
	losses, _, err := f.Losses()
	succeed(t, err)
	cases.Close(t, "the first draw's", []float64{float64(pointwise.Floats[0] + pointwise.Floats[1])}, []float64{-losses[0]/4 - math.Log(8*math.Pi)}, 1e-5)
}

func TestTheChoiceOfASampler(t *testing.T) {
	const last = ", {type: dense, out: 1}]\nloss: mse"
	for model, want := range map[string]string{
		levelModel: "smc",
		netModel:   "hmc",
		"input: 1\nlayers: [{type: dense, out: 3, act: step}" + last:                                       "smc",
		"input: 1\nlayers: [{type: dense, out: 3}, {type: formula, code: argmax(x)}" + last:                "smc",
		"input: 1\nlayers: [{type: dense, out: 3}, {type: formula, code: 'where(x > 0, x, x / 9)'}" + last: "hmc",
	} {
		if got := resolved(t, noisyCurve(t, model), Request{Kind: Sampling}).Chains.Algorithm; got != want {
			t.Errorf("%s gets %s, want %s", model, got, want)
		}
	}
}

func TestANetsPosteriorPredictsItsCurve(t *testing.T) {
	task := noisyCurve(t, netModel)
	s, f := searchedWith(t, task, Request{Kind: Sampling, Chains: ChainConfig{Config: mcmc.Config{Leaps: 100}}})
	var errs []float64
	for i, y := range cases.Must(f.Predict(t.Context(), Source{Samples: task.Train.Data()}))(t) {
		errs = append(errs, float64(y)-math.Sin(4*float64(i)/30))
	}
	if s.Reason != Mixed || floats.Norm(errs, 2) > 0.12*math.Sqrt(30) {
		t.Errorf("the errors are %.2f, after %+v", errs, s)
	}
}

func TestAnImproperPosteriorIsRefusedByName(t *testing.T) {
	task := noisyCurve(t, "input: 1\nlayers: [{type: formula, params: {a: [], spare: []}, code: a * x}]\nloss: mse")
	_, err := cases.Must(New(t.TempDir(), task, Request{Kind: Sampling}))(t).Run(t.Context(), Hooks{})
	refused(t, err, "formula1.spare: the posterior is improper")
}

// A run is stopped again and again, at ever later points of its warm-up and its steps, and with other workers.
func TestDefaultSamplersResumeToTheSameBitsOnAnyWorkers(t *testing.T) {
	for _, model := range []string{levelModel + "\nlog_prior: -a**2", netModel} {
		task, request := noisyCurve(t, model), Request{Kind: Sampling, Steps: 30, Options: Options{Compute: Compute{Workers: 1}}}
		_, whole := searchedWith(t, task, request)
		path, stops := t.TempDir(), 0
		request.Workers = 3
		r := cases.Must(New(path, task, request))(t)
		for polls := int64(2000); ; polls += polls / 2 {
			_, err := r.Run(conformance.CancelledLater(t, polls), Hooks{})
			if !errors.Is(err, context.Canceled) {
				succeed(t, err)
				break
			}
			r, stops = cases.Must(cases.Must(Open(path))(t).Resume(task, Request{}))(t), stops+1
		}
		if stops == 0 || contents(t, whole, folder.DrawsFile) != contents(t, cases.Must(Open(path))(t), folder.DrawsFile) {
			t.Errorf("after %d stops, the draws differ, for\n%s", stops, model)
		}
	}
}
