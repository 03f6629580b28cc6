package flat

import "testing"

func curveFile(params, code string) string {
	return "input: 1\nlayers: [{type: formula, params: {" + params + "}, code: '" + code + "'}]\nloss: mse"
}

func TestProductsThatFloat32CannotHoldAreSlips(t *testing.T) {
	for text, want := range map[string]string{
		curveFile("L: {init: 2e-9}", "x * 6.626e-34**2 / L"):                                                `formula1: in "6.626e-34**2": this is about 4e-67`,
		curveFile("m: {init: 9e-31}", "e = 1.6e-19; sqrt(2 * m * e * x)"):                                   `in "2 * m * e": this is about 3e-49`,
		curveFile("n: {init: 6e23}", "x * n**2"):                                                            "this is about 4e+47",
		"simulator:\n  steps: 2\n  params: {k: []}\n  start: h = 1e-34\n  step: loss = h * h * k * data[t]": "line 5",
	} {
		wantSlip(t, text, want)
	}
}

func TestSmallFactorsThatMayYetGrowAreNoSlips(t *testing.T) {
	for _, code := range []string{"x * m * 1e-19", "6.6e-34 / sqrt(2 * m) / sqrt(1.6e-19 * x)", "m = m * x; m * m", "0 * m * m * x", "h = 1e-30; h = h + x; h * h"} {
		mustParse(t, curveFile("m: {init: 9e-31}", code))
	}
	mustParse(t, "simulator:\n  steps: 2\n  params: {k: []}\n  start: h = 1e-34\n  step: loss = h * h; h += k")
}
