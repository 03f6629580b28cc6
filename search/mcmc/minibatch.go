package mcmc

import (
	"context"
	"math"
	"math/bits"
	"slices"

	"github.com/nograd-go/nograd/eval"
	"github.com/nograd-go/nograd/eval/dataset"
	"github.com/nograd-go/nograd/internal/option"
)

// Barker's rule accepts a move if its log ratio Δ plus a logistic variable is positive. A minibatch's Δ has a nearly normal
// error, which can stand in for a part of that variable (Seita, Pan, Chen and Canny, "An efficient minibatch acceptance test for
// Metropolis-Hastings", 2017). A logistic variable is a normal one with a random variance (Andrews and Mallows, 1974). So a test draws that
// variance, takes samples until its own is smaller, and adds normal noise for the rest.

const (
	firstSamples = 256  // of a test; each round doubles them
	roundSamples = 4096 // in one call of the evaluator
	fixedSamples = 1024 // on which a state's loss is reported
	clearCase    = 5    // the standard errors from zero at which Δ decides at once
)

// minibatch is the state of those tests.
type minibatch struct {
	itemizer eval.Itemizer
	fixed    []int // nil for all samples
	used     int64 // samples, over all moves

	tests   []test
	pending []int // the tests that want more samples
	vectors []float32
	chosen  eval.Rows
	batch   []int
	each    []float64
}

type test struct {
	rest, variance float64 // the prior's part of Δ, and the variance of the rule's noise
	sum, squares   float64 // of the samples' changes of loss
	accepted       bool
}

func (w *walkers) attachItemizer() error {
	var ok bool
	if w.itemizer, ok = w.evaluator.(eval.Itemizer); !ok {
		return option.Errorf("{Minibatch} needs each sample's loss, which only a pool on this machine's CPU gives")
	}
	if err := w.itemizer.CheckSampleLosses(); err != nil {
		return option.Errorf("{Minibatch} cannot serve here: %v", err)
	}
	if w.fixed = nil; w.itemizer.Samples() > fixedSamples {
		w.fixed = make([]int, fixedSamples)
		dataset.NewSampler(w.itemizer.Samples()).Draw(w.fixed, w.Seed)
	}
	return nil
}

// logisticVariance draws Σ 2Eₖ/k² for exponential Eₖ. The later terms hardly vary, and enter as their mean.
func (r random) logisticVariance(stream, first int) float64 {
	const terms = 12
	v := math.Pi * math.Pi / 3
	for k := 1; k <= terms; k++ {
		v += 2 * (-math.Log(r.uniform(stream, first+k)) - 1) / float64(k*k)
	}
	return v
}

func (m *moves) settleOnMinibatches(ctx context.Context, withGaussian bool) error {
	m.tests, m.pending = m.tests[:0], m.pending[:0]
	for i, owner := range m.owners {
		rest := m.logPriorRatio(owner, m.rows.Row(i), m.priorAt(m.rows.Row(i)), withGaussian)
		m.tests, m.pending = append(m.tests, test{rest: rest, variance: m.logisticVariance(i, drawMany+2)}), append(m.pending, i)
	}
	used, err := m.runTests(ctx)
	if err != nil {
		return err
	}
	m.pending = m.pending[:0]
	for i, t := range m.tests {
		if t.accepted {
			m.pending = append(m.pending, i)
		}
	}
	if len(m.pending) > 0 {
		if err := m.walkers.evaluate(ctx, m.choose(false), m.losses[:len(m.pending)]); err != nil {
			return err
		}
	}
	for k, i := range m.pending {
		m.moveTo(m.owners[i], m.rows.Row(i), m.losses[k], m.priorAt(m.rows.Row(i)))
	}
	for i, t := range m.tests {
		m.conclude(i, t.accepted)
	}
	m.used, m.tally.Evals = m.used+used, m.tally.Evals+int64(len(m.tests))
	return nil
}

// runTests decides on all proposals, and returns the samples that this took. Tests that would need over half of the data get all of it.
func (m *moves) runTests(ctx context.Context) (used int64, err error) {
	all, taken := m.itemizer.Samples(), 0
	for want := firstSamples; len(m.pending) > 0 && 2*want <= all; want *= 2 {
		used += int64(len(m.pending) * (want - taken))
		for rows := m.embedding.expand(m.choose(true)); taken < want; taken += len(m.batch) {
			if err := m.observe(ctx, rows, taken, min(roundSamples, want-taken)); err != nil {
				return 0, err
			}
		}
		hopeless := true
		m.pending = slices.DeleteFunc(m.pending, func(i int) bool {
			t, n := &m.tests[i], float64(taken)
			spread := m.betaNow * m.betaNow * max(0, t.squares-t.sum*t.sum/n) / (n - 1)
			decided := m.judge(i, t.sum/n, spread/n)
			hopeless = hopeless && (decided || spread > t.variance*float64(all) && taken >= roundSamples)
			return decided
		})
		if hopeless {
			break
		}
	}
	if len(m.pending) == 0 {
		return used, nil
	}
	m.each = slices.Grow(m.each[:0], 2*len(m.pending))[:2*len(m.pending)]
	if err := m.evaluator.Evaluate(ctx, m.embedding.expand(m.choose(true)), eval.Batch{}, m.each); err != nil {
		return 0, err
	}
	for k, i := range m.pending {
		m.judge(i, m.each[2*k]-m.each[2*k+1], 0)
	}
	return used + int64(len(m.pending))*int64(all), nil
}

// choose returns the proposals of the pending tests, each followed by its owner if those are asked for.
func (m *moves) choose(owners bool) *eval.Rows {
	m.vectors = m.vectors[:0]
	for _, i := range m.pending {
		if m.vectors = append(m.vectors, m.rows.Row(i)...); owners {
			m.vectors = append(m.vectors, m.row(m.owners[i])...)
		}
	}
	m.chosen = *eval.NewRows(len(m.vectors)/m.dim, m.dim, m.vectors)
	return &m.chosen
}

// observe adds n more samples to the pending tests. They are drawn with replacement, and are the same for all chains.
func (m *moves) observe(ctx context.Context, rows eval.Population, taken, n int) error {
	m.batch, m.each = slices.Grow(m.batch[:0], n)[:n], slices.Grow(m.each[:0], n*rows.Len())[:n*rows.Len()]
	all := uint64(m.itemizer.Samples())
	for k := range m.batch {
		sample, _ := bits.Mul64(m.bits(m.Chains, taken+k), all)
		m.batch[k] = int(sample)
	}
	if err := m.itemizer.SampleLosses(ctx, rows, eval.Batch{Samples: m.batch}, m.each); err != nil {
		return err
	}
	for k, i := range m.pending {
		proposed, current := m.each[2*k*n:][:n], m.each[(2*k+1)*n:][:n]
		var sum, squares float64
		for s, loss := range proposed {
			change := loss - current[s]
			sum, squares = sum+change, squares+change*change
		}
		m.tests[i].sum, m.tests[i].squares = m.tests[i].sum+sum, m.tests[i].squares+squares
	}
	return nil
}

// judge takes the mean change of loss, and the variance that this gives Δ. It reports whether the test is decided.
func (m *moves) judge(i int, change, variance float64) bool {
	t := &m.tests[i]
	switch delta := t.rest - m.betaNow*change; {
	case !finite(delta) || !finite(variance):
	case variance <= t.variance:
		t.accepted = delta+math.Sqrt(t.variance-variance)*m.normal(i, drawFirst) > 0
	case math.Abs(delta) > clearCase*math.Sqrt(variance+t.variance):
		t.accepted = delta > 0
	default:
		return false
	}
	return true
}
