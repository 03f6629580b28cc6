package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/nograd-go/nograd/bench"
	"github.com/nograd-go/nograd/eval"
	"github.com/nograd-go/nograd/eval/dataset"
	"github.com/nograd-go/nograd/flat"
	"github.com/nograd-go/nograd/gpu"
	"github.com/nograd-go/nograd/internal/engine/kernel"
	"github.com/nograd-go/nograd/internal/option"
	"github.com/nograd-go/nograd/internal/spelling"
	"github.com/nograd-go/nograd/search/run"
)

const (
	benchSamples     = 2048 // for a model that is not a standard one
	membersPerWorker = 16   // enough for the pool to share out whole members
	membersOnACard   = 256
)

type benchCommand struct {
	Model    string        `arg:"" optional:"" help:"A model file, or a standard model's name (default: all the standard ones)."`
	Duration time.Duration `default:"500ms" placeholder:"D" help:"About how long to take for each measurement (default ${default})."`
	JSON     bool          `help:"Print JSON, not a table: an object for one model, or else an array."`

	size struct {
		Samples    int `help:"Samples in an evaluation (default: a standard model's own number, else 2,048)."`
		Population int `within:"1 16777216" help:"Members in the pool's population (default: 16 for each worker, or 256 on a card)."`
	}
	compute run.Compute
	source  run.Source // of a simulator
}

func (c *benchCommand) options() option.Set {
	return append(option.Of(&c.size, &c.compute), option.Of(&c.source).Only("Seed", "Episodes", "Data", "Series", "Drop")...)
}

func (*benchCommand) Help() string {
	return `Times the loss on random data: one vector on one worker, and then a population on all workers.

Example:

	nograd bench cnn.yaml --samples 512`
}

type benchReport struct {
	Model          string     `json:"model"`
	Parameters     int        `json:"parameters"`
	Samples        int        `json:"samples"`
	Kernels        string     `json:"kernels"`
	Microseconds   float64    `json:"us_per_eval"`
	GFLOPS         float64    `json:"gflops"`
	Allocs         uint64     `json:"allocs_per_eval"`
	Steps          int        `json:"steps,omitempty"`
	Bytes          uint64     `json:"bytes_per_eval"`
	WorkspaceBytes int64      `json:"workspace_bytes"`
	Pool           poolReport `json:"pool"`
}

type poolReport struct {
	Workers        int     `json:"workers"`
	Population     int     `json:"population"`
	EvalsPerSecond float64 `json:"evals_per_second"`
	StepsPerSecond float64 `json:"steps_per_second,omitempty"`
	GFLOPS         float64 `json:"gflops"`
	Allocs         uint64  `json:"allocs_per_call"`
	Bytes          uint64  `json:"bytes_per_call"`
}

func (c *benchCommand) Run(ctx context.Context, con *console) error {
	if c.Duration < 0 {
		return fmt.Errorf("--duration is %v; expected a length of time, such as 2s", c.Duration)
	}
	workloads, err := c.workloads()
	if err != nil {
		return err
	}
	reports := make([]benchReport, len(workloads))
	for i, w := range workloads {
		if reports[i], err = c.measure(ctx, con, run.Model{Model: w.Model, Name: w.Name}, cmp.Or(c.size.Samples, w.Samples)); err != nil {
			return err
		}
	}
	switch {
	case !c.JSON:
		return benchTable(reports).write(con.out)
	case c.Model != "":
		return writeJSON(con.out, reports[0])
	default:
		return writeJSON(con.out, reports)
	}
}

// workloads prefers a file to a standard model of the same name.
func (c *benchCommand) workloads() ([]bench.Workload, error) {
	standard := bench.Workloads()
	if c.Model == "" {
		return standard, nil
	}
	i := slices.IndexFunc(standard, func(w bench.Workload) bool { return w.Name == c.Model })
	if info, err := os.Stat(c.Model); i >= 0 && (errors.Is(err, fs.ErrNotExist) || err == nil && info.IsDir()) {
		return standard[i : i+1], nil
	}
	model, err := flat.Load(c.Model)
	if errors.Is(err, fs.ErrNotExist) {
		var names []string
		for _, w := range standard {
			names = append(names, w.Name)
		}
		err = fmt.Errorf("%s: no such file; expected a model file, or one of %s", c.Model, strings.Join(names, ", "))
	}
	return []bench.Workload{{Name: c.Model, Model: model, Samples: benchSamples}}, err
}

