package flat

import (
	"math"
	"slices"
	"testing"
)

func withParams(params string) string {
	return "input: 1\nlayers: [{type: formula, code: x, params: " + params + "}]\n"
}

func TestBoundsAndListsOfStarts(t *testing.T) {
	inf := math.Inf(1)
	m := mustParse(t, withParams(`{a: {lower: 0}, b: {lower: 2, upper: 6}, c: {upper: -3}, d: {init: [[1, 2], [3, 4]], upper: 9},
  e: {shape: [2], lower: [-1, -.inf], upper: [inf, 0]}, f: {init: 0, lower: 0}, g: [], h: {init: 0.1, upper: 0.1}}`))
	roundTrip(t, m)
	lower, upper := m.Bounds()
	if want := []float32{1, 4, -6, 1, 2, 3, 4, 0, -1, 0, 0, math.Nextafter32(0.1, 0)}; !slices.Equal(m.Init(1), want) {
		t.Errorf("starts at %v, want %v", m.Init(1), want)
	}
	if !slices.Equal(lower, []float64{0, 2, -inf, -inf, -inf, -inf, -inf, -1, -inf, 0, -inf, -inf}) ||
		!slices.Equal(upper, []float64{inf, 6, -3, 9, 9, 9, 9, inf, 0, inf, inf, 0.1}) {
		t.Errorf("the bounds are %v and %v", lower, upper)
	}
	if lower, upper := mustParse(t, withParams("{a: [3]}")).Bounds(); lower != nil || upper != nil {
		t.Errorf("a model with no bounds has %v and %v", lower, upper)
	}
}

func TestFaultsInParams(t *testing.T) {
	for params, want := range map[string]string{
		"{a: {lower: 2, upper: 1}}":              "the bounds 2 and 1",
		"{a: {init: 3, upper: 1}}":               "starts at 3; expected a number between its bounds",
		"{a: {shape: [3], init: [1, 2]}}":        "a list of the shape [3]",
		"{a: {init: [1, 2], lower: [0]}}":        "a list of the shape [2]",
		"{a: {init: [[1, 2], [3]]}}":             "lists of one length",
		"{a: {init: [1, [2]]}}":                  "expected a number",
		"{a: {init: []}}":                        "lists of one length",
		"{a: {init: [1, inf]}}":                  "in the range of float32",
		"{a: {shape: [2], lower: positive}}":     "expected a number",
		"{a: {prior: normal(0, 1)}}":             "quotes around it",
		"{a: {upper: -1, prior: 'gamma(1, 1)'}}": "no probability between the bounds",
		"{a: {lowr: 0}}":                         `did you mean "lower"`,
	} {
		_, err := Parse([]byte(withParams(params)))
		wantError(t, err, want)
	}
}

func TestAPriorGivesBoundsAndAStart(t *testing.T) {
	m := mustParse(t, withParams(`{a: {prior: "uniform(2, 4)"}, b: {prior: "normal(7, 1)"}, c: {prior: "lognormal(0, 1)", upper: 1, init: 0.5}}`)+"log_prior: |\n  gap = a - c\n  -gap**2\n")
	roundTrip(t, m)
	lower, upper := m.Bounds()
	if !slices.Equal(m.Init(1), []float32{3, 7, 0.5}) || lower[0] != 2 || upper[0] != 4 || lower[2] != 0 || upper[2] != 1 {
		t.Errorf("starts at %v, within %v and %v", m.Init(1), lower, upper)
	}
	if _, indices, err := m.PriorModel(); err != nil || !slices.Equal(indices, []int{0, 2}) {
		t.Errorf("log_prior reads %v; error %v", indices, err)
	}
	for code, want := range map[string]string{"-aa**2": `line 3: log_prior: in "-aa**2": unknown name "aa"`, "x * a": "a prior sees no data", "3": "reads no parameter"} {
		_, err := Parse([]byte(withParams("{a: []}") + "log_prior: " + code))
		wantError(t, err, want)
	}
}
