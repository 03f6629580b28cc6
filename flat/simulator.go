package flat

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/nograd-go/nograd/internal/engine/formula"
	"github.com/nograd-go/nograd/internal/engine/graph"
)

// A Simulator makes a model's loss that of an episode, in which its layers are a
// policy. Its parts are formulas; docs/simulators.md says what each reads and assigns.
type Simulator struct {
	Steps  int
	Params []Param // its own tensors, which come last in the vector

	Start   string // assigns the state
	Observe string // gives the layers' input; empty if there are none
	Step    string // assigns the next state, one of reward and loss, and perhaps done
}

// simulatorName is the layer that a simulator's tensors are named after.
const simulatorName = "simulator"

var errSimulatorAndLoss = errors.New("the model has both a simulator and a loss; expected one, since a simulator's step assigns its loss")

// simulation is a simulator in its place in a model.
type simulation struct {
	Simulator
	own      Node                       // holds the tensors
	outlines map[string]formula.Outline // by part
	policy   *Model                     // nil without layers
	data     Shape                      // of an episode's row; nil until it is known
	gaps     bool                       // the data has some
	locate   func(error) error          // gives an error its place in the file
}

// NewSimulator returns a model with no layers, whose parameters are the simulator's own.
func NewSimulator(s Simulator) (*Model, error) {
	return (&Model{tensors: map[string]Tensor{}}).WithSimulator(s)
}

// WithSimulator returns the model as the policy in a simulator. It must have no loss, and no simulator yet.
// Code that reads data is checked in full only by [Model.WithData].
func (m *Model) WithSimulator(s Simulator) (*Model, error) {
	return m.withSimulator(s, func(err error) error { return err })
}

func (m *Model) withSimulator(s Simulator, locate func(error) error) (_ *Model, err error) {
	sim := &simulation{Simulator: s, outlines: map[string]formula.Outline{}, locate: locate}
	if len(m.nodes) > 0 {
		sim.policy = new(*m)
		sim.policy.metrics = ""
	}
	changed := *m
	changed.simulation, changed.tensors = sim, maps.Clone(m.tensors)
	if err := sim.check(m); err != nil {
		return nil, locate(err)
	}
	if err := sim.reserve(&changed); err != nil {
		return nil, locate(err)
	}
	g := graph.Graph{Params: changed.length}
	if sim.policy != nil {
		g.Output = graph.Of(m).Output
	}
	changed.holder = graph.Hold(g)
	model := &changed
	if !model.ReadsData() {
		if model, err = model.bind(nil, false); err != nil {
			return nil, err
		}
	}
	if slip := sim.unreadName(); slip != nil {
		return nil, &SlipError{model, locate(slip)}
	}
	return model, nil
}

func (s *simulation) check(m *Model) error {
	switch {
	case m.simulation != nil || m.loss.Kind != 0:
		return errSimulatorAndLoss
	case s.Steps < 1 || s.Steps > maxSteps:
		return settingErrorf("steps", "steps is %d; expected 1 to %d", s.Steps, maxSteps)
	case s.policy != nil && s.Observe == "":
		return errors.New("observe is missing; expected a formula for the layers' input, such as \"[x, v]\"")
	case s.policy == nil && s.Observe != "":
		return settingErrorf("observe", "observe gives the layers' input, but there are no layers")
	case s.Step == "":
		return errors.New("step is missing; expected lines that assign the next state, and reward or loss")
	}
	for _, part := range s.parts() {
		if *part.code != "" {
			outline, err := formula.Read(*part.code)
			if s.outlines[part.key] = outline; err != nil {
				return partError(part.key, err)
			}
		}
	}
	switch reward, loss := s.assigns("reward"), s.assigns("loss"); {
	case reward && loss:
		return settingErrorf("step", "the simulator assigns both reward and loss; expected one, and another name for the other")
	case s.outlines["step"].Line["reward"]+s.outlines["step"].Line["loss"] == 0:
		if slip := s.unreadName(); slip != nil {
			return slip
		}
		return settingErrorf("step", "step assigns no reward; expected a line such as reward = ..., or loss = ... for what is to be small")
	}
	return nil
}

func (s *simulation) assigns(name string) bool {
	return s.outlines["start"].Line[name]+s.outlines["step"].Line[name] > 0
}

type part struct {
	key  string
	code *string
}

func (s *Simulator) parts() []part {
	return []part{{"start", &s.Start}, {"observe", &s.Observe}, {"step", &s.Step}}
}

func partError(key string, err error) error {
	return settingError{key, fmt.Errorf("the simulator's %s: %w", key, err)}
}

// reserve puts the simulator's tensors at the end of the vector.
func (s *simulation) reserve(m *Model) (err error) {
	if s.own, err = m.reserveOwn(simulatorName, s.Params, givenNames); err == nil {
		s.Params = s.own.Layer.(Formula).Params
	}
	return err
}

// Simulator returns the model's simulator, if it has one.
func (m *Model) Simulator() (s Simulator, ok bool) {
	if m.simulation == nil {
		return s, false
	}
	s = m.simulation.Simulator
	s.Params = m.simulation.own.clone().Layer.(Formula).Params
	return s, true
}

// Policy returns the layers of a model with a simulator, whose parameters come first in its vector. It is nil if there are none.
// A model with no simulator is its own policy.
func (m *Model) Policy() *Model {
	if m.simulation == nil {
		return m
	}
	return m.simulation.policy
}

// ReadsData reports whether the model has a simulator whose code reads data.
func (m *Model) ReadsData() bool {
	return m.simulation != nil && slices.ContainsFunc(m.simulation.parts(), func(p part) bool { return m.simulation.outlines[p.key].Reads["data"] })
}

// Rewards reports whether the model has a simulator that assigns a reward, so that its loss is minus the return.
func (m *Model) Rewards() bool { return m.simulation != nil && m.simulation.assigns("reward") }

// WithData returns the model for episodes whose rows of data have that shape, which may be empty for single
// numbers. A model that reads no data is returned as it is. eval.NewProblem calls this.
func (m *Model) WithData(row Shape) (*Model, error) {
	if !m.ReadsData() || m.simulation.data != nil && slices.Equal(m.simulation.data, row) {
		return m, nil
	}
	if len(row) > 0 {
		if err := row.check("a row of data"); err != nil {
			return nil, err
		}
	}
	return m.bind(append(Shape{}, row...), m.simulation.gaps)
}

// WithGaps returns the model for data in which NaN stands for a value that was not observed. It follows
// [Model.WithData]. eval.NewProblem calls this.
func (m *Model) WithGaps() (*Model, error) {
	if !m.ReadsData() || m.simulation.data == nil || m.simulation.gaps {
		return m, nil
	}
	return m.bind(m.simulation.data, true)
}

func (m *Model) bind(data Shape, gaps bool) (*Model, error) {
	changed, g := *m, graph.Of(m)
	changed.simulation = new(*m.simulation)
	changed.simulation.data, changed.simulation.gaps = data, gaps
	if err := changed.addEpisode(&g); errors.As(err, new(metricsFault)) {
		return nil, err
	} else if err != nil {
		return nil, m.simulation.locate(err)
	}
	changed.holder = graph.Hold(g)
	return &changed, nil
}
