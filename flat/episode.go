package flat

import (
	"fmt"
	"maps"
	"slices"

	"github.com/nograd-go/nograd/internal/engine/formula"
	"github.com/nograd-go/nograd/internal/engine/graph"
	"github.com/nograd-go/nograd/internal/engine/scalar"
)

// givenNames are those that a simulator gives its code, beside its parameters.
var givenNames = []string{"data", "t", "out"}

// outcomes are the names by which a step says how it went.
var outcomes = []string{"done", "reward", "loss"}

// An episodeBuilder makes a simulator's graph.
type episodeBuilder struct {
	*simulation
	graph.Builder
	graph.Episode
	names     values
	draws     formula.Draws
	functions formula.Functions // that start defines

	memories []graph.Carry // of the layers
	observed []graph.Carry // their latest input, if there are any
}

// addEpisode gives the graph of a model with a simulator its episode and its metrics.
func (m *Model) addEpisode(g *graph.Graph) (err error) {
	s := m.simulation
	b := &episodeBuilder{simulation: s, Episode: graph.Episode{Steps: s.Steps}, names: values{}}
	for i, t := range s.own.Tensors {
		b.names[s.Params[i].Name] = b.Parameter(t.Shape, t.Offset)
	}
	if s.data != nil {
		b.names["data"] = b.Input(s.data)
	}
	if err := b.start(); err != nil {
		return err
	}
	now := b.State(nil, b.Number(0))
	clock := graph.Carry{Now: now, Next: b.Next(now, b.Add(now, b.Number(1)))}
	b.names["t"] = now
	if err := b.act(); err != nil {
		return err
	}
	if err := b.step(); err != nil {
		return err
	}
	b.States = slices.Concat(b.States, b.observed, b.memories, []graph.Carry{clock})
	b.Noisy = b.draws.Sites > 0
	g.Metrics, err = b.metrics(m)
	g.Episode = new(b.Episode)
	return err
}

// run builds a part.
func (b *episodeBuilder) run(key, code string) (formula.Result, error) {
	options := formula.Options{Scope: b.names, Functions: b.functions, Draws: &b.draws, NoResult: key != "observe"}
	if key != "start" {
		options.Steps = b.Steps
	}
	result, err := formula.Build(&b.Builder, code, options)
	if err != nil {
		return result, partError(key, err)
	}
	for _, name := range b.outlines[key].Assigns {
		lasts := key == "start" || key == "step" && (b.outlines["start"].Line[name] > 0 || slices.Contains(outcomes, name))
		if lasts && result.Assigned[name] == nil {
			return result, b.blame(key, name, "%s is no array when the part ends; it must not be a tuple or a function, or be assigned only in a loop that takes no step", name)
		}
	}
	return result, nil
}

// blame returns an error for the last line of a part that assigns a name.
func (b *episodeBuilder) blame(key, name, format string, args ...any) error {
	return partError(key, &formula.Error{Line: b.outlines[key].Line[name], Cause: fmt.Sprintf(format, args...)})
}

// start carries only what step assigns too, so that the rest is computed as seldom as it can be.
func (b *episodeBuilder) start() error {
	if b.Start == "" {
		return nil
	}
	result, err := b.run("start", b.Start)
	if err != nil {
		return err
	}
	b.functions = result.Functions
	for _, name := range b.outlines["start"].Assigns {
		if b.names[name] != nil || slices.Contains(givenNames, name) {
			return b.blame("start", name, "%s cannot be part of the state, since the code reads that name as something else; choose another", name)
		}
		first := result.Assigned[name]
		state := graph.Carry{Name: name, Now: b.Own(first)}
		if b.names[name] = first; b.outlines["step"].Line[name] > 0 {
			state.Now = b.State(nil, first)
			b.names[name] = state.Now
		}
		b.States = append(b.States, state)
	}
	return nil
}

// act puts the layers after the observation.
func (b *episodeBuilder) act() error {
	if b.policy == nil {
		return nil
	}
	result, err := b.run("observe", b.Observe)
	if err != nil {
		return err
	}
	seen, want := result.Node, b.policy.input
	if !slices.Equal(seen.Shape, want) && (seen.Size() != want.Size() || len(seen.Shape) > 1 && len(want) > 1) {
		return settingErrorf("observe", "observe has the shape %v; expected the model's input, %v", Shape(seen.Shape), want)
	}
	seen = b.Own(b.Reshape(seen, want))
	observed := b.State(nil, b.Broadcast(b.Number(0), seen.Shape))
	b.observed = []graph.Carry{{Now: observed, Next: b.Next(observed, seen)}}
	policy, state := graph.Of(b.policy), []*graph.Node(nil)
	for _, m := range policy.Memories {
		state = append(state, b.State(nil, b.Broadcast(b.Number(0), m.Now.Shape)))
	}
	out, next := b.Unroll(policy, seen, state)
	for i, now := range state {
		b.memories = append(b.memories, graph.Carry{Now: now, Next: b.Next(now, next[i])})
	}
	b.names["out"] = out
	return nil
}

func (b *episodeBuilder) step() error {
	result, err := b.run("step", b.Step)
	if err != nil {
		return err
	}
	for i := range b.States {
		if state := &b.States[i]; state.Now.Op == graph.State {
			next := result.Assigned[state.Name]
			if !slices.Equal(next.Shape, state.Now.Shape) {
				return b.blame("step", state.Name, "the state %s has the shape %v after a step, but %v at the start; expected one shape throughout%s",
					state.Name, Shape(next.Shape), Shape(state.Now.Shape), map[bool]string{true: ", so take a single number with [0], as in out[0]"}[len(state.Now.Shape) == 0])
			}
			state.Next = b.Next(state.Now, next)
		}
	}
	maps.Copy(b.names, result.Assigned)
	zero, loss := b.Number(0), b.names["loss"]
	if !b.assigns("loss") {
		loss = b.Map(scalar.Neg, b.names["reward"])
	}
	if b.gaps {
		loss = b.skipGaps(loss)
	}
	if loss = b.sum(loss); b.assigns("done") {
		b.Alive.Now = b.State(nil, b.Number(1))
		b.Alive.Next = b.Next(b.Alive.Now, b.Map(scalar.Where, b.sum(b.names["done"]), zero, b.Alive.Now))
		loss = b.Map(scalar.Where, b.Alive.Now, loss, zero)
	}
	b.Loss.Now = b.State(nil, zero)
	b.Loss.Next = b.Next(b.Loss.Now, b.Add(b.Loss.Now, loss))
	return nil
}

func (b *episodeBuilder) sum(x *graph.Node) *graph.Node {
	if len(x.Shape) == 0 {
		return x
	}
	return formula.Sum(&b.Builder, x, len(x.Shape))
}
