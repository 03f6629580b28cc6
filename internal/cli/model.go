package cli

import (
	"github.com/nograd-go/nograd/flat"
	"github.com/nograd-go/nograd/search/run"
)

type modelArgument struct {
	Model string `arg:"" help:"The model file."`
}

func (a modelArgument) loadModel() (run.Model, error) { return run.LoadModel(a.Model) }

// loadForData is loadModel for a command that needs --data, unless the model has a simulator.
func (a modelArgument) loadForData(con *console) (run.Model, error) {
	model, err := a.loadModel()
	if err != nil {
		return model, err
	}
	if _, simulates := model.Simulator(); !simulates && !con.gave("--data") {
		err = errNoData
	}
	return model, err
}

// doubtSquashing warns of a last layer that does what the loss does again.
func doubtSquashing(con *console, model run.Model) {
	nodes, kind := model.Nodes(), model.Loss().Kind
	if kind != flat.CrossEntropy && kind != flat.BinaryCrossEntropy {
		return
	}
	last := nodes[len(nodes)-1]
	if _, softmax := last.Layer.(flat.Softmax); softmax && last.Act == flat.Identity || last.Act == flat.Sigmoid {
		con.note("warning: %s: %s gives probabilities, but %s takes logits and squashes them itself; leave out the last softmax or sigmoid", model.Name, last.Name, kind)
	}
}
