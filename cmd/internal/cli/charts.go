package cli

import (
	"fmt"

	"gonum.org/v1/gonum/floats"

	"github.com/nograd-go/nograd/cmd/internal/chart"
	"github.com/nograd-go/nograd/eval"
	"github.com/nograd-go/nograd/internal/files/array"
	"github.com/nograd-go/nograd/internal/spelling"
)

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
