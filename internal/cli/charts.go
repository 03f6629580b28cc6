package cli

import (
	"fmt"

	"github.com/nograd-go/nograd/internal/cli/chart"
	"github.com/nograd-go/nograd/internal/spelling"
	"github.com/nograd-go/nograd/search/mcmc"
	"github.com/nograd-go/nograd/search/run"
)

func learningCurve(algorithm string, h run.History) chart.Figure {
	evals := h["evals"]
	loss := chart.Panel{Label: "loss", Series: []chart.Series{
		{Name: "population mean, on its batch", X: evals, Y: h["loss"]},
		{Name: "recommended vector, held out", X: evals, Y: h["test_loss"], Sparse: true},
	}}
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
