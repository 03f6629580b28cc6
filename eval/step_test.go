package eval_test

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/nograd-go/nograd/eval"
	"github.com/nograd-go/nograd/eval/dataset"
	"github.com/nograd-go/nograd/flat"
	"github.com/nograd-go/nograd/internal/testkit/cases"
	"github.com/nograd-go/nograd/internal/testkit/naive"
)

func TestStepsWithAStateGiveWhatASequenceDoes(t *testing.T) {
	const steps, width, rows = 6, 3, 70
	r := rand.New(rand.NewPCG(1, 2))
	layers := []flat.Layer{flat.LSTM{Out: 5}, flat.GRU{Out: 4}, flat.RNN{Out: 2}, flat.Dense{Out: 1}}
	policy, whole := cases.Must(flat.New(flat.Shape{width}, layers...))(t), cases.Must(flat.New(flat.Shape{steps, width}, layers...))(t)
	params, sequences := naive.Params(r, policy), naive.Values(r, rows*steps*width, 1)
	network, state, got := cases.Must(eval.NewNetwork(policy))(t), make([]float32, rows*policy.StateSize()), make([]float32, rows*steps)
	seen, actions := make([]float32, rows*width), make([]float32, rows)
	for step := range steps {
		for row := range rows {
			copy(seen[row*width:][:width], sequences[(row*steps+step)*width:])
		}
		network.Step(actions, state, params, seen)
		for row, action := range actions {
			got[row*steps+step] = action
		}
	}
	cases.Close(t, "actions", got, naive.Forward(whole, params, sequences), 1e-5)
	if n := testing.AllocsPerRun(3, func() { network.Step(actions, state, params, seen) }); n > 0 || policy.StateSize() != 16 {
		t.Errorf("a step allocates %v times, with a state of %d", n, policy.StateSize())
	}
}

const delayed = `input: [1]
layers:
  - {type: memory, shape: [1], next: %s}
  - {type: formula, name: sum, code: x + input}
  - {type: formula, name: twice, code: "concat([x, x])"}
  - {type: activation, from: memory1}
`

func TestAMemoryLastsForAnEpisode(t *testing.T) {
	model := cases.Must(flat.Parse(fmt.Appendf(nil, delayed+"simulator: {steps: 4, observe: '[t + 1]', step: 'loss = out[0]'}", "sum")))(t)
	model = cases.Must(flat.Parse(cases.Must(model.MarshalText())(t)))(t)
	problem := cases.Must(eval.NewProblem(model, cases.Must(dataset.Episodes(1))(t), flat.Loss{}))(t)
	if loss := problem.NewWorkspace().Loss(nil); loss != 0+1+3+6 {
		t.Errorf("the loss is %v", loss)
	}
	for next, want := range map[string]string{"twice": "expected [1]", "twicee": `did you mean "twice"`} {
		if _, err := flat.Parse(fmt.Appendf(nil, delayed, next)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v", next, err)
		}
	}
}
