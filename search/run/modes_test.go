package run

import (
	"errors"
	"math"
	"testing"

	"github.com/nograd-go/nograd/eval/dataset"
	"github.com/nograd-go/nograd/internal/testkit/cases"
	"github.com/nograd-go/nograd/search/mcmc"
)

// slopeTask has 30 points near y = offset·(1 + x / 10), with a scatter of a hundredth of that.
func slopeTask(t *testing.T, params, code, loss, rest string, offset float64) *Task {
	x, y := make([]float32, 30), make([]float32, 30)
	for i := range x {
		x[i] = float32(i)/10 - 1.45
		y[i] = float32(offset * (1 + float64(x[i])/10 + 0.014*math.Sin(float64(i*i))))
	}
	text := "{input: [1], layers: [{type: formula, params: " + params + ", code: '" + code + "'}], loss: {type: formula, " + loss + "}" + rest + "}"
	return cases.Must(NewTask(modelOf(t, text), cases.Must(dataset.New(len(x), x, y))(t), nil))(t)
}

func posteriorOf(t *testing.T, task *Task, c ChainConfig) (Summary, error) {
	return cases.Must(New(t.TempDir(), task, Request{Kind: Sampling, Chains: c}))(t).Run(t.Context(), Hooks{})
}

func TestAwkwardPosteriorsHaveTheirMoments(t *testing.T) {
	const noData = "code: '0 * out'"
	for name, test := range map[string]struct {
		task      *Task
		mean, sd  float64 // of the first parameter
		tolerance float64 // in its deviations
	}{
		"priors far from the data": {
			slopeTask(t, `{b: {prior: "cauchy(0, 10)"}, a: {prior: "cauchy(0, 2.5)"}}`, "a * x + b", "code: '-normal_lpdf(y, out, s)', params: {s: {lower: 0}}", "", 1e6), 1e6, 2000, 1.5,
		},
		"entries in order": {
			slopeTask(t, `{a: {shape: [6], prior: "normal(0, 1)"}}`, "sum(a) + x", noData, ", log_prior: 'sum(where(a[:-1] < a[1:], 0, -inf))'", 1), -1.267, 0.645, 0.06,
		},
		"a narrow mode beside a wide one": {
			slopeTask(t, `{a: {lower: -10, upper: 10}}`, "a + 0 * x", "code: '-logaddexp(normal_lpdf(out, 5, 1), normal_lpdf(out, -5, 0.02)) / 30'", "", 1), 0, 5.05, 0.06,
		},
		"two sharp modes": {
			slopeTask(t, `{a: {prior: "normal(0, 5)"}}`, "a * a + 0 * x", "code: '(out - 16)**2'", "", 1), 0, 4, 0.06,
		},
	} {
		for seed := range uint64(3) {
			s, err := posteriorOf(t, test.task, ChainConfig{Config: mcmc.Config{Seed: seed + 1}})
			if err != nil {
				t.Fatal(name, err)
			}
			if p := s.Parameters[0]; math.Abs(float64(p.Mean)-test.mean) > test.tolerance*test.sd || math.Abs(float64(p.SD)/test.sd-1) > test.tolerance {
				t.Errorf("%s: got %+v", name, p)
			}
		}
	}
}

func TestAVaguePriorKeepsItsMassNearZero(t *testing.T) {
	task := slopeTask(t, `{rate: {prior: "gamma(0.001, 0.001)"}}`, "rate + 0 * x", "code: 'out / 6'", "", 1)
	s := cases.Must(posteriorOf(t, task, ChainConfig{}))(t)
	if want := 0.001 * math.Log(0.001/5.001); math.Abs(float64(*s.LogEvidence)-want) > 0.05 {
		t.Errorf("the log evidence is %v, want %v", *s.LogEvidence, want)
	}
}

func TestRidgesAndPlateausAreImproper(t *testing.T) {
	ridge := slopeTask(t, "{a: [], b: []}", "(a + b) * x", "code: '(out - y)**2'", "", 1)
	if _, err := posteriorOf(t, ridge, ChainConfig{Config: mcmc.Config{Warmup: 5000}}); !errors.Is(err, mcmc.ErrImproper) {
		t.Errorf("a ridge: %v", err)
	}
	plateau := slopeTask(t, "{a: []}", "a * x", "code: '-normal_lpdf(y, out, sqrt(1 + exp(2 * w)))', params: {w: []}", "", 1.5)
	if _, err := posteriorOf(t, plateau, ChainConfig{}); !errors.Is(err, mcmc.ErrImproper) {
		t.Errorf("a plateau: %v", err)
	}
}

func TestABCTakesOneSimulationByDefault(t *testing.T) {
	model := modelOf(t, `{simulator: {steps: 1, params: {m: {prior: "normal(0, 10)"}}, step: "loss = abs(normal(m, 1) - 3)"}}`)
	s := cases.Must(posteriorOf(t, cases.Must(Source{}.Task(model))(t), ChainConfig{Config: mcmc.Config{ABC: true}}))(t)
	if p := s.Parameters[0]; math.Abs(float64(p.SD)-0.995) > 0.06 || s.Warning != "" {
		t.Errorf("got %+v and the warning %q", p, s.Warning)
	}
}
