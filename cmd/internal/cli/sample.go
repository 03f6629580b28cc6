package cli

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"math"
	"path/filepath"
	"strings"

	"github.com/nograd-go/nograd/cmd/internal/chart"
	"github.com/nograd-go/nograd/internal/spelling"
	"github.com/nograd-go/nograd/search/mcmc"
	"github.com/nograd-go/nograd/search/run"
)

// maxImpliedChains keeps a file of draws, given as --params by mistake, from starting a chain for each.
const maxImpliedChains = 1024

type sampleCommand struct {
	modelArgument
	runFlags
	paramsFlags `set:"params=The starting vector, or one for each chain (default: initial values for this seed)."`
	dataFlags

	Posterior  bool     `group:"Target" help:"Sample the Bayesian posterior. It sets beta, and chooses a prior, a sampler and the steps."`
	Noise      positive `group:"Target" placeholder:"S" help:"For --posterior: the deviation of a regression's noise (default: unknown, and inferred)."`
	Beta       positive `group:"Target" placeholder:"B" help:"The inverse temperature, which multiplies the loss (default 1)."`
	PriorStd   positive `group:"Target" placeholder:"S" help:"The deviation of a Gaussian prior on each parameter (default: none, or one that suits a posterior)."`
	AnnealFrom positive `group:"Target" placeholder:"B" help:"Start at this beta, and reach --beta after three quarters of the warm-up."`

	Chains count    `group:"Chains" placeholder:"C" help:"Chains to run (default: 4, or one for each of several starting vectors)."`
	Steps  count    `group:"Chains" placeholder:"N" help:"Steps of each chain after warm-up (default: 10000, or what suits a posterior)."`
	Warmup *natural `group:"Chains" placeholder:"W" help:"Steps before those, in which proposals adapt (default: 2000, or what suits a posterior)."`
	Thin   count    `group:"Chains" placeholder:"K" help:"Keep every Kth step as a draw (default: 1, or what suits a posterior)."`

	Algo         string   `group:"Sampler" placeholder:"NAME" help:"The sampler: ${samplers}. The first is the default, but for a posterior."`
	Step         positive `group:"Sampler" placeholder:"S" help:"The size of proposals (default: adapted in warm-up)."`
	Coords       count    `group:"Sampler" placeholder:"K" help:"Coordinates that a move changes (default: all)."`
	Temperatures count    `group:"Sampler" placeholder:"N" help:"For tempering: the rungs of each chain's ladder (default 8)."`
	Length       count    `group:"Sampler" placeholder:"T" help:"For trajectory: the models in a draw (default 4)."`
	Sigma        positive `group:"Sampler" placeholder:"S" help:"For trajectory: the deviation between neighbouring models (default 0.05)."`
	Minibatch    bool     `group:"Sampler" help:"Decide each move on as few samples as it takes. This is approximate."`
	freezeFlag

	computeFlags
	clusterFlags
}

func (*sampleCommand) Help() string {
	return `Draws vectors with a density proportional to exp(-beta * loss) times the prior. With --posterior that is the Bayesian posterior, for a loss that is a negative log-likelihood.

Writes RUN/draws.npy (chains x draws x parameters), their losses to RUN/loss.npy, and how well the chains have mixed to RUN/summary.json and RUN/trace.png. After Ctrl-C or a kill, nograd resume goes on from the last checkpoint.

Example:

	nograd sample mlp.yaml --data houses.csv --target price --standardize --posterior --out run
	nograd sample cnn.yaml --data x.npy --labels y.npy --beta 2048 --prior-std 1 --coords 1 --steps 1e6 --thin 1000 --out run`
}

func (c *sampleCommand) Run(ctx context.Context, con *console) error {
	if err := c.checkFolder(); err != nil {
		return err
	}
	loaded, source, err := c.loadModel(con, c.Model, c.Params, c.Seed)
	if err != nil {
		return err
	}
	model, starts, err := c.startingVectors(loaded, con.in, cmp.Or(int(c.Chains), maxImpliedChains))
	if err != nil {
		return err
	}
	config, options := c.config(), run.ChainOptions{Options: c.options(con, c.computeFlags), Steps: int64(c.Steps)}
	if len(starts) > 1 {
		config.Chains = cmp.Or(config.Chains, len(starts))
	}
	if config.Frozen, err = c.frozen(con, model); err != nil {
		return err
	}
	if err := options.Check(c.Out, config, model); err != nil {
		return err
	}
	c.noteStatistics(con, loaded, model)
	task, err := source.load(con, model)
	if err != nil {
		return err
	}
	chains, err := run.NewChains(c.Out, task, starts, config, options)
	if err != nil {
		return err
	}
	process := session{con: con, path: filepath.Clean(c.Out), cluster: c.clusterFlags, workers: c.Workers, rewards: model.Rewards()}
	if process.aimless = !c.Posterior && c.Beta == 0; c.Posterior {
		process.chosen = samplerFlags(chains) + ", chosen for this posterior"
	}
	return process.sample(ctx, chains)
}

