package cli

import (
	"github.com/nograd-go/nograd/flat"
	"github.com/nograd-go/nograd/internal/engine/graph"
	"github.com/nograd-go/nograd/internal/engine/scalar"
	"github.com/nograd-go/nograd/search/run"
)

type modelArgument struct {
	Model string `arg:"" help:"The model file."`
}

// doubtSquashing warns of a last layer that does what the loss does again.
func doubtSquashing(con *console, model run.Model) {
	kind, out := model.Loss().Kind, graph.Of(model.Model).Output
	if kind != flat.CrossEntropy && kind != flat.BinaryCrossEntropy {
		return
	}
	for out.Op == graph.View || out.Op == graph.Reshape || out.Op == graph.Map && out.Func == scalar.Identity {
		out = out.Args[0]
	}
	is := func(n *graph.Node, f scalar.Func) bool { return n.Op == graph.Map && n.Func == f }
	if nodes := model.Nodes(); is(out, scalar.Sigmoid) || (is(out, scalar.Div) || is(out, scalar.Mul)) && is(out.Args[0], scalar.Decay) {
		con.note("warning: %s: %s gives probabilities, but %s takes logits and squashes them itself; leave out the last softmax or sigmoid", model.Name, nodes[len(nodes)-1].Name, kind)
	}
}