func (c *benchCommand) problem(model run.Model, samples int) (*eval.Problem, error) {
	if source := c.source; model.IsSimulator() || source.Data != "" || source.Episodes != 0 {
		source.Episodes = cmp.Or(source.Episodes, c.size.Samples)
		task, err := simulatorTask(source, model)
		if err != nil {
			return nil, err
		}
		return task.Train, nil
	}
	_, err := eval.SizePool(model.Model, 1, 0) // which refuses a model before its data is made
	var data *dataset.Set
	if err == nil {
		data, err = bench.RandomData(model.Model, samples, c.source.Seed)
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", model.Name, err)
	}
	return model.Problem(data)
}

func (c *benchCommand) measure(ctx context.Context, con *console, model run.Model, samples int) (benchReport, error) {
	problem, err := c.problem(model, samples)
	if err != nil {
		return benchReport{}, err
	}
	size, err := eval.SizePool(problem.Model(), 1, 0)
	if err != nil {
		return benchReport{}, err
	}
	evaluator, err := newBackEnd(con, c.compute, problem)
	if err != nil {
		return benchReport{}, err
	}
	defer release(evaluator)

	params := model.Init(c.source.Seed)
	population := &eval.Gaussian{
		Mean: params, Sigma: slices.Repeat([]float32{0.01}, len(params)), Seed: c.source.Seed, Mirrored: true,
		Size: cmp.Or(c.size.Population, membersPerWorker*workersOf(evaluator)),
	}
	var one bench.Measurement
	kernels, workers := kernel.Must().Name, workersOf(evaluator)
	if card, ok := evaluator.(*gpu.Evaluator); ok {
		kernels, workers, size.WorkspaceBytes = "cuda ("+card.Name()+")", 1, card.Bytes()
		population.Size = cmp.Or(c.size.Population, membersOnACard)
		if one, err = bench.MeasurePopulation(ctx, problem, card, eval.NewRows(1, len(params), params), c.Duration); err != nil {
			return benchReport{}, err
		}
	} else {
		one = bench.Measure(problem, params, c.Duration)
	}
	all, err := bench.MeasurePopulation(ctx, problem, evaluator, population, c.Duration)
	if err != nil {
		return benchReport{}, err
	}
	simulator, _ := model.Simulator()
	return benchReport{
		Model: model.Name, Parameters: model.Len(), Samples: problem.Data().Len(), Steps: simulator.Steps, Kernels: kernels, WorkspaceBytes: size.WorkspaceBytes,
		Microseconds: float64(one.Time) / float64(time.Microsecond), GFLOPS: one.GFLOPS, Allocs: one.Allocs, Bytes: one.Bytes,
		Pool: poolReport{
			Workers: workers, Population: population.Size, EvalsPerSecond: float64(population.Size) / all.Time.Seconds(),
			StepsPerSecond: float64(simulator.Steps) * float64(problem.Data().Len()) * float64(population.Size) / all.Time.Seconds(),
			GFLOPS:         all.GFLOPS, Allocs: all.Allocs, Bytes: all.Bytes,
		},
	}, nil
}

// workersOf returns the workers that an evaluator has, where a card counts as one.
func workersOf(evaluator eval.Evaluator) int {
	if pool, ok := evaluator.(*eval.Pool); ok {
		return pool.Workers()
	}
	return 1
}

func benchTable(reports []benchReport) table {
	var t table
	t.add(fmt.Sprintf("One vector on one worker, %s kernels", reports[0].Kernels))
	t.add("model", "samples", "µs/eval", "GFLOP/s", "allocs/call", "bytes/call", "workspace bytes")
	for _, r := range reports {
		t.add(r.Model, spelling.Count(r.Samples), fmt.Sprintf("%.1f", r.Microseconds), fmt.Sprintf("%.1f", r.GFLOPS),
			spelling.Count(r.Allocs), spelling.Count(r.Bytes), spelling.Count(r.WorkspaceBytes))
	}
	t.add()
	t.add(fmt.Sprintf("A population of %s on a pool of %d", spelling.Count(reports[0].Pool.Population), reports[0].Pool.Workers))
	t.add("model", "samples", "evals/s", "GFLOP/s", "allocs/call", "bytes/call")
	for _, r := range reports {
		t.add(r.Model, spelling.Count(r.Samples), fmt.Sprintf("%.1f", r.Pool.EvalsPerSecond), fmt.Sprintf("%.1f", r.Pool.GFLOPS),
			spelling.Count(r.Pool.Allocs), spelling.Count(r.Pool.Bytes))
	}
	if r := reports[len(reports)-1]; r.Steps > 0 {
		t.add()
		t.add(fmt.Sprintf("%s takes %.3g million steps a second, if no episode ends early.", r.Model, r.Pool.StepsPerSecond/1e6))
	}
	return t
}
