package cli

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/nograd-go/nograd/eval"
	"github.com/nograd-go/nograd/flat"
	"github.com/nograd-go/nograd/internal/engine/graph"
	"github.com/nograd-go/nograd/internal/engine/kernel"
	"github.com/nograd-go/nograd/internal/engine/plan"
	"github.com/nograd-go/nograd/internal/option"
	"github.com/nograd-go/nograd/internal/spelling"
	"github.com/nograd-go/nograd/search/run"
)

type inspectCommand struct {
	modelArgument
	JSON bool `help:"Print JSON, not a table."`

	compute run.Compute
	source  run.Source // of a simulator that reads data
}

func (c *inspectCommand) options() option.Set {
	return option.Of(&c.compute, &c.source).Only("Workers", "Memory", "Data", "Series", "Drop")
}

func (*inspectCommand) Help() string {
	return `Shapes and multiply-adds are those of one sample. A range is a slice of the parameter vector: it counts from 0, and leaves out its end. A block's multiply-adds, in brackets, are those of the layers under it.

Example:

	nograd inspect cnn.yaml`
}

type modelReport struct {
	Input          flat.Shape    `json:"input"`
	Output         flat.Shape    `json:"output"`
	Loss           string        `json:"loss,omitempty"`
	Steps          int           `json:"steps,omitempty"`
	States         []stateReport `json:"states,omitempty"`
	Parameters     int           `json:"parameters"`
	MultiplyAdds   int64         `json:"multiply_adds"`
	Executed       int64         `json:"multiply_adds_executed"`
	WorkspaceBytes int64         `json:"workspace_bytes"`
	Workers        int           `json:"workers"`
	WorkerBytes    int64         `json:"worker_bytes"`
	PoolBytes      int64         `json:"pool_bytes"`
	Kernels        string        `json:"kernels"`
	Layers         []layerReport `json:"layers"`
}

type stateReport struct {
	Name  string     `json:"name"`
	Shape flat.Shape `json:"shape"`
}

type layerReport struct {
	Name         string         `json:"name"`
	From         string         `json:"from,omitempty"`
	Output       flat.Shape     `json:"output"`
	Act          string         `json:"act"`
	MultiplyAdds int64          `json:"multiply_adds"`
	Tensors      []tensorReport `json:"tensors,omitempty"`
	Layers       []layerReport  `json:"layers,omitempty"`
	Shortcut     []layerReport  `json:"shortcut,omitempty"`

	start, end int // in the vector
}

type tensorReport struct {
	Name  string     `json:"name"`
	Shape flat.Shape `json:"shape"`
	Start int        `json:"start"`
	End   int        `json:"end"`
}

func (c *inspectCommand) Run(con *console) error {
	model, err := run.LoadModel(c.Model)
	if err != nil {
		return err
	}
	if c.source.Data != "" || model.ReadsData() {
		task, err := simulatorTask(c.source, model)
		if err != nil {
			return err
		}
		model.Model = task.Train.Model()
	}
	report, err := describe(model, c.compute)
	if err != nil {
		return err
	}
	if c.JSON {
		return writeJSON(con.out, report)
	}
	return report.table().write(con.out)
}

func describe(model run.Model, compute run.Compute) (modelReport, error) {
	pool, err := eval.SizePool(model.Model, compute.Workers, compute.Memory)
	if err != nil {
		return modelReport{}, fmt.Errorf("%s: %w", model.Name, err)
	}
	r := modelReport{
		Workers: pool.Workers, WorkerBytes: pool.WorkerBytes, PoolBytes: pool.Bytes(),
		Input: model.Input(), Output: model.Output(), Parameters: model.Len(),
		Executed: plan.WithLoss(model.Model, 0).MultiplyAdds(), WorkspaceBytes: pool.WorkspaceBytes, Kernels: kernel.Must().Name,
	}
	if kind := model.Loss().Kind; kind != 0 {
		r.Loss = kind.String()
	}
	nodes := model.Nodes()
	if s, ok := model.Simulator(); ok {
		r.Steps, r.Loss = s.Steps, "simulator"
		if len(s.Params) > 0 {
			all := model.AllNodes()
			nodes = append(nodes, all[len(all)-1])
		}
		for _, state := range graph.Of(model.Model).Episode.States {
			if state.Name != "" {
				r.States = append(r.States, stateReport{state.Name, state.Now.Shape})
			}
		}
	}
	r.Layers, r.MultiplyAdds = describeLayers(nodes)
	return r, nil
}

