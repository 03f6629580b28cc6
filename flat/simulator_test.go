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
	{editSimulated("v += out[0] - drag * v", "V = v + out[0]"), `line 11: the simulator's step: nothing reads "V"; did you mean "v"?`},
	{editSimulated("x += v", "new_x = x + v"), `nothing reads "new_x"; did you mean "x"?`},
	{editSimulated("x += v", "terminated = x > 1"), `did you mean "done"?`},
	{editSimulated("x += v", "Done = x > 1", "v = 0", "v, Done = 0, 0"), `did you mean "done"?`},
	{editSimulated("x += v", "sped = v", "v = 0", "v, speed = 0, 0"), `did you mean "speed"?`},
	{editSimulated("reward", "Reward"), `did you mean "reward"?`},
	{editSimulated("v = 0", "v = 0, 0"), "line 8: the simulator's start: v is no array"},
	{editSimulated("step: |", "step: >", "drag * v", "drag * v  # pushed"), "line 12: YAML joins this line"},
	{editSimulated("v = 0", "v = 0\n    def f(a): return a + q", "x += v", "x += f(v)"), `line 13: the simulator's step: in "f(v)": at line 3 of the part that defines it`},
	{simulated + "loss: mse", "both a simulator and a loss"},
	{"input: 1\nlayers: [{type: formula, code: 'normal(x, 1)'}]", "simulator"},
}

func TestFaultsInASimulatorNameTheirCause(t *testing.T) {
	for _, c := range simulatorFaults {
		_, err := Parse([]byte(c.text))
		wantError(t, err, c.want)
	}
}

func TestUnreadNamesThatAreNoSlips(t *testing.T) {
	for _, name := range []string{"energy", "X", "x2", "_", "cost", "last", "zone"} {
		mustParse(t, editSimulated("x += v", "x += v\n    "+name+" = v**2"))
	}
	mustParse(t, `simulator:
  steps: 3
  params: {k: []}
  start: dose = 0
  step: |
    dose = k
    loss = k**2
`)
}

// wantSlip checks that a model file is refused with that message, and can still be taken as it is written.
func wantSlip(t *testing.T, text, want string) {
	t.Helper()
	model, slip, err := AsWritten(Parse([]byte(text)))
	if model == nil || err != nil {
		t.Fatalf("%v, for\n%s", err, text)
	}
	wantError(t, slip, want)
}

func TestAModelWithASlipCanBeTakenAsItIsWritten(t *testing.T) {
	for text, line := range map[string]string{
		editSimulated("x += v", "terminated = x > 1"): "line 12",
		"input: 1\nlayers: [{type: dense, out: 1}]\nloss:\n  type: formula\n  code: >\n    out = sigmoid(out)\n    -(y * log(out))\n": "line 7",
		"input: 2\nlayers:\n  - type: formula\n    code: x = 2 * x\n      -x\n":                                                       "line 5",
		"input: 2\r\nlayers:\r\n  - type: formula\r\n    code: \"x = 2 * x\r\n      -x\"\r\n":                                         "line 5",
	} {
		wantSlip(t, text, line)
	}
}

func TestALossHasItsOwnTensorsLast(t *testing.T) {
	m := mustParse(t, "input: 2\nlayers: [{type: dense, out: 1}]\nloss: {type: formula, params: {noise: {shape: [], init: 2}}, code: '(out - y) / noise + input[0]'}")
	roundTrip(t, m)
	if want := (Tensor{"loss.noise", Shape{}, 3}); !reflect.DeepEqual(m.Tensors()[2], want) || m.Init(1)[3] != 2 {
		t.Errorf("got the tensors %v, which start as %v", m.Tensors(), m.Init(1))
	}
	for want, loss := range map[int]Loss{3: {Kind: MSE}, 4: m.Loss()} {
		if other, err := m.WithLoss(loss); err != nil || other.Len() != want || len(other.Tensors()) != want-1 || m.Len() != 4 {
			t.Errorf("with the loss %v: %v", loss, err)
		}
	}
}
