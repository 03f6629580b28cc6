package cli

import (
	"cmp"
	"context"
	"fmt"

	"github.com/nograd-go/nograd/search/mcmc"
)

const commandSample = "sample"

// maxImpliedChains keeps a file of draws, given as --params by mistake, from starting a chain for each.
const maxImpliedChains = 1024

type sampleCommand struct {
	modelArgument
	runFlags
	paramsFlags `set:"params=The starting vector, or one for each chain (default: what init writes for this seed)."`
	dataFlags

	Beta       positive `group:"Target" placeholder:"B" help:"The inverse temperature, which multiplies the loss (default 1)."`
	PriorStd   positive `group:"Target" placeholder:"S" help:"The deviation of a Gaussian prior on each parameter (default: no prior)."`
	AnnealFrom positive `group:"Target" placeholder:"B" help:"Start at this beta, and reach --beta after three quarters of the warm-up."`

	Chains count   `group:"Chains" placeholder:"C" help:"Chains to run (default: 4, or one for each of several starting vectors)."`
	Steps  count   `group:"Chains" default:"10000" placeholder:"N" help:"Steps of each chain after warm-up (default ${default})."`
	Warmup natural `group:"Chains" default:"2000" placeholder:"W" help:"Steps before those, in which proposals adapt (default ${default})."`
	Thin   count   `group:"Chains" placeholder:"K" help:"Keep every Kth step as a draw (default 1)."`

	Algo         string   `group:"Sampler" placeholder:"NAME" help:"The sampler: ${samplers}. The first is the default."`
	Step         positive `group:"Sampler" placeholder:"S" help:"The size of proposals (default: adapted in warm-up)."`
	Coords       count    `group:"Sampler" placeholder:"K" help:"Coordinates that a move changes (default: all)."`
	Temperatures count    `group:"Sampler" placeholder:"N" help:"For tempering: the rungs of each chain's ladder (default 8)."`
	Length       count    `group:"Sampler" placeholder:"T" help:"For trajectory: the models in a draw (default 4)."`
	Sigma        positive `group:"Sampler" placeholder:"S" help:"For trajectory: the deviation between neighbouring models (default 0.05)."`

	computeFlags
	clusterFlags
}

func (*sampleCommand) Help() string {
	return `Draws vectors with a density proportional to exp(-beta * loss) times the prior. The loss is a mean, so for a posterior under cross-entropy, beta is the number of samples.

Writes RUN/draws.npy (chains x draws x parameters), their losses to RUN/loss.npy, and how well the chains have mixed to RUN/summary.json and RUN/trace.png. After Ctrl-C or a kill, nograd resume goes on from the last checkpoint.

Example:

	nograd sample cnn.yaml --data x.npy --labels y.npy --beta 2048 --prior-std 1 --coords 1 --steps 1e6 --thin 1000 --out run`
}

// sampleSettings is the content of a sampler's settings.json.
type sampleSettings struct {
	runSettings
	Steps int64 `json:"steps"`

	// These are for the reader: resume takes them from the checkpoint.
	mcmc.Config
}

func (c *sampleCommand) Run(ctx context.Context, con *console) error {
	if err := c.checkFolder(); err != nil {
		return err
	}
	model, err := c.loadModel()
	if err != nil {
		return err
	}
	sampler, err := c.newSampler(con, model)
	if err != nil {
		return err
	}
	modelText, err := c.runModelText(con, model, c.Out)
	if err != nil {
		return err
	}
	task, err := c.loadTask(con, model, c.Params, c.Seed)
	if err != nil {
		return err
	}
	evaluators, err := c.runEvaluators(ctx, con, c.computeFlags, task)
	if err != nil {
		return err
	}
	defer evaluators.close()
	settings := sampleSettings{c.newSettings(commandSample, modelText, c.dataSettings(task), c.computeFlags), int64(c.Steps), sampler.Config()}

	ctx, stop := interruptible(ctx)
	defer stop()
	folder, err := c.claimFolder(con, modelText, sampler.Save, spoolName(drawsFile), spoolName(lossFile))
	if err != nil {
		return err
	}
	defer folder.close()
	return sampleRun{folder, settings, sampler}.run(ctx, con, evaluators)
}

func (c *sampleCommand) newSampler(con *console, model namedModel) (*mcmc.Sampler, error) {
	starts, err := c.startingVectors(model, c.Seed, con.in, cmp.Or(int(c.Chains), maxImpliedChains))
	if err != nil {
		return nil, err
	}
	sampler, err := mcmc.New(starts, mcmc.Config{
		Algorithm: c.Algo, Chains: int(c.Chains), Warmup: int64(c.Warmup), Thin: int64(c.Thin), Seed: c.Seed,
		Beta: float64(c.Beta), PriorStd: float64(c.PriorStd), AnnealFrom: float64(c.AnnealFrom), Step: float64(c.Step),
		Coords: int(c.Coords), Temperatures: int(c.Temperatures), Length: int(c.Length), Sigma: float64(c.Sigma),
	})
	if err != nil {
		return nil, err
	}
	return sampler, checkSteps(sampler, int64(c.Steps))
}

// checkSteps checks a total, of steps after warm-up.
func checkSteps(s *mcmc.Sampler, steps int64) error {
	const most = 1e12
	switch c := s.Config(); {
	case max(steps, c.Warmup) > most:
		return fmt.Errorf("--steps is %d and --warmup is %d; expected at most %g of each", steps, c.Warmup, most)
	case steps < c.Thin:
		return fmt.Errorf("--steps is %d and --thin is %d, which would keep no draw; expected at least as many steps as that", steps, c.Thin)
	case steps < s.Steps()-c.Warmup:
		return fmt.Errorf("the chains have taken %s steps after warm-up; expected --steps, which is the total, to be at least that", grouped(s.Steps()-c.Warmup))
	}
	return nil
}
