package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"path/filepath"

	"gonum.org/v1/gonum/stat"

	"github.com/nograd-go/nograd/eval"
	"github.com/nograd-go/nograd/internal/files/array"
	"github.com/nograd-go/nograd/internal/files/newfolder"
	"github.com/nograd-go/nograd/internal/option"
	"github.com/nograd-go/nograd/internal/spelling"
	"github.com/nograd-go/nograd/search/run"
)

type rolloutCommand struct {
	Model       string `arg:"" optional:"" help:"A model file with a simulator (default: that of --run)."`
	memberFlags `set:"params=One vector (default: the result of --run, if that is a search)."`
	Out         string `required:"" placeholder:"DIR" help:"The folder for the results, which must be new or empty."`
	dataFlags
}

func (c *rolloutCommand) options() option.Set { return option.Of(&c.source).For("rollout") }

func (*rolloutCommand) Help() string {
	return `Writes each state to DIR/state_NAME.npy (episodes x steps + 1 x its shape, and NaN after an episode's end), a plot of them to DIR/states.png, and each episode's return, length and metrics to DIR/returns.npy, DIR/lengths.npy and DIR/metric_NAME.npy.

Example:

	nograd rollout --run run --episodes 100 --out episodes`
}

func (c *rolloutCommand) Run(ctx context.Context, con *console) error {
	if err := checkFolder(c.Out); err != nil {
		return err
	}
	model, err := c.loadModelOrRun(c.Model, &c.memberFlags, run.LoadModel)
	if err != nil {
		return err
	}
	if !model.IsSimulator() {
		return fmt.Errorf("%s: has no simulator; nograd predict gives a model's outputs", model.Name)
	}
	model, vector, err := c.readChosen(model, con.in, c.readRow)
	if err != nil {
		return err
	}
	task, err := c.task(con, model)
	if err != nil {
		return err
	}
	ctx, stop := interruptible(ctx)
	defer stop()
	r, err := task.Train.Rollout(ctx, vector.Row(0), c.source.Seed)
	if errors.Is(err, context.Canceled) {
		return fmt.Errorf("%w; %s was not written", errInterrupted, c.Out)
	} else if err != nil {
		return err
	}
	repeatDoubt(con, c.earlier)
	return c.write(con, r, model.Rewards())
}

// task takes the run's own episodes, unless a flag names others.
func (c *rolloutCommand) task(con *console, model run.Model) (*run.Task, error) {
	if c.source.Data != "" || c.source.Episodes != 0 || c.earlier == nil || c.earlier.Files().Data == "" {
		return c.loadTask(con, model)
	}
	own, err := c.earlier.Task(run.Files{})
	if err != nil {
		return nil, err
	}
	return run.NewTask(model, own.Train.Data().Head(cmp.Or(c.source.Limit, own.Samples())), nil)
}

func (c *rolloutCommand) write(con *console, r eval.Rollout, rewards bool) error {
	n := len(r.Losses)
	returns, lengths := make([]float64, n), make([]float64, n)
	for i := range n {
		returns[i], lengths[i] = 0-r.Losses[i], float64(r.Lengths[i])
	}
	files := map[string]func(io.Writer) error{
		"returns.npy": func(w io.Writer) error { return array.Write(w, []int{n}, returns) },
		"lengths.npy": func(w io.Writer) error { return array.Write(w, []int{n}, lengths) },
	}
	for i, name := range r.MetricNames {
		files["metric_"+name+".npy"] = func(w io.Writer) error { return array.Write(w, []int{n}, r.Metrics[i]) }
	}
	if figure := statePlot(r); figure.Panels != nil {
		files["states.png"] = figure.WritePNG
	}
	for _, state := range r.States {
		files["state_"+state.Name+".npy"] = func(w io.Writer) error { return array.Write(w, state.Shape, state.Values) }
	}
	if err := newfolder.Write(c.Out, files); err != nil {
		return err
	}
	name, values := "loss", r.Losses
	if rewards {
		name, values = "return", returns
	}
	mean, deviation := stat.MeanStdDev(values, nil)
	text := fmt.Sprintf("%.6g", mean)
	if n > 1 {
		text += fmt.Sprintf(" ± %.2g, on %s episodes", stat.StdErr(deviation, float64(n)), spelling.Count(n))
	}
	var report table
	report.add(name, text)
	report.add("mean length", fmt.Sprintf("%.6g steps", stat.Mean(lengths, nil)))
	for i, name := range r.MetricNames {
		report.add("metric "+name, fmt.Sprintf("%.6g", stat.Mean(r.Metrics[i], nil)))
	}
	report.add("states", "in "+filepath.Clean(c.Out))
	if math.IsNaN(mean) || math.IsInf(mean, 0) {
		con.note("warning: an episode's %s is not finite; its states show where that began", name)
	}
	return report.write(con.out)
}
