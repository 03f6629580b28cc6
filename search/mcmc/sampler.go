package mcmc

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/nograd-go/nograd/eval"
	"github.com/nograd-go/nograd/internal/engine/kernel"
	"github.com/nograd-go/nograd/internal/files/floats"
)

// algorithm is the part of a sampler that differs.
type algorithm interface {
	step(ctx context.Context) error

	// fields lists the state for a checkpoint.
	fields() []any
}

// An algorithm is also one of these two.
type (
	// drawn returns the run of walkers that make up a chain's draw.
	ofWalkers interface {
		drawn(chain int) (first, n int)
	}

	// at returns a chain's coordinates, and its loss.
	direct interface {
		at(chain int) ([]float64, float64)
	}
)

// A Sampler is the state of some chains. It serves one goroutine.
type Sampler struct {
	// Label is any text of the caller's, such as whose chains these are. Checkpoints keep it.
	Label string

	walkers   *walkers
	algorithm algorithm

	// By chain: what State and State64 have returned.
	states   [][]float32
	states64 [][]float64
}

// New returns a sampler whose chains start from copies of starts: one vector for all of them, or one for each.
func New(starts [][]float32, c Config) (*Sampler, error) {
	wide := make([][]float64, len(starts))
	for i, start := range starts {
		wide[i] = floats.Convert[float64](start)
	}
	return newSampler(wide, c, false)
}

// New64 is [New] for a function of float64, such as one from [eval.Func64]. Read its draws with [Sampler.State64].
// smc and hmc keep all those digits. The others keep each parameter's distance from its first start in float32.
func New64(starts [][]float64, c Config) (*Sampler, error) { return newSampler(starts, c, true) }

func newSampler(starts [][]float64, c Config, precise bool) (*Sampler, error) {
	if err := checkStarts(starts); err != nil {
		return nil, err
	}
	if err := c.checkSpace(len(starts[0])); err != nil {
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
	embedding, err := c.embed(slices.Clone(starts[0]), e.direct || c.LogPrior, precise)
	if err != nil {
		return nil, err
	}
	if c.Space = (Space{}); embedding != nil {
		c.Space = embedding.space
	}
	count := c.Chains * c.replicas()
	w := &walkers{
		Config: c, dim: dim, count: count, direct: e.direct, embedding: embedding,
		data: make([]float32, count*dim), loss: make([]float64, count), squares: make([]float64, count),
	}
	if w.set, err = kernel.Chosen(); err != nil {
		return nil, err
	}
	for chain := range c.Chains {
		start, err := embedding.contract(chain, starts[chain%len(starts)], starts[0])
		if err != nil {
			return nil, err
		}
		for replica := range c.replicas() {
			w.moveTo(chain*c.replicas()+replica, start, math.NaN(), 0)
		}
	}
	return &Sampler{walkers: w, algorithm: e.new(w), states: make([][]float32, c.Chains), states64: make([][]float64, c.Chains)}, nil
}

func checkStarts(starts [][]float64) error {
	if len(starts) == 0 {
		return errors.New("there is no starting vector")
	}
	for chain, start := range starts {
		if len(start) != len(starts[0]) {
			return fmt.Errorf("chain %d starts with %d parameters, but chain 0 with %d", chain, len(start), len(starts[0]))
		}
		if i := slices.IndexFunc(start, func(v float64) bool { return !finite(v) }); i >= 0 {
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

// Proposals returns those since warm-up.
func (s *Sampler) Proposals() int64 { return s.walkers.tally.Proposed }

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
	e := s.walkers.embedding
	if e.isPrecise() {
		exact, loss := s.State64(chain)
		s.states[chain] = resized(s.states[chain], len(exact))
		for i, x := range exact {
			s.states[chain][i] = float32(x)
		}
		return s.states[chain], loss
	}
	if a, ok := s.algorithm.(direct); ok {
		var u []float64
		u, loss = a.at(chain)
		e.put(0, u)
		params = e.values[:len(e.first)]
	} else {
		params, loss = s.ownDraw(chain)
		params = e.expandOne(params)
	}
	if e != nil {
		s.states[chain] = append(s.states[chain][:0], params...)
		params = s.states[chain]
	}
	return params, loss
}

// State64 is State with all the digits of a sampler from [New64]. For any other, the vector is nil.
func (s *Sampler) State64(chain int) (params []float64, loss float64) {
	e, n := s.walkers.embedding, 1
	if !e.isPrecise() {
		return nil, math.NaN()
	}
	if a, ok := s.algorithm.(direct); ok {
		var u []float64
		u, loss = a.at(chain)
		e.put(0, u)
	} else {
		var own []float32
		own, loss = s.ownDraw(chain)
		n = len(own) / s.walkers.dim
		for i := range n {
			e.putWalker(i, own[i*s.walkers.dim:])
		}
	}
	s.states64[chain] = append(s.states64[chain][:0], e.exact[:n*len(e.first)]...)
	return s.states64[chain], loss
}

// ownDraw returns the walkers' vectors in a chain's draw, and their mean loss.
func (s *Sampler) ownDraw(chain int) (own []float32, loss float64) {
	w := s.walkers
	first, n := s.algorithm.(ofWalkers).drawn(chain)
	for _, v := range w.loss[first : first+n] {
		loss += v
	}
	return w.data[first*w.dim : (first+n)*w.dim], loss / float64(n)
}

// attach gives the walkers an evaluator, caches if they help, and losses if they have none.
func (w *walkers) attach(ctx context.Context, evaluator eval.Evaluator) (err error) {
	if dim := max(w.dim, len(w.Frozen)); evaluator.Dim() != dim {
		return fmt.Errorf("the sampler has %d parameters, but the evaluator has %d", dim, evaluator.Dim())
	}
	if freezer, ok := evaluator.(eval.Freezer); ok && w.embedding.freezes() {
		if evaluator, err = freezer.Freeze(ctx, w.embedding.first, w.Frozen); err != nil {
			return err
		}
		w.owned = evaluator
	}
	if w.evaluator = evaluator; w.Minibatch {
		if err := w.attachItemizer(); err != nil {
			return err
		}
	}
	if w.tally.Steps == 0 && !w.direct {
		if err := w.evaluate(ctx, eval.NewRows(w.count, w.dim, w.data), w.loss); err != nil {
			return err
		}
		for i, loss := range w.loss {
			w.squares[i] = w.priorAt(w.row(i))
			if !finite(loss) || !finite(w.squares[i]) {
				return errStart(i/w.replicas(), loss)
			}
		}
	}
	cacher, ok := evaluator.(eval.Cacher)
	if !ok || w.Coords == 0 || w.Minibatch || w.embedding.isPrecise() || !cacher.CachesHelp(w.count, w.Coords) {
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

// step takes a step, or the next part of one.
func (s *Sampler) step(ctx context.Context) error {
	w := s.walkers
	w.begin()
	w.surveyed, w.unfinished = 0, false
	if err := s.algorithm.step(ctx); err != nil {
		return err
	}
	if w.tally.Evals += w.surveyed; !w.unfinished {
		w.tally.Steps++
	}
	return nil
}
