package cli

import (
	"fmt"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/nograd-go/nograd/eval"
	"github.com/nograd-go/nograd/internal/cli/chart"
	"github.com/nograd-go/nograd/internal/files/array"
	"github.com/nograd-go/nograd/internal/spelling"
	"github.com/nograd-go/nograd/search/mcmc"
	"github.com/nograd-go/nograd/search/run"
)

func learningCurve(algorithm string, h run.History, rewards bool) chart.Figure {
	evals := h["evals"]
	loss := chart.Panel{Label: "loss", Series: []chart.Series{
		{Name: "population mean, on its batch", X: evals, Y: h["loss"]},
		{Name: "recommended vector, held out", X: evals, Y: h["test_loss"], Sparse: true},
		{Name: "on training data", X: evals, Y: h["train_loss"], Sparse: true},
	}}
	if costs := slices.DeleteFunc(slices.Clone(h["loss"]), math.IsNaN); rewards && len(costs) > 0 && floats.Min(costs) > 0 && floats.Max(costs) > 100*floats.Min(costs) {
		loss.Label = "minus the return" // which can have a logarithmic axis
	} else if rewards {
		loss.Label = "return"
		for _, series := range loss.Series {
			floats.Scale(-1, series.Y)
		}
	}
	accuracy := chart.Panel{Label: "held-out accuracy", Series: []chart.Series{
		{}, // so that what is held out keeps its colour
		{X: evals, Y: h["test_accuracy"], Sparse: true},
	}}
	figure := chart.Figure{Title: algorithm, Label: "evaluations", Panels: []chart.Panel{loss}}
	if !accuracy.Empty() {
		figure.Panels = append(figure.Panels, accuracy)
	}
	return figure
}

func tracePlot(c mcmc.Config, t run.Trace) chart.Figure {
	loss, parameter := chart.Panel{Label: "loss"}, chart.Panel{Label: "parameter 0"}
	for chain := range t.Loss {
		loss.Series = append(loss.Series, chart.Series{X: t.Steps, Y: t.Loss[chain]})
		parameter.Series = append(parameter.Series, chart.Series{Name: fmt.Sprint("chain ", chain), X: t.Steps, Y: t.Parameter[chain]})
	}
	figure := chart.Figure{Title: c.Algorithm, Label: "steps after warm-up", Panels: []chart.Panel{loss, parameter}}
	if c.Chains > len(t.Loss) {
		figure.Title += fmt.Sprintf(", %d of %s chains", len(t.Loss), spelling.Count(c.Chains))
	}
	return figure
}

// More panels, episodes or points than these would not be read.
const maxPlottedValues, maxPlottedEpisodes, maxPlottedSteps = 12, 4, 2000

// statePlot has a panel for each number of the state that ever changes.
func statePlot(r eval.Rollout) chart.Figure {
	figure, episodes := chart.Figure{Label: "step"}, min(len(r.Losses), maxPlottedEpisodes)
	figure.Title = fmt.Sprintf("%d of %s episodes", episodes, spelling.Count(len(r.Losses)))
	for _, state := range r.States {
		times, size := state.Shape[1], array.Size(state.Shape[2:])
		for i := 0; i < size && len(figure.Panels) < maxPlottedValues; i++ {
			panel, changes := chart.Panel{Label: state.Name}, false
			if size > 1 {
				panel.Label += array.Format(array.Position(state.Shape[2:], i))
			}
			for episode := range episodes {
				var line chart.Series
				for t := 0; t <= r.Lengths[episode]; t += 1 + times/maxPlottedSteps {
					line.X, line.Y = append(line.X, float64(t)), append(line.Y, float64(state.Values[(episode*times+t)*size+i]))
				}
				panel.Series, changes = append(panel.Series, line), changes || floats.Min(line.Y) != floats.Max(line.Y) || floats.HasNaN(line.Y)
			}
			if changes {
				figure.Panels = append(figure.Panels, panel)
			}
		}
	}
	return figure
}
