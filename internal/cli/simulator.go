package cli

import (
	"slices"
	"strings"

	"github.com/nograd-go/nograd/internal/engine/formula"
	"github.com/nograd-go/nograd/search/run"
)

// doubtSimulator warns of what is legal in a simulator, but seldom meant.
func doubtSimulator(con *console, t *run.Task) {
	s, ok := t.Model.Simulator()
	if !ok {
		return
	}
	start, _ := formula.Read(s.Start) // The model has been read, so its code is sound.
	step, _ := formula.Read(s.Step)
	if i := slices.IndexFunc(start.Assigns, func(name string) bool { return name == "loss" || name == "reward" }); i >= 0 {
		con.note("warning: start assigns %s, so it is a state, whose value after every step is added up; if step should add only its own part, assign it there alone, with =", start.Assigns[i])
	}
	if t.Model.Policy() != nil && !step.Reads["out"] {
		con.note("warning: step never reads out, so the layers have no effect")
	}
	switch rows := t.Train.Data().Inputs(); {
	case rows.Width() > 0 && !t.Model.ReadsData():
		con.note("warning: the simulator never reads data, so --data only sets the number of episodes")
	case t.Preparation.Series && rows.Shape[1] > s.Steps+1 && strings.Contains(s.Observe+s.Step, "data[t"):
		con.note("warning: the series has %d steps, but the simulator takes only the first %d", rows.Shape[1], s.Steps)
	}
}
