package tabular

import (
	"fmt"
	"math"
	"strings"
	"testing"
)

func frameOutcome(f *Frame, options Options) (*Table, string) {
	f.Name = "x"
	table, err := FromFrame(f, options)
	if err != nil {
		return nil, err.Error()
	}
	set, err := table.Set(nil)
	if err != nil {
		return nil, err.Error()
	}
	return table, fmt.Sprint(set.Inputs().Floats, set.Labels().Floats, table.Schema.Classes)
}

func frameOf(values []float64, columns ...FrameColumn) *Frame {
	return &Frame{Columns: columns, Values: values}
}

func TestAFramesColumnsKeepTheirTypes(t *testing.T) {
	gap := math.NaN()
	number, day := FrameColumn{Name: "n"}, FrameColumn{Name: "day", Dates: true}
	words := func(words ...string) FrameColumn { return FrameColumn{Name: "w", Words: words} }
	trained, _ := frameOutcome(frameOf([]float64{0, 5, 86400, 1, 6, 0}, words("10", "NA"), number, day), Options{})
	like := Options{Like: trained.Schema}
	for _, test := range []struct {
		frame   *Frame
		options Options
		want    string
	}{
		{frameOf([]float64{0, 1, 2}, words("NA", "007", "7")), Options{}, "[0 0 1 1 0 0 0 1 0]"},
		{frameOf([]float64{0, 1}, words("False", "True")), Options{}, "[0 1] []"},
		{frameOf([]float64{0, 1}, words("2024-01-03", "2024-01-01")), Options{}, "[0 -2] []"},
		{frameOf([]float64{1, 0, 2, 1, 3, 2}, number, words("10", "9", "unused", "x")), target("w"), "[1 2 3] [0 1 2] [10 9 unused]"},
		{frameOf([]float64{1, 0, 2, 1}, number, words("10", "9", "unused")), target("w"), "[1 2] [1 0] [9 10]"},
		{frameOf([]float64{4, 5, 6}, FrameColumn{Name: "0"}, FrameColumn{Name: "1"}, FrameColumn{Name: "2"}), target("1"), "[4 6] [5]"},
		{frameOf([]float64{20, 10}, number), Options{Categorical: []string{"n"}}, "[0 1 1 0]"},
		{frameOf([]float64{1, gap, 3}, number), Options{Missing: FillMean}, "[1 2 3]"},
		{frameOf([]float64{3 * 86400, 0, 10}, day, FrameColumn{Name: "n", Words: []string{"2.5"}}, FrameColumn{Name: "w"}), like, "[1 0 2.5 2]"},

		{frameOf([]float64{1, gap}, number), Options{}, `x: row 1, column 1 ("n") is empty`},
		{frameOf([]float64{math.Inf(1)}, number), Options{}, `has "+Inf"; expected a number`},
		{frameOf([]float64{1e39}, number), Options{}, "the range of float32"},
		{frameOf([]float64{0, 1}, words("male", "Male")), Options{}, `but row 0 has "male"`},
		{frameOf([]float64{2}, words("a", "b")), Options{}, "expected an index into its 2 words"},
		{frameOf([]float64{0, 0, 10}, FrameColumn{Name: "day"}, number, FrameColumn{Name: "w"}), like, "expected a date"},
		{frameOf(nil, number), Options{}, "is empty"},
	} {
		if _, got := frameOutcome(test.frame, test.options); !strings.Contains(got, test.want) {
			t.Errorf("%v: got %s, want %s", test.frame, got, test.want)
		}
	}
}
