package eval

import (
	"context"
	"errors"
	"fmt"

	"github.com/nograd-go/nograd/internal/check"
	"github.com/nograd-go/nograd/internal/engine/cpu"
)

// A Cacher is an [Evaluator] that can re-evaluate a vector cheaply after a small
// change. Only a [Pool] makes caches, so a Cacher is a pool, or a type that wraps one.
type Cacher interface {
	Evaluator

	// CachesHelp reports whether so many caches fit in the memory budget, and
	// would be faster than Evaluate for changes of so many random parameters.
	CachesHelp(caches, changed int) bool

	// NewCache reserves a cache, or says that it does not fit.
	NewCache() (*Cache, error)
}

// A Cache keeps every activation of one vector on all samples. It evaluates
// another vector by recomputing only the channels whose weights differ, and what
// follows from them, on all the workers of its pool. The loss has the same bits
// as a full evaluation. A Cache serves one goroutine, and allocates nothing.
type Cache struct {
	pool     *Pool
	cache    *cpu.Cache
	losses   []float64 // of each sample
	part     int       // tiles in an item
	backward bool      // Every other proposal starts at the last tile, which the processor's caches still hold.
	proposed bool
	door     check.Door
}

// caching is what the caches of a pool share.
type caching struct {
	retainer *cpu.Retainer
	editors  []*cpu.Editor
}

// cacheBytes needs the crew reserved.
func (p *Pool) cacheBytes() (bytes int64, err error) {
	if p.problem.simulates {
		return 0, errors.New("a simulator has no activations to keep")
	}
	if !p.problem.data.HasLabels() {
		return 0, check.ErrNoLabels
	}
	if p.retainer == nil {
		if p.retainer, err = p.problem.program.Retainer(); err != nil {
			return 0, err
		}
	}
	return p.retainer.CacheBytes(p.Samples()) + 8*int64(p.Samples()), nil
}

// editorBytes returns what the first cache needs for the workers, beside its own memory.
func (p *Pool) editorBytes() int64 {
	return int64(p.size-len(p.editors)) * int64(p.retainer.EditorBytes())
}

// CachesHelp implements [Cacher].
func (p *Pool) CachesHelp(caches, changed int) bool {
	if p.crew.Reserve(context.Background()) != nil {
		return false
	}
	defer p.crew.Release()
	bytes, err := p.cacheBytes()
	if err != nil || bytes > (p.budget.spare-p.editorBytes())/int64(max(1, caches)) {
		return false
	}
	// Caches take turns, and one proposal can occupy only so many workers.
	full := p.problem.program.Cost(p.Samples())
	move := int(float64(full)*p.retainer.Share(changed)) + p.Dim()/2 + 1000
	busy := min(p.workersFor(move), ceilDiv(p.Samples(), p.retainer.Tile()))
	return 3*move/busy < 2*full/p.workersFor(full*caches)
}

// NewCache implements [Cacher]. Caches share what the workspaces leave of the
// pool's memory budget, or 2 GiB if it has none.
func (p *Pool) NewCache() (*Cache, error) {
	if err := p.crew.Reserve(context.Background()); err != nil {
		return nil, err
	}
	defer p.crew.Release()
	bytes, err := p.cacheBytes()
	if err != nil {
		return nil, err
	}
	bytes += p.editorBytes()
	if !p.budget.take(bytes) {
		return nil, fmt.Errorf("a cache needs %d bytes, but %d are left of the memory budget", bytes, p.budget.spare)
	}
	p.retainer.Compile()
	for len(p.editors) < p.size {
		p.editors = append(p.editors, p.retainer.NewEditor())
	}
	return &Cache{pool: p, cache: p.retainer.NewCache(p.Samples()), losses: make([]float64, p.Samples())}, nil
}

// Propose returns the loss of params, which it compares with the accepted
// vector to see what has changed. Until one is accepted, it computes everything.
// A proposal that has been neither accepted nor rejected is rejected.
func (c *Cache) Propose(ctx context.Context, params []float32) (float64, error) {
	p := c.pool
	check.Length("params", len(params), p.Dim())
	c.door.Enter("Cache")
	defer c.door.Leave()
	if c.proposed = false; c.cache == nil {
		return 0, ErrClosed
	}
	if err := p.crew.Reserve(ctx); err != nil {
		return 0, err
	}
	defer p.crew.Release()
	workers, tiles := p.workersFor(c.cache.Propose(params)), ceilDiv(len(c.losses), c.cache.Tile())
	for _, editor := range p.editors {
		editor.NewVector()
	}
	c.backward = !c.backward
	c.part = ceilDiv(tiles, itemsPerWorker/2*workers)
	if err := p.runJob(ctx, (*cacheJob)(c), ceilDiv(tiles, c.part), workers); err != nil {
		c.cache.Forget()
		return 0, err
	}
	c.proposed = true
	return c.total(p.problem.penalty(params)), nil
}

// total follows the workers. It finishes a loss with averages alone, from the outputs that they have left.
func (c *Cache) total(penalty float64) float64 {
	problem, editor, size := c.pool.problem, c.pool.editors[0], c.cache.Tile()
	if problem.loss.Averages {
		for tile := range ceilDiv(len(c.losses), size) {
			c.cache.Open(editor, tile)
			editor.Observe(&problem.all.labels)
		}
		if editor.Settle(len(c.losses)); problem.loss.OfAverages {
			return problem.loss.Total(editor.CommonLoss(), 1, penalty)
		}
		for tile := range ceilDiv(len(c.losses), size) {
			c.cache.Open(editor, tile)
			copy(c.losses[tile*size:], editor.Losses(&problem.all.labels))
		}
	}
	var sum cpu.Sum
	sum.Add(c.losses)
	return problem.loss.Total(sum.Total(), len(c.losses), penalty)
}

type cacheJob Cache

func (j *cacheJob) Do(worker, item int) error {
	problem, editor, size := j.pool.problem, j.pool.editors[worker], j.cache.Tile()
	tiles := ceilDiv(len(j.losses), size)
	for turn := item * j.part; turn < min(tiles, (item+1)*j.part) && !j.pool.failed(); turn++ {
		tile := turn
		if j.backward {
			tile = tiles - 1 - turn
		}
		if j.cache.Run(editor, &problem.all.inputs, tile); !problem.loss.Averages {
			copy(j.losses[tile*size:], editor.Losses(&problem.all.labels))
		}
	}
	return nil
}

// Accept makes the latest proposal the vector that later ones are compared with.
// It panics if there is none, or if that failed or has been settled.
func (c *Cache) Accept() {
	if !c.proposed {
		panic("nograd: Accept with no proposal")
	}
	c.cache.Accept()
	c.proposed = false
}

// Reject drops the latest proposal.
func (c *Cache) Reject() { c.proposed = false }

// Close gives the cache's memory back to its pool's budget.
func (c *Cache) Close() {
	if p := c.pool; c.cache != nil && p.crew.Reserve(context.Background()) == nil {
		bytes, _ := p.cacheBytes() // It did not fail in NewCache.
		p.budget.spare += bytes
		p.crew.Release()
	}
	c.cache, c.losses, c.proposed = nil, nil, false
}
