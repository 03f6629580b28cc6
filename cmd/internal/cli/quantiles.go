package cli

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"strings"

	"github.com/nograd-go/nograd/cmd/internal/chart"
	"github.com/nograd-go/nograd/eval/dataset"
	"github.com/nograd-go/nograd/search/run"
)

// plotBand draws the quantiles beside --out, if the model has one input and one output.
func (c *predictCommand) plotBand(ctx context.Context, con *console, p run.Prediction, values []float32) error {
	isCurve := p.Model.Input().Size() == 1 && p.Model.Output().Size() == 1 && p.Inputs.Len() > 1
	if c.how.Quantiles == nil || !isCurve || separatorOf(c.Out) == 0 && !hasExtension(c.Out, ".npy") {
		return nil
	}
	plot := outputFlags{strings.TrimSuffix(c.Out, filepath.Ext(c.Out)) + ".png", c.Force}
	if err := plot.checkOutput(); err != nil {
		con.note("no plot of the band, since %s is there already", plot.Out)
		return nil
	}
	con.note("the band is plotted in %s", plot.Out)
	return plot.writeOutput(ctx, func(_ context.Context, w io.Writer) error { return c.band(con, p, values).WritePNG(w) })
}

// writeQuantileTable gives each output a column for each level.
func writeQuantileTable(w io.Writer, separator byte, p run.Prediction, levels []float64, values []float32) error {
	mean, size := newPredictionTable(separator, p.Model, p.Model.Output(), false, false, p.Inputs.Preparation.Table), p.Inputs.Rows*p.Model.Output().Size()
	t, rows := predictionTable{separator: separator, width: mean.width * len(levels), values: true}, make([]float32, len(values))
	for _, name := range mean.header[len(mean.header)-mean.width:] {
		for _, level := range levels {
			t.header = append(t.header, fmt.Sprintf("%s_q%g", name, level))
		}
	}
	for i, v := range values {
		rows[i%size*len(levels)+i/size] = v
	}
	return t.write(w, rows, p)
}

// band takes a model of one input and one output.
func (c *predictCommand) band(con *console, p run.Prediction, values []float32) chart.Figure {
	const mostPoints = 2000
	preparation, n, levels := p.Inputs.Preparation, p.Inputs.Len(), c.how.Quantiles
	input := func(set *dataset.Set, i int) float64 {
		if s := preparation.Scaling; s != nil {
			return s.Mean[0] + s.Std[0]*float64(set.Inputs().At(i))
		}
		return float64(set.Inputs().At(i))
	}
	order, rowOf := make([]int, n), make([]int, n)
	for sample, row := range p.Inputs.SampleRows() {
		order[sample], rowOf[sample] = sample, row
	}
	slices.SortFunc(order, func(a, b int) int { return cmp.Compare(input(p.Inputs.Set, a), input(p.Inputs.Set, b)) })
	lines := make([]chart.Series, len(levels))
	for level := range lines {
		lines[level].Name = fmt.Sprint("quantile ", levels[level])
		for k := 0; k < n; k += 1 + n/mostPoints {
			lines[level].X, lines[level].Y = append(lines[level].X, input(p.Inputs.Set, order[k])), append(lines[level].Y, float64(values[level*p.Inputs.Rows+rowOf[order[k]]]))
		}
	}
	low, high := lines[slices.Index(levels, slices.Min(levels))], lines[slices.Index(levels, slices.Max(levels))]
	panel, figure := chart.Panel{Label: "output", Linear: true}, chart.Figure{Title: c.subject(p.Model), Label: "input", Tight: true}
	if len(levels) > 1 {
		panel.Series = append(panel.Series, chart.Series{Name: fmt.Sprintf("%g to %g", slices.Min(levels), slices.Max(levels)), X: low.X, Y: low.Y, Upper: high.Y})
	}
	if c.earlier != nil && c.earlier.Files().Data != "" {
		points := chart.Series{Name: "training data", Points: true}
		if task, err := c.earlier.Task(run.Files{}); err != nil {
			con.note("the plot lacks the training data: %s", withFlags(err))
		} else {
			for i, data := 0, task.Train.Data(); i < data.Len(); i += 1 + data.Len()/mostPoints {
				points.X, points.Y = append(points.X, input(data, i)), append(points.Y, float64(data.Labels().At(i)))
			}
		}
		panel.Series = append(panel.Series, points)
	}
	for i, line := range lines {
		if len(levels) == 1 || levels[i] != slices.Min(levels) && levels[i] != slices.Max(levels) {
			panel.Series = append(panel.Series, line)
		}
	}
	if t := preparation.Table; t != nil {
		figure.Label, panel.Label = cmp.Or(t.Inputs()[0], figure.Label), cmp.Or(append(t.Targets(), "")[0], panel.Label)
	}
	figure.Panels = []chart.Panel{panel}
	return figure
}
