package cpu

import (
	"cmp"
	"slices"

	"github.com/nograd-go/nograd/internal/engine/graph"
	"github.com/nograd-go/nograd/internal/engine/plan"
	"github.com/nograd-go/nograd/internal/seed"
)

// SummedSteps is how many steps' losses are added in float32, before their sum joins the episode's in float64.
// That is also how often a tile looks whether all its episodes have ended.
const SummedSteps = 8

// EpisodeOptions are what episodes need beside a vector and their data.
type EpisodeOptions struct {
	Seed uint64
	Stop func() bool // asked now and then, to cut them short
}

// episodes is the state of a tile of them.
type episodes struct {
	seed   uint64
	period int  // the number of episodes, if they repeat along the tile; else zero
	alike  bool // all vectors of the tile hold the same episodes
	totals []float64
	noise  []float32
}

func (g *Program) newEpisodes() episodes {
	if g.plan.Episode == nil {
		return episodes{}
	}
	return episodes{totals: make([]float64, g.Tile()), noise: make([]float32, g.Tile())}
}

func (g *Program) episodeBytes() int {
	if g.plan.Episode == nil {
		return 0
	}
	return 12 * g.Tile()
}

// Episodes runs a tile of them, which starts at first, a multiple of the lanes, and ends at end or before. It returns
// their losses, which last until the next tile. Watch, unless nil, is called at the start and after each step.
func (a *Arena) Episodes(params []float32, inputs *Table, first, end int, options EpisodeOptions, watch func()) []float64 {
	a.begin(params, inputs, first, end)
	return a.run(options, watch)
}

func (a *Arena) run(options EpisodeOptions, watch func()) []float64 {
	const stepsPerAsk = 8 * SummedSteps
	e, totals := a.plan.Episode, a.totals[:a.samples]
	clear(totals)
	a.seed = options.Seed
	if a.steps(0, a.plan.Forward); watch != nil {
		watch()
	}
	values := a.spaces[valueSpaces:]
	for step := 1; step <= e.Steps; step++ {
		a.advance(&e.Scan, a.episodeStep, step-1)
		if watch != nil {
			watch()
		}
		if step%SummedSteps != 0 && step < e.Steps {
			continue
		}
		addWidened(totals, values[e.Loss])
		clear(values[e.Loss][:a.vectors*a.set.Lanes])
		if e.Alive != plan.None && !slices.Contains(values[e.Alive][:len(totals)], 1) || (step%stepsPerAsk == 0 || a.work > callWork) && options.Stop() {
			break
		}
	}
	a.inputs = nil
	return totals
}

// addWidened takes four numbers at a time, since a short simulator would else spend a twentieth of its time here.
func addWidened(sums []float64, x []float32) {
	for ; len(sums) >= 4 && len(x) >= 4; sums, x = sums[4:], x[4:] {
		sums[0] += float64(x[0])
		sums[1] += float64(x[1])
		sums[2] += float64(x[2])
		sums[3] += float64(x[3])
	}
	for i := range sums {
		sums[i] += float64(x[i])
	}
}

// Alive reports whether no step so far has ended an episode of the tile.
func (a *Arena) Alive(episode int) bool {
	return a.plan.Episode.Alive == plan.None || a.spaces[valueSpaces+a.plan.Episode.Alive][episode] != 0
}

// State copies the i'th state of an episode of the tile, in a [plan.Rollout] program.
func (a *Arena) State(dst []float32, i, episode int) {
	l := &a.values[a.plan.Episode.States[i]]
	src := a.value(l)[episode/l.lanes*l.size+episode%l.lanes:]
	for k := range dst {
		dst[k] = src[l.element(k)]
	}
}

// draw compiles a step of random numbers. Each element has a seed of its own, under which
// the stream is 0 at the start and else the step's number from 1, and the index is the episode's.
func (g *Program) draw(s *plan.Step, out *layout) {
	places, timed := out.elements(), min(1, int(s.Varies&graph.Time))
	g.add(func(a *Arena) {
		noise := a.noise[:a.vectors*out.lanes]
		fresh := noise[:min(len(noise), cmp.Or(a.period, len(noise)))]
		site, stream := s.Start[0].At(&a.counters), uint32(timed*(a.counters[0]+1))
		for i, at := range places {
			key := seed.Derive(a.seed, uint64(site+i))
			if s.Normal {
				g.set.Normal(fresh, key, stream, a.first*out.lanes)
			} else {
				seed.Uniform(fresh, key, stream, a.first*out.lanes)
			}
			for n := len(fresh); n < len(noise); n *= 2 {
				copy(noise[n:], noise[:n])
			}
			for v := range a.vectors {
				copy(a.value(out)[v*out.size+int(at):][:out.lanes], noise[v*out.lanes:])
			}
		}
	})
}
