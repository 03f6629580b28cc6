package eval

import (
	"context"
	"slices"

	"github.com/nograd-go/nograd/internal/engine/graph"
	"github.com/nograd-go/nograd/internal/engine/plan"
	"github.com/nograd-go/nograd/internal/engine/rewrite"
)

// factored runs the graphs of [rewrite.Factorize] for a [LowRank], a block of members at a time.
// Its memory lies outside the pool's budget, as a strategy's does.
type factored struct {
	front   *front
	back    *executor
	streams int // of noise in a block
	block   factoredBlock
}

// newFactored returns nil if no layer gets factors. The noise is by the offset of a tensor.
func newFactored(t *team, problem *Problem, rank int, noise map[int]rewrite.Noise) (*factored, error) {
	graphs, ok := rewrite.Factorize(problem.graph, rank, noise)
	if !ok {
		return nil, nil
	}
	program, back, err := problem.compileSplit(graphs.Split)
	if err != nil {
		return nil, err
	}
	back.varying = back.neededSpans()
	f := &factored{streams: graphs.Streams}
	f.front = newFront(t, program, &problem.all, make([]float32, graphs.Front.Params))
	f.back = newExecutor(t, back, f.front, new(budget))
	for _, m := range graphs.Matrices {
		f.block.factored = append(f.block.factored, Matrix(m))
	}
	return f, nil
}

// neededSpans returns the model's parameters on which the problem's loss depends directly.
func (p *Problem) neededSpans() (spans []plan.Span) {
	if p.loss.L1 != 0 || p.loss.L2 != 0 {
		return p.wholeVector()
	}
	for _, n := range p.graph.Parameters() {
		if n.Offset < p.model.Len() {
			spans = append(spans, plan.Span{Offset: n.Offset, Size: n.Size()})
		}
	}
	return spans
}

func (f *factored) evaluate(ctx context.Context, l *LowRank, batch Batch, losses []float64) error {
	copy(f.front.params, l.Mean)
	right := f.front.params[f.back.problem.graph.Params:]
	block := &f.block
	block.LowRank = *l
	for len(losses) > 0 {
		room := f.streams
		if l.Mirrored { // A block may start with the second member of a pair.
			room = 2*f.streams - block.First%2
		}
		block.Size = min(len(losses), room)
		block.drawRight(right, block.factored, f.streams)
		if err := f.back.evaluate(ctx, block, batch, losses[:block.Size]); err != nil {
			return err
		}
		block.First += block.Size
		losses = losses[block.Size:]
	}
	return nil
}

// A factoredBlock is the members whose vectors b are in the front.
type factoredBlock struct {
	LowRank
	factored []Matrix
}

// fill is [worker.fill]. It also stores the member's vectors a, and points the worker at the member's own features.
func (b *factoredBlock) fill(w *worker, dst []float32, i int, spans []plan.Span) {
	w.fill(dst, &b.LowRank, i, spans)
	b.drawLeft(i, dst[len(b.Mean):], b.factored)
	w.arena.Pick(b.streamNumber(i))
}

// A factorizer keeps the factored form of a problem while populations have the same kind of noise. Which layers get
// factors depends on the model and the population alone, since it decides the bits.
type factorizer struct {
	team    *team
	problem *Problem
	tensors []*graph.Node // the graph's Parameters; nil until the first population

	// For the latest population.
	rank     int
	noise    []rewrite.Noise // of each tensor
	factored *factored

	next []rewrite.Noise // room for the noise of the next one
}

// factoredFor returns what runs the population, or nil if it is to be evaluated as any other.
func (f *factorizer) factoredFor(l *LowRank) (*factored, error) {
	if f.problem.simulates || l.Lower != nil || f.problem.set.HasNaN(l.Mean) {
		return nil, nil
	}
	if f.tensors == nil {
		f.tensors = f.problem.graph.Parameters()
	}
	f.next = f.next[:0]
	for _, t := range f.tensors {
		f.next = append(f.next, rewrite.NoiseOf(t, l.Sigma, func(m rewrite.Matrix) bool { return slices.Contains(l.Matrices, Matrix(m)) }))
	}
	if f.rank == l.Rank && slices.Equal(f.noise, f.next) {
		return f.factored, nil
	}
	byOffset := map[int]rewrite.Noise{}
	for i, t := range f.tensors {
		byOffset[t.Offset] = f.next[i]
	}
	made, err := newFactored(f.team, f.problem, l.Rank, byOffset)
	if err != nil {
		return nil, err
	}
	f.rank, f.noise, f.factored = l.Rank, slices.Clone(f.next), made
	return made, nil
}
