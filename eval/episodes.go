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
	arena, err := p.newRolloutArena(params)
	if err != nil {
		return r, err
	}
	n, e := p.data.Len(), graph.Of(p.model).Episode
	if r.States, err = newCourses(e, n); err != nil {
		return r, err
	}
	r.Lengths, r.MetricNames = make([]int, n), slices.Clone(p.metrics)
	r.Metrics = append(r.Metrics, make([][]float64, len(p.metrics))...)
	for first := 0; first < n && ctx.Err() == nil; first = len(r.Losses) {
		r.Losses = append(r.Losses, p.watchTile(ctx, arena, params, seed, first, func(lane, step int) {
			r.Lengths[first+lane] = step
			for k, course := range r.States {
				size := graph.Size(course.Shape[2:])
				arena.State(course.Values[((first+lane)*(e.Steps+1)+step)*size:][:size], k, lane)
			}
		})...)
		for k := range r.Metrics {
			r.Metrics[k] = append(r.Metrics[k], arena.Column(1+k)...)
		}
	}
	return r, ctx.Err()
}

// Observe runs the episodes as [Problem.Rollout] does, and shows what the policy observes in each step of each. Steps count from 0.
// The observation is valid only during the call.
func (p *Problem) Observe(ctx context.Context, params []float32, seed uint64, show func(step int, observation []float32)) error {
	arena, err := p.newRolloutArena(params)
	if err != nil {
		return err
	}
	if p.model.Policy() == nil {
		return errors.New("the simulator has no layers, so nothing observes it")
	}
	state := slices.IndexFunc(graph.Of(p.model).Episode.States, func(c graph.Carry) bool { return c.Name == "" })
	observation := make([]float32, p.model.Input().Size())
	for first := 0; first < p.data.Len() && ctx.Err() == nil; {
		first += len(p.watchTile(ctx, arena, params, seed, first, func(lane, step int) {
			if step > 0 {
				arena.State(observation, state, lane)
				show(step-1, observation)
			}
		}))
	}
	return ctx.Err()
}

// newRolloutArena returns one that keeps all of a simulator's states.
func (p *Problem) newRolloutArena(params []float32) (*cpu.Arena, error) {
	check.Length("params", len(params), p.model.Len())
	if !p.simulates {
		return nil, errors.New("the model has no simulator")
	}
	program, err := cpu.Compile(plan.Rollout(p.model), p.set)
	if err != nil {
		return nil, err
	}
	arena := program.NewArena()
	arena.NewVector()
	return arena, nil
}

// watchTile runs the tile of episodes that begins with the first, and returns their losses. It calls watch
// for each episode's lane at the start, which is step 0, and after each step up to that episode's end.
func (p *Problem) watchTile(ctx context.Context, arena *cpu.Arena, params []float32, seed uint64, first int, watch func(lane, step int)) []float64 {
	n := p.data.Len()
	options := cpu.EpisodeOptions{Seed: seed, Stop: func() bool { return ctx.Err() != nil }}
	step, ended := 0, make([]bool, min(arena.Tile(), n-first))
	return arena.Episodes(params, &p.all.inputs, first, n, options, func() {
		for lane := range ended {
			if !ended[lane] {
				watch(lane, step)
				ended[lane] = !arena.Alive(lane)
			}
		}
		step++
	})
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
