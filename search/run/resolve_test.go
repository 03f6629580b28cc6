package run

import (
	"maps"
	"reflect"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/nograd-go/nograd/internal/testkit/cases"
	"github.com/nograd-go/nograd/search"
	"github.com/nograd-go/nograd/search/mcmc"
)

const (
	policy = "input: 1\nlayers: [{type: dense, out: 1}]\nsimulator: {steps: 2, observe: '[t]', step: "
	large  = "simulator: {steps: 2, params: {w: [200]}, step: loss = w}"
	dense  = "input: 100\nlayers: [{type: dense, out: 200}]\nloss: "
)

var models = map[string]string{
	policy + "reward = out}": "portfolio",
	policy + "loss = out}":   "sep-cmaes",
	large:                    "sep-cmaes",
	"simulator: {steps: 2, params: {w: [2]}, step: loss = w}": "cmaes",
	dense + "mse": "nodes",
	dense + "{type: formula, code: average(out * y)}":                             "lowrank",
	"input: 4\nlayers: [layernorm]\nloss: mse":                                    "cmaes",
	"input: 80\nlayers: [layernorm]\nloss: mse":                                   "openes",
	"input: 4\nlayers: [{type: dense, out: 1}]\nloss: mse":                        "cmaes",
	"input: 1\nlayers: [{type: dense, out: 2}, {type: dense, out: 1}]\nloss: mse": "nodes",
}

func resolved(t *testing.T, task *Task, r Request) Request { return cases.Must(r.Resolve(task))(t) }

func TestTheChoiceFollowsTheProblem(t *testing.T) {
	for model, want := range models {
		if got, _, err := Choose(modelOf(t, model), search.Config{}, SearchOptions{}); got.Algorithm != want || err != nil {
			t.Errorf("%s: got %q and the error %v, want %q", model, got.Algorithm, err, want)
		}
	}
	half := search.Config{Frozen: slices.Repeat([]bool{true, false}, 100)}
	if got := resolved(t, &Task{Model: modelOf(t, large)}, Request{Search: half}).Search.Algorithm; got != "cmaes" {
		t.Errorf("100 free parameters get %s", got)
	}
}

// Each subset of a resolved request's options gives that request again.
func TestRestatingChosenSettingsChangesNothing(t *testing.T) {
	type problem struct {
		task    *Task
		request Request
	}
	problems := []problem{
		{lineTask(t), Request{Kind: Sampling, Chains: ChainConfig{Config: mcmc.Config{Beta: 1}}}},
		{lineTask(t), Request{Kind: Sampling, Chains: ChainConfig{Posterior: true}}},
		{bowl(t, 200, nil), Request{Starts: [][]float32{make([]float32, 200)}}},
		{&Task{Model: modelOf(t, dense+"mse")}, Request{Limits: Limits{Evals: 5000}}},
	}
	for _, model := range slices.Sorted(maps.Keys(models)) {
		problems = append(problems, problem{task: &Task{Model: modelOf(t, model)}})
	}
	for _, p := range problems {
		want := resolved(t, p.task, p.request)
		chosen := want.options().Given()
		if p.request.Chains.Posterior { // These two follow from the data and the default prior, and are no settings.
			chosen = chosen.Without("Beta", "PriorStd")
		}
		rapid.Check(t, func(rt *rapid.T) {
			r := p.request
			r.Kind = want.Kind
			r.options().Take(chosen.Only(rapid.SliceOf(rapid.SampledFrom(chosen.Names())).Draw(rt, "restated")...))
			if got, err := r.Resolve(p.task); err != nil || !reflect.DeepEqual(got, want) {
				rt.Fatalf("got %+v and the error %v, want %+v", got, err, want)
			}
		})
	}
}

