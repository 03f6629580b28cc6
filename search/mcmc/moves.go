package mcmc

import (
	"context"

	"github.com/nograd-go/nograd/eval"
	"github.com/nograd-go/nograd/eval/dataset"
)

// moves is the proposals of one Metropolis step: the base of all algorithms but slice sampling.
type moves struct {
	*walkers
	rows   *eval.Rows
	owners []int // the walker that each proposal would move
	losses []float64
	sizes  []float64 // of each proposal's step

	noise   []float32 // for the coordinates that move, by proposal
	coords  []int
	sampler *dataset.Sampler // nil if all move
}

func newMoves(w *walkers, n int) moves {
	m := moves{
		walkers: w, rows: eval.NewRows(n, w.dim, nil), owners: make([]int, n), losses: make([]float64, n),
		sizes: make([]float64, n), noise: make([]float32, n*w.moved()), coords: make([]int, w.moved()),
	}
	for i := range n {
		m.owners[i], m.sizes[i] = i, w.firstStep()
	}
	for k := range m.coords {
		m.coords[k] = k
	}
	if w.Coords > 0 {
		m.sampler = dataset.NewSampler(w.dim)
	}
	return m
}

func (m *moves) fields() []any              { return []any{m.sizes} }
func (m *moves) drawn(chain int) (int, int) { return chain, 1 }

// shake draws the noise of all proposals at once, which on tiny models is much cheaper than one by one.
func (m *moves) shake() { m.set.Normal(m.noise, m.seed, 0, 0) }

// open starts proposal i as a copy of its owner. It returns the vector, the coordinates to change, and noise for each.
func (m *moves) open(i int) (x []float32, coords []int, noise []float32) {
	x = m.rows.Row(i)
	copy(x, m.row(m.owners[i]))
	if m.sampler != nil {
		m.sampler.Draw(m.coords, m.bits(i, drawMany))
	}
	return x, m.coords, m.noise[i*len(m.coords):][:len(m.coords)]
}

// walk makes every proposal a Gaussian step from its owner.
func (m *moves) walk() {
	m.shake()
	for i, size := range m.sizes {
		x, coords, noise := m.open(i)
		if m.sampler == nil {
			m.set.AddScaled(x, noise, float32(size))
			continue
		}
		for k, c := range coords {
			x[c] += float32(size) * noise[k]
		}
	}
}

func (m *moves) evaluate(ctx context.Context) (err error) {
	if m.caches == nil {
		err = m.walkers.evaluate(ctx, m.rows, m.losses)
	}
	for i := 0; m.caches != nil && i < len(m.owners) && err == nil; i++ {
		m.losses[i], err = m.caches[m.owners[i]].Propose(ctx, m.embedding.expandOne(m.rows.Row(i)))
	}
	if err == nil {
		m.tally.Evals += int64(len(m.losses))
	}
	return err
}

// decide applies Metropolis's rule to proposal i, at that β. The last argument is as for logPriorRatio.
func (m *moves) decide(i int, beta float64, withGaussian bool) bool {
	walker, squares := m.owners[i], m.priorAt(m.rows.Row(i))
	logRatio := beta*(m.energy(m.loss[walker])-m.energy(m.losses[i])) + m.logPriorRatio(walker, m.rows.Row(i), squares, withGaussian)
	if !finite(m.losses[i]) || !m.passes(logRatio, i, drawAccept) {
		return false
	}
	m.moveTo(walker, m.rows.Row(i), m.losses[i], squares)
	if m.caches != nil {
		m.caches[walker].Accept()
	}
	return true
}

// settle evaluates the proposals, decides on each at the step's β, and tunes its size.
func (m *moves) settle(ctx context.Context, withGaussian bool) error {
	if m.Minibatch {
		return m.settleOnMinibatches(ctx, withGaussian)
	}
	if err := m.evaluate(ctx); err != nil {
		return err
	}
	for i := range m.sizes {
		m.conclude(i, m.decide(i, m.betaNow, withGaussian))
	}
	return nil
}

func (m *moves) conclude(i int, accepted bool) {
	m.record(accepted)
	m.tune(&m.sizes[i], accepted)
}
