package flat

import (
	"slices"
	"strings"
	"testing"
)

const measuredLine = "input: [1]\nlayers: [{type: formula, params: {n: {lower: 0.5, upper: 7, integer: true}}, code: n * x}]\nloss: mse\nmetrics: |\n"

func TestMetricsAndIntegersSurviveAModelFile(t *testing.T) {
	model, err := Parse([]byte(measuredLine + "  gaps = [out[0], n]\n  _sum = sum(gaps)\n  half = _sum / 2\n  error = out - y\n"))
	if err != nil {
		t.Fatal(err)
	}
	text, _ := model.MarshalText()
	again, err := Parse(text)
	if err != nil || !slices.Equal(again.MetricNames(), []string{"half", "error"}) || !again.Integers()[0] || again.Init(1)[0] != 4 {
		t.Errorf("got %s and %v", text, err)
	}
}

func TestFaultyMetricsAreRefusedAtTheirLines(t *testing.T) {
	for code, want := range map[string]string{
		"  a = 1\n  b = outt":    "line 6: metrics: ",
		"  loss = 1":             "line 5: metrics: loss is the name",
		"  pair = [n, n]":        "no line assigns a single number",
		"  drawn = normal(0, 1)": "line 5: metrics: ",
	} {
		if _, err := Parse([]byte(measuredLine + code)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %s", code, err, want)
		}
	}
}