// describeLayers gives each block the multiply-adds of the layers in it.
func describeLayers(nodes []flat.Node) (layers []layerReport, multiplyAdds int64) {
	for _, node := range nodes {
		body, inBody := describeLayers(node.Body)
		shortcut, inShortcut := describeLayers(node.Shortcut)
		layer := layerReport{
			Name: node.Name, From: node.From, Output: node.Out, Act: node.Act.String(),
			MultiplyAdds: node.MultiplyAdds() + inBody + inShortcut, Layers: body, Shortcut: shortcut,
		}
		for _, t := range node.Tensors {
			layer.Tensors = append(layer.Tensors, tensorReport{Name: t.Name, Shape: t.Shape, Start: t.Offset, End: t.Offset + t.Shape.Size()})
		}
		if all := node.AllTensors(); len(all) > 0 {
			last := all[len(all)-1]
			layer.start, layer.end = all[0].Offset, last.Offset+last.Shape.Size()
		}
		layers, multiplyAdds = append(layers, layer), multiplyAdds+layer.MultiplyAdds
	}
	return layers, multiplyAdds
}

func addLayers(t *table, layers []layerReport, indent string) {
	for _, layer := range layers {
		var tensors []string
		for _, tensor := range layer.Tensors {
			tensors = append(tensors, strings.TrimPrefix(tensor.Name, layer.Name+".")+" "+tensor.Shape.String())
		}
		act, cost, span := "-", "-", "-"
		if layer.Act != flat.Identity.String() {
			act = layer.Act
		}
		if layer.end > 0 {
			span = fmt.Sprintf("%d:%d", layer.start, layer.end)
		}
		if layer.end > 0 || layer.MultiplyAdds > 0 {
			if cost = spelling.Count(layer.MultiplyAdds); len(layer.Layers) > 0 {
				cost = "(" + cost + ")"
			}
		}
		if layer.From != "" {
			layer.Name += " (from " + layer.From + ")"
		}
		output := "-"
		if layer.Output != nil {
			output = layer.Output.String()
		}
		t.add(indent+layer.Name, output, act, cost, span, cmp.Or(strings.Join(tensors, ", "), "-"))
		addLayers(t, layer.Layers, indent+"  ")
		if len(layer.Shortcut) > 0 {
			t.add(indent+"  (shortcut)", "-", "-", "-", "-", "-")
			addLayers(t, layer.Shortcut, indent+"    ")
		}
	}
}

func (r modelReport) table() table {
	var t table
	t.add("layer", "output", "activation", "multiply-adds", "range", "tensors")
	if r.Input != nil {
		t.add("(input)", r.Input.String(), "-", "-", "-", "-")
	}
	addLayers(&t, r.Layers, "")
	t.add()
	t.add("loss", cmp.Or(r.Loss, "none"))
	each := "sample"
	if r.Steps > 0 {
		var states []string
		for _, state := range r.States {
			states = append(states, strings.TrimSuffix(state.Name+" "+state.Shape.String(), " []"))
		}
		each = "step"
		t.add("steps", spelling.Count(r.Steps))
		t.add("state", cmp.Or(strings.Join(states, ", "), "none"))
	}
	t.add("parameters", spelling.Count(r.Parameters))
	t.add("multiply-adds", fmt.Sprintf("%s a %s, of which %s are executed", spelling.Count(r.MultiplyAdds), each, spelling.Count(r.Executed)))
	t.add("workspace", fmt.Sprintf("%s bytes a worker, on the %s kernels", spelling.Count(r.WorkspaceBytes), r.Kernels))
	t.add("workers", fmt.Sprintf("%d × %s = %s bytes, for workspaces and vectors", r.Workers, spelling.Count(r.WorkerBytes), spelling.Count(r.PoolBytes)))
	return t
}
