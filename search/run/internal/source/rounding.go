package source

import (
	"fmt"
	"math"
	"slices"

	"github.com/nograd-go/nograd/eval/dataset"
	"github.com/nograd-go/nograd/flat"
	"github.com/nograd-go/nograd/internal/files/array"
	"github.com/nograd-go/nograd/internal/option"
)

// rounded returns a set without its unrounded values. It passes on nil.
func rounded(set *dataset.Set) *dataset.Set {
	if set == nil || set.Inputs().Unrounded == nil && set.Labels().Unrounded == nil {
		return set
	}
	inputs, labels := set.Inputs(), set.Labels()
	inputs.Unrounded, labels.Unrounded = nil, nil
	if set.HasGaps() {
		set, _ = dataset.WithGaps(inputs) // The arrays have been checked.
	} else {
		set, _ = dataset.FromArrays(inputs, labels)
	}
	return set
}

// checkRounding refuses a task whose loss would miss differences that its data has, because float32 lacks their digits.
// For a net's inputs that are not standardized it only adds a note, since their sizes hinder it far more.
func (t *Task) checkRounding(train *dataset.Set) error {
	const cause = "values such as %.15g, whose differences float32 cannot hold"
	inputs, labels, table := train.Inputs(), train.Labels(), t.Preparation.Table
	var inputNames, targetNames []string
	if table != nil {
		inputNames, targetNames = table.Inputs(), table.Targets()
	}
	if blurred := blurredColumns(labels, labels.Width(), coarseShare, false); blurred != nil {
		return fmt.Errorf("%s: %s has "+cause+"; subtract an offset from it, and add that to the predictions",
			labels.Name, describe("target", blurred[0], targetNames), labels.Unrounded[blurred[0]])
	}
	if isCurve(t.Model) {
		if blurred := blurredColumns(inputs, inputs.Width(), fineShare, false); blurred != nil {
			return fmt.Errorf("%s: %s has "+cause+"; subtract an offset from it, and from any parameter that is a position on it",
				inputs.Name, describe("input", blurred[0], inputNames), inputs.Unrounded[blurred[0]])
		}
		return nil
	}
	if !t.Model.IsSimulator() {
		if blurred := blurredColumns(inputs, inputs.Width(), coarseShare, false); blurred != nil {
			t.Notes = append(t.Notes, option.Errorf("warning: %s: %s has "+cause+"; add {Standardize}",
				inputs.Name, describe("input", blurred[0], inputNames), inputs.Unrounded[blurred[0]]))
		}
		return nil
	}
	width := 1 // of a step
	if len(inputs.Shape) > 2 {
		width = array.Size(inputs.Shape[2:])
	} else if table != nil && !t.Preparation.Series {
		width = inputs.Width()
	}
	if blurred := blurredColumns(inputs, width, coarseShare, true); blurred != nil && t.reads(blurred, width) {
		return fmt.Errorf("%s: %s has "+cause+"; subtract an offset from it, such as its first value",
			inputs.Name, describe("input", blurred[0], inputNames), inputs.Unrounded[blurred[0]])
	}
	return nil
}

// Rounding may err by these shares of a column's deviation. A curve's inputs get the finer one, since it may have a narrow peak.
const coarseShare, fineShare = 0.01, 0.001

// isCurve reports whether a model begins with a formula that has parameters, which are then in the units of its inputs.
func isCurve(m Model) bool {
	if m.IsSimulator() {
		return false
	}
	first, ok := m.Nodes()[0].Layer.(flat.Formula)
	return ok && len(first.Params) > 0
}

func describe(role string, column int, names []string) string {
	if column < len(names) && names[column] != "" {
		return fmt.Sprintf("the %s %.40q", role, names[column])
	}
	return fmt.Sprint(role, " ", column+1)
}

// blurredColumns takes an array for rows of that width, and lists the columns in which rounding errs by over a share of the
// deviation. Among steps in time, it also lists a column that always rises, as a clock does, and errs by over 5% of a step.
func blurredColumns(a dataset.Array, width int, share float64, steps bool) (blurred []int) {
	if a.Unrounded == nil {
		return nil
	}
	type sums struct {
		count, mean, deviations, errors, rises, last float64
		falls                                        bool
	}
	columns := make([]sums, width)
	for i, v := range a.Unrounded {
		if math.IsNaN(v) {
			continue
		}
		c, rounding := &columns[i%width], v-float64(a.Floats[i])
		if c.count > 0 {
			c.rises, c.falls = c.rises+(v-c.last)*(v-c.last), c.falls || v <= c.last
		}
		c.count++
		step := v - c.mean
		c.mean += step / c.count
		c.deviations, c.errors, c.last = c.deviations+step*(v-c.mean), c.errors+rounding*rounding, v
	}
	for i, c := range columns {
		varies := c.count > 0 && !array.Constant(c.mean, math.Sqrt(c.deviations/c.count))
		if varies && (c.errors > share*share*c.deviations || steps && !c.falls && c.errors > 0.05*0.05*c.rises) {
			blurred = append(blurred, i)
		}
	}
	return blurred
}

// reads reports whether a simulator's loss depends on any of some columns of its steps, by putting other numbers there.
func (t *Task) reads(columns []int, width int) bool {
	data := t.Train.Data().Head(defaultEpisodes)
	inputs := data.Inputs()
	inputs.Floats = slices.Clone(inputs.Floats)
	for step := range len(inputs.Floats) / width {
		for _, column := range columns {
			inputs.Floats[step*width+column] = float32(1 + step%3)
		}
	}
	other, _ := dataset.WithGaps(inputs) // The array has been checked.

	// The initial vector may be zero, and so hide a column that it multiplies.
	initial, moved := t.Model.Init(0), t.Model.Init(0)
	for i := range moved {
		moved[i] += 0.1 / float32(1+i%7)
	}
	var losses [2][]float64
	for i, set := range []*dataset.Set{data, other} {
		problem, err := t.Model.Problem(set)
		if err != nil {
			return true
		}
		workspace := problem.NewWorkspace()
		losses[i] = []float64{workspace.Loss(initial), workspace.Loss(moved)}
	}
	return slices.Compare(losses[0], losses[1]) != 0 // To this, NaN equals NaN.
}
