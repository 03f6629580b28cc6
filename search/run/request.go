package run

import (
	"time"

	"github.com/nograd-go/nograd/internal/option"
	"github.com/nograd-go/nograd/search"
	"github.com/nograd-go/nograd/search/mcmc"
	"github.com/nograd-go/nograd/search/run/internal/folder"
)

// A Kind is what a run does, by the name of its command.
type Kind = folder.Kind

// The kinds of run.
const (
	Searching = folder.Searching
	Sampling  = folder.Sampling
)

// DefaultSeed is the seed of a request that gives none.
const DefaultSeed = 1

// A Request is what a user asks of a run. Each field with a help tag, here or in a struct within, is an option:
// a flag of the command, a key of the C library, and a keyword of Python and Julia.
//
// An option that is zero has not been given, and [Request.Resolve] chooses it. To give a zero, name it in Zeros.
type Request struct {
	Kind Kind // Searching by default

	Search search.Config `for:"search" group:"Search"`
	Batch  int           `for:"search" group:"Search" or:"all=-1" show:"N|all" help:"Samples in an evaluation, drawn afresh each generation (default: all of up to 1,024, else a minibatch)."`
	Limits `for:"search resume" group:"Stopping"`

	Chains ChainConfig `for:"sample" group:"Chains"`
	Steps  int64       `for:"sample resume" group:"Chains" within:"1 1e12" help:"Steps of each chain after warm-up, in all (default: until the diagnostics hold, or 10000 for a model with a beta)."`

	// Starts holds a search's starting vector, or those of chains as [mcmc.New] takes them. A model needs none.
	Starts [][]float32
	Vector
	Freeze []string `for:"search sample" group:"Parameters" sep:"none" show:"LAYER" help:"Keep a layer, a block, or a tensor such as conv1.bias, at its starting values. May be repeated, or be a list with commas."`

	Options

	// Zeros names the options that are given as zero, such as "Seed" or "Warmup", or a limit that is to be lifted.
	Zeros option.Zeros
}

// Options are those of every kind of run.
type Options struct {
	Compute
	CheckpointEvery time.Duration `json:"-" help:"The time between checkpoints (default 10s)."`
	Arguments       []string      `json:"arguments"` // the command line, or any other words for the folder's reader
}

// Limits say when a search stops, as in [search.Options]. A zero field is no limit, but a search with
// neither Evals nor Time gets a budget.
type Limits struct {
	Evals    int64         `json:"evals" help:"The budget, in loss evaluations in all (default: 100000, or up to 1000000 for nodes, or none if there is a time)."`
	Time     time.Duration `json:"-" or:"none" help:"Stop after this much searching in all, such as 90s or 1h30m. With no other budget, schedules follow it."`
	StopLoss *float64      `json:"stop_loss,omitzero" is:"finite" or:"none" help:"Stop once the loss on all the training data is at most V."`
	Patience int64         `json:"patience,omitzero" or:"none" help:"Stop when that loss has not fallen for N generations."`
}

// A ChainConfig says what chains sample, and how. A posterior takes the loss for its negative log-likelihood; see docs/mcmc.md.
type ChainConfig struct {
	Posterior bool    `json:"posterior,omitzero" group:"Target" help:"Sample the Bayesian posterior of a model, which is the default unless there is a beta."`
	Noise     float64 `json:"noise,omitzero" group:"Target" within:"1e-12 1e15" help:"For a posterior: the deviation of a regression's noise (default: unknown, and inferred)."`
	mcmc.Config

	// Resolve notes what it has chosen for a posterior, so that its result is a valid request too.
	defaultPrior bool
	chosenBeta   float64
	firstSteps   int64 // after which chains with no Steps are first diagnosed
}

// options returns those of the request's kind.
func (r *Request) options() option.Set { return option.Of(r).For(string(r.Kind)) }

// settings returns the content of settings.json as pointers into the request, for reading or writing.
func (r *Request) settings(h *folder.Header) any {
	type common struct {
		*folder.Header
		*Options
		Every *folder.Duration `json:"checkpoint_every"`
	}
	both := common{h, &r.Options, (*folder.Duration)(&r.CheckpointEvery)}
	if r.Kind == Sampling {
		return &struct {
			common
			*ChainConfig
			Steps        *int64 `json:"steps"`
			DefaultPrior *bool  `json:"default_prior"`
			FirstSteps   *int64 `json:"first_steps"`
		}{both, &r.Chains, &r.Steps, &r.Chains.defaultPrior, &r.Chains.firstSteps}
	}
	return &struct {
		common
		*Limits
		Time  *folder.Duration `json:"time"`
		Batch *int             `json:"batch"`
		*search.Config
	}{both, &r.Limits, (*folder.Duration)(&r.Time), &r.Batch, &r.Search}
}

// SearchOptions are the rest of a search's [Request], beside its [search.Config].
type SearchOptions struct {
	Options
	Limits
	Batch int
}

func (o SearchOptions) request(c search.Config) Request {
	return Request{Search: c, Batch: o.Batch, Limits: o.Limits, Options: o.Options, Zeros: option.Zeros{"Seed"}}
}

// NewSearch is [New] for a search from start, which may be nil. As in any Config, a seed of zero is a seed like any other.
func NewSearch(path string, task *Task, start []float32, c search.Config, o SearchOptions) (*Run, error) {
	r := o.request(c)
	if start != nil {
		r.Starts = [][]float32{start}
	}
	return New(path, task, r)
}

// Choose is [Request.Resolve] for the arguments of [NewSearch].
func Choose(model Model, c search.Config, o SearchOptions) (search.Config, SearchOptions, error) {
	r, err := o.request(c).Resolve(&Task{Model: model})
	return r.Search, SearchOptions{r.Options, r.Limits, r.Batch}, err
}

// ChainOptions are the rest of a sampler's [Request], beside its [ChainConfig].
type ChainOptions struct {
	Options
	Steps int64
}

// NewChains is [New] for chains from starts, which may be nil. As in any Config, a seed of zero is a seed like any other.
func NewChains(path string, task *Task, starts [][]float32, c ChainConfig, o ChainOptions) (*Run, error) {
	return New(path, task, Request{Kind: Sampling, Chains: c, Steps: o.Steps, Starts: starts, Options: o.Options, Zeros: option.Zeros{"Seed"}})
}
