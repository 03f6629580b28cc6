package main

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/nograd-go/nograd/flat"
	"github.com/nograd-go/nograd/internal/kernel"
	"github.com/nograd-go/nograd/internal/plan"
)

type inspectCommand struct {
	modelArgument
	JSON bool `help:"Print JSON, not a table."`
}

func (*inspectCommand) Help() string {
	return `Shapes and multiply-adds are those of one sample. A range is a slice of the parameter vector: it counts from 0, and leaves out its end.

Example:

	nograd inspect cnn.yaml`
}

type modelReport struct {
	Input          flat.Shape    `json:"input"`
	Output         flat.Shape    `json:"output"`
	Loss           string        `json:"loss,omitempty"`
	Parameters     int           `json:"parameters"`
	MultiplyAdds   int64         `json:"multiply_adds"`
	Executed       int64         `json:"multiply_adds_executed"`
	WorkspaceBytes int           `json:"workspace_bytes"`
	Kernels        string        `json:"kernels"`
	Layers         []layerReport `json:"layers"`
}

type layerReport struct {
	Name         string         `json:"name"`
	Output       flat.Shape     `json:"output"`
	Act          string         `json:"act"`
	MultiplyAdds int64          `json:"multiply_adds"`
	Tensors      []tensorReport `json:"tensors,omitempty"`
}

type tensorReport struct {
	Name  string     `json:"name"`
	Shape flat.Shape `json:"shape"`
	Start int        `json:"start"`
	End   int        `json:"end"`
}

func (c *inspectCommand) Run(con *console) error {
	model, err := c.loadModel()
	if err != nil {
		return err
	}
	report, err := describe(model)
	if err != nil {
		return err
	}
	if c.JSON {
		return writeJSON(con.out, report)
	}
	return report.table().write(con.out)
}

func describe(model namedModel) (modelReport, error) {
	workspace, err := model.workspaceBytes()
	if err != nil {
		return modelReport{}, err
	}
	r := modelReport{
		Input: model.Input(), Output: model.Output(), Parameters: model.Len(),
		Executed: plan.New(model.Model).MultiplyAdds(), WorkspaceBytes: workspace, Kernels: kernel.Must().Name,
	}
	if kind := model.Loss().Kind; kind != 0 {
		r.Loss = kind.String()
	}
	for _, node := range model.Nodes() {
		layer := layerReport{Name: node.Name, Output: node.Out, Act: node.Act.String(), MultiplyAdds: node.MultiplyAdds()}
		for _, t := range node.Tensors {
			layer.Tensors = append(layer.Tensors, tensorReport{Name: t.Name, Shape: t.Shape, Start: t.Offset, End: t.Offset + t.Shape.Size()})
		}
		r.Layers = append(r.Layers, layer)
		r.MultiplyAdds += layer.MultiplyAdds
	}
	return r, nil
}

func (r modelReport) table() table {
	var t table
	t.add("layer", "output", "activation", "multiply-adds", "range", "tensors")
	t.add("(input)", r.Input.String(), "-", "-", "-", "-")
	for _, layer := range r.Layers {
		act, cost, span := "-", "-", "-"
		if layer.Act != flat.Identity.String() {
			act = layer.Act
		}
		if n := len(layer.Tensors); n > 0 {
			cost, span = grouped(layer.MultiplyAdds), fmt.Sprintf("%d:%d", layer.Tensors[0].Start, layer.Tensors[n-1].End)
		}
		var tensors []string
		for _, tensor := range layer.Tensors {
			tensors = append(tensors, strings.TrimPrefix(tensor.Name, layer.Name+".")+" "+tensor.Shape.String())
		}
		t.add(layer.Name, layer.Output.String(), act, cost, span, cmp.Or(strings.Join(tensors, ", "), "-"))
	}
	t.add()
	t.add("loss", cmp.Or(r.Loss, "none"))
	t.add("parameters", grouped(r.Parameters))
	t.add("multiply-adds", fmt.Sprintf("%s a sample, of which %s are executed", grouped(r.MultiplyAdds), grouped(r.Executed)))
	t.add("workspace", fmt.Sprintf("%s bytes a worker, on the %s kernels", grouped(r.WorkspaceBytes), r.Kernels))
	return t
}
