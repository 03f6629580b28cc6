package flat

import (
	"reflect"
	"strings"
	"testing"
)

const simulated = `input: [2]
layers: [{type: dense, out: 1}]
simulator:
  steps: 10
  params: {drag: {shape: [], init: 0.5}}
  start: |
    x = uniform(-1, 1)
    v = 0
  observe: "[x, v]"
  step: |
    v += out[0] - drag * v
    x += v
    reward = -x**2
`

func editSimulated(oldNew ...string) string { return strings.NewReplacer(oldNew...).Replace(simulated) }

func TestASimulatorsTensorsFollowItsPolicys(t *testing.T) {
	m := mustParse(t, simulated)
	roundTrip(t, m)
	if want := (Tensor{"simulator.drag", Shape{}, 3}); !reflect.DeepEqual(m.Tensors()[2], want) || m.Init(1)[3] != 0.5 || m.Policy().Len() != 3 || !m.Rewards() {
		t.Errorf("got the tensors %v, which start as %v", m.Tensors(), m.Init(1))
	}
	roundTrip(t, mustParse(t, "simulator: {steps: 2, params: {w: [1]}, step: 'loss = w * data[t]'}"))
}

var simulatorFaults = []struct{ text, want string }{
	{editSimulated("out[0]", "out"), "line 12: the simulator's step: the state x has the shape [1] after a step, but [] at the start"},
	{editSimulated("reward", "score"), "step assigns no reward"},
	{editSimulated("x += v", "loss = v"), "both reward and loss"},
	{editSimulated("[x, v]", "[x, v, v]"), "line 9: observe has the shape [3]; expected the model's input, [2]"},
	{editSimulated("[x, v]", "[x, out[0]]"), `unknown name "out"`},
	{editSimulated(`  observe: "[x, v]"`+"\n", ""), "observe is missing"},
	{editSimulated("v = 0", "t = 0"), "line 8: the simulator's start: t cannot be part of the state"},
	{editSimulated("drag * v", "darg * v"), `did you mean "drag"?`},
	{editSimulated("{drag", "{data"), "line 5: a parameter is named data"},
	{editSimulated("steps: 10", "steps: 10000001"), "line 4: steps is 10000001; expected 1 to 10000000"},
	{editSimulated("  steps: 10\n", ""), "steps is missing"},
	{editSimulated("start:", "strat:"), `did you mean "start"?`},
	{simulated + "loss: mse", "both a simulator and a loss"},
	{"input: 1\nlayers: [{type: formula, code: 'normal(x, 1)'}]", "simulator"},
}

func TestFaultsInASimulatorNameTheirCause(t *testing.T) {
	for _, c := range simulatorFaults {
		_, err := Parse([]byte(c.text))
		wantError(t, err, c.want)
	}
}
