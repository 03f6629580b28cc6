package search

import (
	"context"
	"errors"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/nograd-go/nograd/eval"
	"github.com/nograd-go/nograd/eval/dataset"
	"github.com/nograd-go/nograd/flat"
	"github.com/nograd-go/nograd/internal/testkit/cases"
	"github.com/nograd-go/nograd/internal/testkit/conformance"
	"github.com/nograd-go/nograd/internal/testkit/naive"
)

// pupil returns a net that is to imitate a small one, and its settings.
func pupil(t *testing.T, algorithm string, act flat.Activation) (*eval.Problem, Config) {
	const n, width = 400, 140
	r := rand.New(rand.NewPCG(1, 16))
	x, y := naive.Values(r, n*width, 1), make([]float32, n)
	for i := range y {
		y[i] = max(0, x[i*width]) - x[i*width+width-1]
	}
	model := cases.Must(flat.New(flat.Shape{width}, flat.Dense{Out: 40, Act: act}, flat.Dense{Out: 1}))(t)
	problem := cases.Must(eval.NewProblem(model, cases.Must(dataset.New(n, x, y))(t), flat.Loss{Kind: flat.MSE}))(t)
	return problem, Config{Algorithm: algorithm, Matrices: eval.Matrices(model), Seed: 1}
}

func poolOf(t *testing.T, p *eval.Problem, workers int) *eval.Pool {
	return conformance.Closing(t, cases.Must(eval.NewPool(p, workers))(t))
}

func TestModelAlgorithmsLearnWithinTheirConstraints(t *testing.T) {
	for _, algorithm := range algorithms(true) {
		for _, act := range []flat.Activation{flat.ReLU, flat.Step} {
			problem, c := pupil(t, algorithm, act)
			start := problem.Model().Init(1)
			if c.Frozen = cases.Must(problem.Model().Mask("dense1.bias"))(t); act == flat.Step {
				c.Lower = slices.Repeat([]float32{-0.5}, len(start))
			}
			result := cases.Must(Run(t.Context(), poolOf(t, problem, 2), cases.Must(New(start, c))(t), Options{Evals: 60_000, Batch: 64}))(t)
			if result.Loss > result.StartLoss/4 || slices.Max(result.Best[5600:5640]) != 0 || c.Lower != nil && slices.Min(result.Best) < -0.5 {
				t.Errorf("%s through %v: the loss went from %g to %g, or a constraint was broken", algorithm, act, result.StartLoss, result.Loss)
			}
		}
	}
}

func TestModelAlgorithmsKeepTheirBitsOverWorkersAndCheckpoints(t *testing.T) {
	for _, algorithm := range algorithms(true) {
		problem, c := pupil(t, algorithm, flat.Tanh)
		c.Population = 20
		o, start := Options{Evals: 240, Batch: 300, Workers: 1}, problem.Model().Init(1)
		want := cases.Must(Run(t.Context(), poolOf(t, problem, 1), cases.Must(New(start, c))(t), o))(t)

		ctx, cancel := context.WithCancel(t.Context())
		first, again := cases.Must(New(start, c))(t), new(Strategy)
		o.Workers, o.OnGeneration = 3, func(p Progress) error {
			if p.Generation == 5 {
				cancel()
			}
			return nil
		}
		if _, err := Run(ctx, poolOf(t, problem, 3), first, o); !errors.Is(err, context.Canceled) {
			t.Fatal(err)
		}
		cases.Must(0, again.UnmarshalBinary(cases.Must(first.MarshalBinary())(t)))(t)
		if got := cases.Must(Run(t.Context(), poolOf(t, problem, 2), again, o))(t); !slices.Equal(got.Best, want.Best) || got.KeptStart {
			t.Errorf("%s ends with the loss %v, want %v", algorithm, got.Loss, want.Loss)
		}

		r := cases.Must(newRunner(t.Context(), poolOf(t, problem, 2), again, Options{Evals: 1e9, Batch: 64}))(t)
		if allocs := cases.Allocs(8, func() { cases.Must(0, r.generation(t.Context()))(t) }); allocs != 0 {
			t.Errorf("a generation of %s allocates %v times", algorithm, allocs)
		}
		r.close()
	}
}

func TestLowRankSumsTheNoiseOfItsMembers(t *testing.T) {
	c := Config{Algorithm: "lowrank", Population: 50, Rank: 3, Sigma: 1, Matrices: []eval.Matrix{{Offset: 3, Rows: 130, Columns: 133}, {Offset: 18_000, Rows: 2, Columns: 5}}}
	s := cases.Must(New(make([]float32, 18_020), c))(t)
	rows, losses := eval.NewRows(50, 18_020, nil), make([]float64, 50)
	for i := range losses {
		s.Ask().Member(i, rows.Row(i))
		losses[i] = float64(i * 7 % 50)
	}
	s.Tell(losses, 0)
	want := make([]float64, rows.Dim())
	for i, loss := range losses {
		for k, noise := range rows.Row(i) {
			want[k] += (0.5 - loss/49) * float64(noise)
		}
	}
	cases.Close(t, "the sums", s.askTell().askTeller.(*lowRank).first, want, 1e-4)
}

func TestNodesNamesAnotherStrategyWhereItCannotServe(t *testing.T) {
	s := cases.Must(New([]float32{1}, Config{Algorithm: "nodes"}))(t)
	if _, err := Run(t.Context(), conformance.Function(t, 1, sphere(0)), s, Options{Evals: 100}); err == nil || !strings.Contains(err.Error(), "openes") {
		t.Errorf("got %v", err)
	}
}

func TestNodesLearnsAtAnyScaleOfTheLoss(t *testing.T) {
	problem, c := pupil(t, "nodes", flat.ReLU)
	for _, scale := range []float64{1e-20, 1e24} {
		scaled := cases.Must(eval.NewProblem(problem.Model(), problem.Data(), flat.Loss{Kind: flat.MSE, Scale: scale}))(t)
		if r := cases.Must(Run(t.Context(), poolOf(t, scaled, 1), cases.Must(New(problem.Model().Init(1), c))(t), Options{Evals: 10_000, Batch: 64}))(t); r.Loss > r.StartLoss/10 {
			t.Errorf("the loss went from %g to %g", r.StartLoss, r.Loss)
		}
	}
}
