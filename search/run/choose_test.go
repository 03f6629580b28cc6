package run

import (
	"slices"
	"testing"

	"github.com/nograd-go/nograd/flat"
	"github.com/nograd-go/nograd/internal/testkit/cases"
	"github.com/nograd-go/nograd/search"
)

func TestTheChoiceFollowsTheProblemUnlessASettingIsGiven(t *testing.T) {
	const policy = "input: 1\nlayers: [{type: dense, out: 1}]\nsimulator: {steps: 2, observe: '[t]', step: "
	const large = "simulator: {steps: 2, params: {w: [200]}, step: loss = w}"
	const dense = "input: 100\nlayers: [{type: dense, out: 200}]\nloss: "
	for _, c := range []struct {
		model string
		given search.Config
		want  string
	}{
		{policy + "reward = out}", search.Config{}, "pgpe"},
		{policy + "loss = out}", search.Config{}, "sep-cmaes"},
		{large, search.Config{}, "sep-cmaes"},
		{large, search.Config{Frozen: slices.Repeat([]bool{true, false}, 100)}, "cmaes"},
		{dense + "mse", search.Config{}, "nodes"},
		{dense + "{type: formula, code: average(out * y)}", search.Config{}, "lowrank"},
		{"input: 4\nlayers: [layernorm]\nloss: mse", search.Config{}, "openes"},
		{large, search.Config{Sigma: 1}, ""},
		{large, search.Config{Population: 8}, ""},
		{large, search.Config{LearningRate: 1}, ""},
	} {
		got, _, err := Choose(Model{Model: cases.Must(flat.Parse([]byte(c.model)))(t)}, c.given, SearchOptions{})
		if got.Algorithm != c.want || err != nil {
			t.Errorf("%s: got %q, want %q", c.model, got.Algorithm, c.want)
		}
	}
}
