package chart

import (
	"fmt"
	"io"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/nograd-go/nograd/internal/spelling"
	"github.com/nograd-go/nograd/search/run"
)

// Hooks returns those that draw all of a run's pictures.
func Hooks() run.Hooks {
	return run.Hooks{Curve: WriteCurve, Front: WriteFront, Archive: WriteArchive, Trace: WriteTrace, Corner: WriteCorner}
}

// WriteCurve plots a search as a PNG file. If it has rewards, it changes the signs in the history.
func WriteCurve(w io.Writer, c run.Curve) error {
	h, rewards := c.History, c.Rewards
	evals := h["evals"]
	loss := Panel{Label: "loss", Series: []Series{
		{Name: "members, on their batch", X: evals, Y: h["loss"]},
		{Name: "recommended, held out", X: evals, Y: h["test_loss"], Sparse: true},
		{Name: "recommended, in training", X: evals, Y: h["train_loss"], Sparse: true},
	}}
	if costs := slices.DeleteFunc(slices.Clone(h["loss"]), math.IsNaN); rewards && len(costs) > 0 && floats.Min(costs) > 0 && floats.Max(costs) > 100*floats.Min(costs) {
		loss.Label = "minus the return" // which can have a logarithmic axis
	} else if rewards {
		loss.Label = "return"
		for _, series := range loss.Series {
			floats.Scale(-1, series.Y)
		}
	}
	accuracy := Panel{Label: "held-out accuracy", Series: []Series{
		{}, // so that what is held out keeps its colour
		{X: evals, Y: h["test_accuracy"], Sparse: true},
	}}
	figure := Figure{Title: c.Algorithm, Label: "evaluations", Panels: []Panel{loss}}
	if !accuracy.Empty() {
		figure.Panels = append(figure.Panels, accuracy)
	}
	return figure.WritePNG(w)
}

// WriteTrace plots chains as a PNG file.
func WriteTrace(w io.Writer, t run.Trace) error {
	loss, parameter := Panel{Label: "loss"}, Panel{Label: t.Name}
	for chain := range t.Loss {
		loss.Series = append(loss.Series, Series{X: t.Steps, Y: t.Loss[chain]})
		parameter.Series = append(parameter.Series, Series{Name: fmt.Sprint("chain ", chain), X: t.Steps, Y: t.Parameter[chain]})
	}
	figure := Figure{Title: t.Algorithm, Label: "steps after warm-up", Panels: []Panel{loss, parameter}}
	if t.Chains > len(t.Loss) {
		figure.Title += fmt.Sprintf(", %d of %s chains", len(t.Loss), spelling.Count(t.Chains))
	}
	return figure.WritePNG(w)
}