func (c *sampleCommand) config() run.ChainConfig {
	config := run.ChainConfig{Posterior: c.Posterior, Noise: float64(c.Noise), Config: mcmc.Config{
		Algorithm: c.Algo, Chains: int(c.Chains), Thin: int64(c.Thin), Seed: c.Seed,
		Beta: float64(c.Beta), PriorStd: float64(c.PriorStd), AnnealFrom: float64(c.AnnealFrom), Step: float64(c.Step),
		Coords: int(c.Coords), Temperatures: int(c.Temperatures), Length: int(c.Length), Sigma: float64(c.Sigma), Minibatch: c.Minibatch,
	}}
	if c.Warmup != nil {
		config.Warmup = cmp.Or(int64(*c.Warmup), run.NoWarmup)
	}
	return config
}

func samplerFlags(r *run.Chains) string {
	c := r.Config()
	return fmt.Sprintf("--algo %s --warmup %d --steps %d --thin %d", c.Algorithm, c.Warmup, r.Steps, c.Thin)
}

// sample runs chains, new or resumed, and reports on them.
func (s *session) sample(ctx context.Context, r *run.Chains) error {
	ctx, stop := s.begin(ctx)
	defer stop()
	hooks, draws := s.hooks(), filepath.Join(s.path, run.DrawsFile)
	hooks.Trace = func(w io.Writer, t run.Trace) error { return chart.Trace(r.Config().Config, t).WritePNG(w) }
	summary, err := r.Run(ctx, hooks)
	saved := fmt.Sprintf("%s steps; %s holds %s draws of each chain", spelling.Count(r.Taken()), draws, spelling.Count(summary.Draws))
	if err = s.end(summary.Reason, err, saved); err != nil {
		return err
	}
	report := chainTable(summary)
	if r.Config().Posterior {
		report.add("sampler", samplerFlags(r))
	}
	report.add("draws", fmt.Sprintf("%s chains × %s, in %s", spelling.Count(summary.Chains), spelling.Count(summary.Draws), draws))
	if err := report.write(s.con.out); err != nil {
		return err
	}
	if s.aimless {
		s.con.note("%s", withFlags(run.Aimless.Err()))
	}
	for _, doubt := range summary.Doubts {
		s.con.note("warning: %s", withFlags(doubt.Err()))
	}
	if judge := "judging by the loss, "; summary.Warning != "" {
		if strings.Contains(summary.Warning, "predict") {
			judge = ""
		}
		s.con.note("warning: %s%s; see %s, and %s",
			judge, summary.Warning, filepath.Join(s.path, run.TraceFile), withFlags(cmp.Or(summary.Advice, run.MoreSteps).Err()))
	}
	if s.samples > 0 && 2*summary.SamplesPerMove > float64(s.samples) {
		s.con.note("warning: --minibatch has saved nothing, since a move took over half of the samples; leave it out, or take a smaller --step")
	}
	s.noteUnchanged(summary.Unchanged)
	return nil
}

func chainTable(s run.ChainSummary) table {
	spell := func(format string, v run.Float) string {
		if math.IsNaN(float64(v)) || math.IsInf(float64(v), 0) {
			return "undefined"
		}
		return fmt.Sprintf(format, v)
	}
	var t table
	t.add("mean loss", fmt.Sprintf("%.6g", s.Loss))
	if s.ConstantLoss != nil {
		t.add("a constant", fmt.Sprintf("a loss of %.6g", *s.ConstantLoss))
	}
	t.addScore(s.Score)
	t.add("acceptance", spell("%.1f%%", 100*s.Acceptance))
	if s.SamplesPerMove > 0 {
		t.add("minibatches", spelling.Count(int64(s.SamplesPerMove))+" samples a move")
	}
	t.add("bulk ESS", spell("%.0f", s.BulkESS))
	t.add("tail ESS", spell("%.0f", s.TailESS))
	t.add("R-hat", spell("%.3f", s.RHat))
	if s.PredictionRHat != nil {
		t.add("predictions", "R-hat "+spell("%.3f", *s.PredictionRHat)+" and ESS "+spell("%.0f", *s.PredictionESS)+", at worst")
	}
	if s.DiagnosticsThin > 1 {
		t.add("diagnosed", fmt.Sprintf("one draw in %s, to bound memory; all draws may have a larger ESS", spelling.Count(s.DiagnosticsThin)))
	}
	t.addRate(s.Evals, s.Seconds)
	return t
}
