package eval

import (
	"bytes"
	"slices"

	"github.com/nograd-go/nograd/internal/engine/graph"
	"github.com/nograd-go/nograd/internal/engine/plan"
	"github.com/nograd-go/nograd/internal/memory"
)

// factoring is how a pool runs a [LowRank]. A layer whose inputs are the same for all members gets its factors
// in place of its weights. Later layers' weights are formed, which costs less than their factors would for each sample.
// Which it is depends on the model, the population and the size of the batch alone, since it decides the bits.
type factoring struct {
	tensors     []*graph.Node // the graph's Parameters
	noise, next []tensorNoise // of each, for the latest population and for this one
	rank        int
	pool        *Pool // nil if no layer gets factors
}

type tensorNoise uint8

const (
	noNoise tensorNoise = iota
	anyNoise
	evenProducts // it is a matrix with one sigma
)

// factorize returns the pool that is to run the population on so many samples.
func (p *Pool) factorize(l *LowRank, samples int) (_ *Pool, err error) {
	f := &p.factoring
	if p.problem.simulates || l.Lower != nil || p.problem.set.HasNaN(l.Mean) {
		return p, nil
	}
	if f.tensors == nil {
		g := graph.Of(p.problem.graph)
		f.tensors = slices.DeleteFunc(graph.Needed(g.LossFor(p.problem.data.Labels().Width())), func(n *graph.Node) bool { return n.Op != graph.Parameter })
	}
	f.next = f.next[:0]
	for _, t := range f.tensors {
		f.next = append(f.next, l.noiseOf(t))
	}
	if f.rank != l.Rank || !slices.Equal(f.noise, f.next) {
		if f.pool, err = p.newFactored(l.Rank); err != nil {
			f.rank = 0
			return nil, err
		}
		f.rank, f.noise, f.next = l.Rank, f.next, slices.Grow(f.noise, len(f.next))
	}
	if f.pool == nil || !f.pool.front.fits(samples) {
		return p, nil
	}
	f.pool.front.params = l.Mean
	return f.pool, nil
}

func (l *LowRank) noiseOf(t *graph.Node) tensorNoise {
	switch sigma := l.Sigma[t.Offset:][:t.Size()]; {
	case !bytes.Equal(memory.Bytes(sigma[1:]), memory.Bytes(sigma[:len(sigma)-1])):
		return anyNoise
	case sigma[0] == 0:
		return noNoise
	case len(t.Shape) > 1 && slices.Contains(l.Matrices, matrixOf(t)):
		return evenProducts
	}
	return anyNoise
}

func matrixOf(t *graph.Node) Matrix { return Matrix{t.Offset, t.Shape[0], t.Size() / t.Shape[0]} }

func (p *Pool) newFactored(rank int) (*Pool, error) {
	const leastRows, leastColumns = 4, 16 // for each product; below those, factors save nothing
	g, noise, readers := graph.Of(p.problem.graph), map[int]tensorNoise{}, map[int]int{}
	total := g.LossFor(p.problem.data.Labels().Width())
	for i, t := range p.factoring.tensors {
		noise[t.Offset] = p.factoring.next[i]
	}
	for _, n := range graph.Needed(total) {
		for _, arg := range n.Args {
			if arg.Op == graph.Parameter {
				readers[arg.Offset]++
			}
		}
	}
	moves := func(n *graph.Node) bool {
		return n.Op == graph.Parameter && (n.Offset >= p.Dim() || noise[n.Offset] != noNoise)
	}
	var b graph.Builder
	var factored []Matrix
	moving := graph.NewCut(total, moves).Moving
	roots := b.Rewrite([]*graph.Node{g.Output, total}, func(old *graph.Node, args []*graph.Node) *graph.Node {
		if old.Op != graph.Contract || old.Groups != 1 || moving[old.Args[0]] || args[1].Op != graph.Parameter {
			return nil
		}
		m := matrixOf(args[1])
		if noise[m.Offset] != evenProducts || readers[m.Offset] > 1 || m.Rows < leastRows*rank || m.Columns < leastColumns {
			return nil
		}
		sums := b.AddLowRank(old, args, g.Params, rank)
		factored, g.Params, noise[m.Offset] = append(factored, m), g.Params+rank*(m.Rows+m.Columns), noNoise
		return sums
	})
	if g.Output, g.Loss, g.SoftLoss = roots[0], roots[1], nil; factored == nil {
		return nil, nil
	}
	child, err := p.split(g, moves)
	if child == nil {
		return nil, err
	}
	if child.factored = factored; g.L1 == 0 && g.L2 == 0 { // A penalty needs the whole member.
		child.drawn = []plan.Span{}
		for _, n := range graph.Needed(graph.Of(child.problem.graph).Loss) {
			if n.Op == graph.Parameter && n.Offset < p.Dim() {
				child.drawn = append(child.drawn, plan.Span{Offset: n.Offset, Size: n.Size()})
			}
		}
	}
	child.problem.scanned = child.drawn
	return child, nil
}
