package source

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/nograd-go/nograd/eval/dataset"
	"github.com/nograd-go/nograd/flat"
	"github.com/nograd-go/nograd/internal/engine/formula"
	"github.com/nograd-go/nograd/internal/engine/graph"
	"github.com/nograd-go/nograd/internal/engine/scalar"
	"github.com/nograd-go/nograd/internal/option"
)

// Doubts returns warnings of what is legal in a model, but seldom meant.
func (m Model) Doubts() (doubts []error) {
	if m.slip != nil {
		doubts = append(doubts, fmt.Errorf("warning: the run's model is used as it is written, though a new one would be refused: %w", m.slip))
	}
	if s, ok := m.Simulator(); ok {
		start, _ := formula.Read(s.Start) // The model has been read, so its code is sound.
		step, _ := formula.Read(s.Step)
		if i := slices.IndexFunc(start.Assigns, func(name string) bool { return name == "loss" || name == "reward" }); i >= 0 {
			doubts = append(doubts, fmt.Errorf("warning: start assigns %s, so it is a state, whose value after every step is added up; if step should add only its own part, assign it there alone, with =", start.Assigns[i]))
		}
		if m.Policy() != nil && !step.Reads["out"] {
			doubts = append(doubts, errors.New("warning: step never reads out, so the layers have no effect"))
		}
	}
	if kind, nodes := m.Loss().Kind, m.Nodes(); (kind == flat.CrossEntropy || kind == flat.BinaryCrossEntropy) && squashed(graph.Of(m.Model).Output) {
		doubts = append(doubts, fmt.Errorf("warning: %s: %s gives probabilities, but %s takes logits and squashes them itself; leave out the last softmax or sigmoid",
			cmp.Or(m.Name, "the model"), nodes[len(nodes)-1].Name, kind))
	}
	return doubts
}

// squashed reports whether a node is a sigmoid or a softmax, in any shape.
func squashed(out *graph.Node) bool {
	is := func(n *graph.Node, f scalar.Func) bool { return n.Op == graph.Map && n.Func == f }
	for out.Op == graph.View || out.Op == graph.Reshape || is(out, scalar.Identity) {
		out = out.Args[0]
	}
	return is(out, scalar.Sigmoid) || (is(out, scalar.Div) || is(out, scalar.Mul)) && is(out.Args[0], scalar.Decay)
}

// doubts adds those about the data to the model's.
func (t *Task) doubts() []error {
	doubts := t.Model.Doubts()
	switch s, simulates := t.Model.Simulator(); {
	case !simulates && t.Train.Model().Loss().Targets != t.Model.Loss().Targets:
		return append(doubts, fmt.Errorf("warning: y has the shape [%d] and out has %v, so they may broadcast; if that is meant, give the loss targets: %[1]d", t.Train.Model().Loss().Targets, t.Model.Output()))
	case simulates && t.Train.Data().Inputs().Width() > 0 && !t.Model.ReadsData():
		return append(doubts, option.Errorf("warning: the simulator never reads data, so {Data} only sets the number of episodes"))
	case simulates && t.Preparation.Series && t.Train.Data().Inputs().Shape[1] > s.Steps+1 && strings.Contains(s.Observe+s.Step, "data[t"):
		return append(doubts, fmt.Errorf("warning: the series has %d steps, but the simulator takes only the first %d", t.Train.Data().Inputs().Shape[1], s.Steps))
	}
	return doubts
}

// Describe names a training sample as its owner counts them, from 0, with those that are held out.
func Describe(t *Task, sample int) string {
	inputs := t.Train.Data().Inputs()
	if h := t.Preparation.Holdout; h.Share != 0 && t.Test != nil {
		held, _ := dataset.HeldOut(inputs.Len()+t.Test.Data().Len(), h.Share, h.Seed)
		for i := 0; i <= sample; i++ {
			if held[i] {
				sample++
			}
		}
	}
	if t.Preparation.Table != nil {
		return fmt.Sprintf("sample %d (row %d of the data in %s)", sample, sample+1, inputs.Name)
	}
	return fmt.Sprintf("sample %d of %s", sample, cmp.Or(inputs.Name, "the data"))
}
