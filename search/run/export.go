package run

import (
	"encoding/json"
	"fmt"
	"io"
	"slices"

	"github.com/nograd-go/nograd/eval/dataset/tabular"
	"github.com/nograd-go/nograd/flat/onnx"
	"github.com/nograd-go/nograd/internal/files/array"
)

// Export writes a model's layers with a vector as ONNX. The graph takes raw numbers, and prepares them as p says.
// A simulator's policy takes observations as they are. The notes say what a user of the file must know.
func Export(w io.Writer, model Model, p Preparation, params []float32) (notes []string, err error) {
	var before onnx.Preparation
	if !model.IsSimulator() {
		before.ChannelsLast = p.ChannelsLast
		if p.Scaling != nil {
			before.Mean, before.Std = slices.Clone(p.Scaling.Mean), slices.Clone(p.Scaling.Std)
		}
		if p.Table != nil {
			notes = describeTable(&before, p.Table)
		}
	}
	more, err := before.Export(w, model.Model, params)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", model.Name, err)
	}
	return append(notes, more...), nil
}

// describeTable names the inputs and the classes in the metadata, and makes the graph take dates as Unix times.
func describeTable(p *onnx.Preparation, table *tabular.Schema) (notes []string) {
	const day = 24 * 60 * 60
	inputs := table.Inputs()
	p.Metadata = map[string]string{}
	for key, names := range map[string][]string{"inputs": inputs, "classes": table.Classes} {
		if text, _ := json.Marshal(names); names != nil { // Texts always marshal.
			p.Metadata[key] = string(text)
		}
	}
	notes = append(notes, "the graph's inputs are "+array.List(inputs)+", as its metadata lists")
	if len(table.Dates) > 0 && p.Mean == nil {
		p.Mean, p.Std = make([]float64, len(inputs)), slices.Repeat([]float64{1}, len(inputs))
	}
	for column, at := 0, 0; at < min(len(inputs), len(p.Mean)); column++ {
		if origin, isDate := table.Dates[column]; isDate {
			p.Mean[at], p.Std[at] = origin+day*p.Mean[at], day*p.Std[at]
			notes = append(notes, fmt.Sprintf("the input %.60q is a Unix time, in seconds", inputs[at]))
		}
		at += max(1, len(table.Categories[column]))
	}
	return notes
}
