package eval

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/nograd-go/nograd/eval/dataset"
	"github.com/nograd-go/nograd/flat"
	"github.com/nograd-go/nograd/internal/check"
	"github.com/nograd-go/nograd/internal/engine/cpu"
	"github.com/nograd-go/nograd/internal/engine/graph"
	"github.com/nograd-go/nograd/internal/engine/plan"
	"github.com/nograd-go/nograd/internal/memory"
	"github.com/nograd-go/nograd/internal/option"
)

// matchEpisodes returns the model for the data's rows, and the data as floats.
func matchEpisodes(model *flat.Model, data *dataset.Set) (_ *flat.Model, _ *dataset.Set, err error) {
	rows := data.Inputs()
	switch {
	case data.HasLabels():
		return nil, nil, fmt.Errorf("%s: a simulator takes no labels; put what its loss compares with in the data, and read it as data[t]", data.Labels().Name)
	case model.ReadsData() && rows.Width() == 0:
		return nil, nil, option.Errorf("the simulator reads data, but has none; expected {Data} with a row for each episode")
	case rows.Bytes != nil:
		if data, err = dataset.FromArrays(dataset.Array{Name: rows.Name, Shape: rows.Shape, Floats: rows.Float32s()}, dataset.Array{}); err != nil {
			return nil, nil, err
		}
	}
	if model, err = model.WithData(rows.Shape[1:]); err == nil && data.HasGaps() {
		model, err = model.WithGaps()
	}
	return model, data, err
}

// A Rollout is the course of a problem's episodes.
type Rollout struct {
	States  []Course  // in the order in which the simulator's start assigns them
	Losses  []float64 // by episode; a return is minus its loss
	Lengths []int     // the steps that counted

	MetricNames []string
	Metrics     [][]float64 // by name, then episode
}

// A Course is one state through time.
type Course struct {
	Name string

	// Values has the Shape [episodes, steps + 1, state...]: the start, and the state after each step. It is NaN after an episode's end.
	Shape  []int
	Values []float32
}

// Rollout runs a simulator's episodes as an evaluation with that seed does, on one goroutine, and keeps every state.
func (p *Problem) Rollout(ctx context.Context, params []float32, seed uint64) (r Rollout, err error) {
	check.Length("params", len(params), p.model.Len())
	if !p.simulates {
		return r, errors.New("the model has no simulator")
	}
	program, err := cpu.Compile(plan.Rollout(p.model), p.set)
	if err != nil {
		return r, err
	}
	n, e := p.data.Len(), graph.Of(p.model).Episode
	if r.States, err = newCourses(e, n); err != nil {
		return r, err
	}
	r.Lengths, r.MetricNames = make([]int, n), slices.Clone(p.metrics)
	r.Metrics = append(r.Metrics, make([][]float64, len(p.metrics))...)
	arena := program.NewArena()
	arena.NewVector()
	for first := 0; first < n && ctx.Err() == nil; first = len(r.Losses) {
		step, ended := 0, make([]bool, min(program.Tile(), n-first))
		r.Losses = append(r.Losses, arena.Episodes(params, &p.all.inputs, first, n, cpu.EpisodeOptions{Seed: seed, Stop: func() bool { return ctx.Err() != nil }}, func() {
			for i := range ended {
				for k := 0; !ended[i] && k < len(r.States); k++ {
					size := graph.Size(r.States[k].Shape[2:])
					arena.State(r.States[k].Values[((first+i)*(e.Steps+1)+step)*size:][:size], k, i)
				}
				if !ended[i] {
					r.Lengths[first+i], ended[i] = step, !arena.Alive(i)
				}
			}
			step++
		})...)
		for k := range r.Metrics {
			r.Metrics[k] = append(r.Metrics[k], arena.Column(1+k)...)
		}
	}
	return r, ctx.Err()
}

// newCourses returns one full of NaN for each state that has a name. Those come first.
func newCourses(e *graph.Episode, episodes int) (courses []Course, err error) {
	values := 0.0
	for _, state := range e.States {
		if state.Name != "" {
			courses = append(courses, Course{Name: state.Name, Shape: append([]int{episodes, e.Steps + 1}, state.Now.Shape...)})
			values += float64(episodes) * float64(e.Steps+1) * float64(state.Now.Size())
		}
	}
	if err := memory.Check(fmt.Sprintf("the states of %d episodes", episodes), 4*values); err != nil {
		return nil, err
	}
	for i := range courses {
		courses[i].Values = slices.Repeat([]float32{float32(math.NaN())}, graph.Size(courses[i].Shape))
	}
	return courses, nil
}