func TestAnOptionOverridesOnlyItself(t *testing.T) {
	reward, fit := &Task{Model: modelOf(t, policy+"reward = out}")}, &Task{Model: modelOf(t, large)}
	for _, test := range []struct {
		task        *Task
		given, want search.Config
	}{
		{reward, search.Config{Sigma: 0.1}, search.Config{Algorithm: "portfolio", Population: 64, Sigma: 0.1, LearningRate: 0.03}},
		{reward, search.Config{Algorithm: "PGPE", Population: 8}, search.Config{Algorithm: "pgpe", Population: 8, Sigma: 0.3, LearningRate: 0.03}},
		// The chosen settings are for the chosen strategy alone.
		{reward, search.Config{Algorithm: "openes"}, search.Config{Algorithm: "openes", Population: 64, Sigma: 0.02, LearningRate: 0.007}},
		// The chosen sep-cmaes has no learning rate.
		{fit, search.Config{LearningRate: 1}, search.Config{Algorithm: "openes", Population: 64, Sigma: 0.02, LearningRate: 1}},
	} {
		test.want.Seed = DefaultSeed
		if got := resolved(t, test.task, Request{Search: test.given}).Search; !reflect.DeepEqual(got, test.want) {
			t.Errorf("%+v gives %+v, want %+v", test.given, got, test.want)
		}
	}
	if got := resolved(t, &Task{Model: modelOf(t, dense+"mse")}, Request{Search: search.Config{Rank: 2}}).Search.Algorithm; got != "lowrank" {
		t.Errorf("a rank selects %s", got)
	}
	for want, given := range map[string]mcmc.Config{"adaptive": {Step: 1}, "metropolis": {Coords: 1}, "tempering": {Temperatures: 3}} {
		c := resolved(t, lineTask(t), Request{Kind: Sampling, Chains: ChainConfig{Posterior: true, Config: given}, Steps: 20_000}).Chains
		if c.Algorithm != want || c.Warmup != 10_000 || c.Thin != 4 {
			t.Errorf("%+v gives %+v, want %s with the posterior's warm-up and thinning", given, c, want)
		}
	}
}

func TestAZeroIsGivenByName(t *testing.T) {
	tempered := ChainConfig{Config: mcmc.Config{Beta: 1}}
	c := resolved(t, lineTask(t), Request{Kind: Sampling, Chains: tempered, Zeros: []string{"Seed", "Warmup"}}).Chains
	if usual := resolved(t, lineTask(t), Request{Kind: Sampling, Chains: tempered}).Chains; c.Seed != 0 || c.Warmup != 0 || usual.Seed != 1 || usual.Warmup != 2000 {
		t.Errorf("got %+v, and by default %+v", c, usual)
	}
}

func TestRequestsThatAreRefused(t *testing.T) {
	start := [][]float32{{0, 0}}
	for want, test := range map[string]struct {
		task    *Task
		request Request
	}{
		"Sigma is -1; expected a positive": {lineTask(t), Request{Search: search.Config{Sigma: -1}}},
		"Evals is given as zero":           {lineTask(t), Request{Zeros: []string{"Evals"}}},
		"search has no option Steps":       {lineTask(t), Request{Steps: 5}},
		"search has no option Sead":        {lineTask(t), Request{Zeros: []string{"Sead"}}},
		"for another kind of run":          {lineTask(t), Request{Kind: Sampling, Search: search.Config{Sigma: 1}}},
		"cmaes has no Rank":                {lineTask(t), Request{Search: search.Config{Algorithm: "cmaes", Rank: 1}}},
		"has 1 parameters; expected 2":     {lineTask(t), Request{Starts: [][]float32{{0}}}},
		"expected one as Starts":           {bowl(t, 2, nil), Request{}},
		"nodes needs a model's layers":     {bowl(t, 2, nil), Request{Starts: start, Search: search.Config{Algorithm: "nodes"}}},
		"Posterior is for a model":         {bowl(t, 2, nil), Request{Starts: start, Kind: Sampling, Chains: ChainConfig{Posterior: true}}},
		"no samples; expected no Batch":    {bowl(t, 2, nil), Request{Starts: start, Batch: 5}},
	} {
		_, err := test.request.Resolve(test.task)
		refused(t, err, want)
	}
}
