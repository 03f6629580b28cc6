package mcmc

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/nograd-go/nograd/eval"
	"github.com/nograd-go/nograd/internal/engine/kernel"
)

// algorithm is the part of a sampler that differs.
type algorithm interface {
	step(ctx context.Context) error

	// drawn returns the run of walkers that make up a chain's draw.
	drawn(chain int) (first, n int)

	// fields lists the state for a checkpoint.
	fields() []any
}

// A Sampler is the state of some chains. It serves one goroutine.
type Sampler struct {
	// Label is any text of the caller's, such as whose chains these are. Checkpoints keep it.
	Label string

	walkers   *walkers
	algorithm algorithm
}

// New returns a sampler whose chains start from copies of starts: one vector for all of them, or one for each.
func New(starts [][]float32, c Config) (*Sampler, error) {
	if err := checkStarts(starts); err != nil {
		return nil, err
	}
	embedding, err := c.embed(starts[0])
	if err != nil {
		return nil, err
	}
	if len(starts) > 1 && c.Chains == 0 {
		c.Chains = len(starts)
	}
	dim := c.countFree(len(starts[0]))
	e, err := c.resolve(dim)
	if err != nil {
		return nil, err
	}
	if len(starts) != 1 && len(starts) != c.Chains {
		return nil, fmt.Errorf("there are %d starting vectors; expected one, or one for each of %d chains", len(starts), c.Chains)
	}
	c.Space = embedding.space()
	count := c.Chains * c.replicas()
	w := &walkers{
		Config: c, dim: dim, count: count, embedding: embedding,
		data: make([]float32, count*dim), loss: make([]float64, count), squares: make([]float64, count),
	}
	if w.set, err = kernel.Chosen(); err != nil {
		return nil, err
	}
	for chain := range c.Chains {
		start, err := embedding.contract(chain, starts[chain%len(starts)])
		if err != nil {
			return nil, err
		}
		for replica := range c.replicas() {
			w.moveTo(chain*c.replicas()+replica, start, math.NaN(), 0)
		}
	}
	return &Sampler{walkers: w, algorithm: e.new(w)}, nil
}

func checkStarts(starts [][]float32) error {
	if len(starts) == 0 {
		return errors.New("there is no starting vector")
	}
	for chain, start := range starts {
		if len(start) != len(starts[0]) {
			return fmt.Errorf("chain %d starts with %d parameters, but chain 0 with %d", chain, len(start), len(starts[0]))
		}
		if i := slices.IndexFunc(start, func(v float32) bool { return !finite(float64(v)) }); i >= 0 {
			return fmt.Errorf("chain %d starts with %g as parameter %d; expected a finite number", chain, start[i], i)
		}
	}
	return nil
}

// Config returns the settings, with defaults filled in. Its slices must not be changed.
func (s *Sampler) Config() Config { return s.walkers.Config }

// Steps returns the steps that each chain has taken, warm-up included.
func (s *Sampler) Steps() int64 { return s.walkers.tally.Steps }

// Draws returns the draws that each chain has made.
func (s *Sampler) Draws() int64 { return max(0, s.Steps()-s.walkers.Warmup) / s.walkers.Thin }

// Evals returns the evaluations of proposals so far.
func (s *Sampler) Evals() int64 { return s.walkers.tally.Evals }

// Acceptance returns the share of proposals since warm-up that were accepted, or NaN if there were none.
func (s *Sampler) Acceptance() float64 {
	return float64(s.walkers.tally.Accepted) / float64(s.walkers.tally.Proposed)
}

// SamplesPerMove returns the mean number of samples on which a move was decided, with [Config.Minibatch]. Else it is zero.
func (s *Sampler) SamplesPerMove() float64 {
	return float64(s.walkers.used) / float64(max(1, s.Evals()))
}

// State returns where a chain is, and the loss there; that is NaN before the
// first Run. Of a ladder it gives the cold vector, and of a trajectory all vectors
// end to end, with their mean loss. The slice is valid until the next step, and must not be changed.
func (s *Sampler) State(chain int) (params []float32, loss float64) {
	w := s.walkers
	first, n := s.algorithm.drawn(chain)
	for _, v := range w.loss[first : first+n] {
		loss += v
	}
	if params = w.data[first*w.dim : (first+n)*w.dim]; w.embedding != nil {
		e := w.embedding
		if e.states == nil {
			e.states = make([][]float32, w.Chains)
		}
		e.states[chain] = append(e.states[chain][:0], e.expandOne(params)...)
		params = e.states[chain]
	}
	return params, loss / float64(n)
}

// attach gives the walkers an evaluator, caches if they help, and losses if they have none.
func (w *walkers) attach(ctx context.Context, evaluator eval.Evaluator) (err error) {
	if dim := len(w.embedding.expandOne(w.row(0))); evaluator.Dim() != dim {
		return fmt.Errorf("the sampler has %d parameters, but the evaluator has %d", dim, evaluator.Dim())
	}
	if freezer, ok := evaluator.(eval.Freezer); ok && w.embedding.freezes() {
		if evaluator, err = freezer.Freeze(ctx, w.embedding.start, w.embedding.frozen); err != nil {
			return err
		}
		w.owned = evaluator
	}
	if w.evaluator = evaluator; w.Minibatch {
		if err := w.attachItemizer(); err != nil {
			return err
		}
	}
	if w.tally.Steps == 0 {
		if err := w.evaluate(ctx, eval.NewRows(w.count, w.dim, w.data), w.loss); err != nil {
			return err
		}
		for i, loss := range w.loss {
			if w.squares[i] = w.sumOfSquares(w.row(i)); !finite(loss) {
				return fmt.Errorf("chain %d starts where the loss is %g; expected a finite loss", i/w.replicas(), loss)
			}
		}
	}
	cacher, ok := evaluator.(eval.Cacher)
	if !ok || w.Coords == 0 || w.Minibatch || !cacher.CachesHelp(w.count, w.Coords) {
		return nil
	}
	for i := range w.count {
		cache, err := cacher.NewCache()
		if err != nil { // Another sampler has taken the memory. Full evaluations give the same bits.
			w.dropCaches()
			return nil
		}
		w.caches = append(w.caches, cache)
		if _, err := cache.Propose(ctx, w.embedding.expandOne(w.row(i))); err != nil {
			return err
		}
		cache.Accept()
	}
	return nil
}

func (w *walkers) detach() {
	if w.dropCaches(); w.owned != nil {
		_ = w.owned.Close() // It holds only memory.
	}
	w.owned = nil
}

func (w *walkers) dropCaches() {
	for _, cache := range w.caches {
		cache.Close()
	}
	w.caches = nil
}

func (s *Sampler) step(ctx context.Context) error {
	s.walkers.begin()
	if err := s.algorithm.step(ctx); err != nil {
		return err
	}
	s.walkers.tally.Steps++
	return nil
}
