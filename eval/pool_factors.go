package eval

import (
	"bytes"
	"cmp"
	"context"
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

// factors are those of a pool that runs a block of members at a time. The vectors a follow the parameters in a
// worker's buffer, and the block's vectors b follow those in the front's.
type factors struct {
	matrices []Matrix
	streams  int // of noise in a block
	block    LowRank
}

// evaluateFactored reports false if it leaves the population to be evaluated as any other.
func (p *Pool) evaluateFactored(ctx context.Context, l *LowRank, batch Batch, losses []float64) (done bool, err error) {
	if p.front != nil {
		p = p.parent
	}
	child, err := p.factorize(l)
	if child == nil || !child.front.fits(cmp.Or(len(batch.Samples), p.Samples())) {
		return false, err
	}
	f := child.factors
	copy(child.front.params, l.Mean)
	for f.block = *l; len(losses) > 0 && err == nil; f.block.First += f.block.Size {
		if f.block.Size = min(len(losses), f.streams); l.Mirrored {
			f.block.Size = min(len(losses), 2*f.streams-f.block.First%2)
		}
		f.block.drawRight(child.front.params[child.problem.dim:], f.matrices, f.streams)
		err, losses = child.evaluate(ctx, &f.block, batch, losses[:f.block.Size]), losses[f.block.Size:]
	}
	return true, err
}

// factorize returns the pool for the population, or nil if no layer gets factors.
func (p *Pool) factorize(l *LowRank) (_ *Pool, err error) {
	f := &p.factoring
	if p.problem.simulates || l.Lower != nil || p.problem.set.HasNaN(l.Mean) {
		return nil, nil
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
	g, noise := graph.Of(p.problem.graph), map[int]tensorNoise{}
	total := g.LossFor(p.problem.data.Labels().Width())
	for i, t := range p.factoring.tensors {
		noise[t.Offset] = p.factoring.next[i]
	}
	layers := firstLayers(total, noise, rank)
	if layers == nil {
		return nil, nil
	}
	f, dim, rows, products := new(factors), p.Dim(), 0, 0
	for _, layer := range layers {
		m := matrixOf(layer.Args[1])
		f.matrices, noise[m.Offset] = append(f.matrices, m), noNoise
		dim, rows, products = dim+rank*m.Rows, rows+m.Rows, products+rank*layer.Size()/m.Rows
	}
	// Each block computes the mean's sums again, so it should have about as many products, if those are not too large.
	const mostProducts = 8192
	f.streams = max(1, min(128, max(32, rows), mostProducts/products))

	var b graph.Builder
	at := graph.Factors{Left: p.Dim(), Right: dim, Rank: rank, Members: f.streams}
	roots := b.Rewrite([]*graph.Node{g.Output, total}, func(old *graph.Node, args []*graph.Node) *graph.Node {
		if !slices.Contains(layers, old) {
			return nil
		}
		sums, m := b.AddLowRank(old, args, at), matrixOf(args[1])
		at.Left, at.Right = at.Left+rank*m.Rows, at.Right+f.streams*rank*m.Columns
		return sums
	})
	g.Output, g.Loss, g.SoftLoss, g.Params = roots[0], roots[1], nil, at.Right
	child, err := p.split(g, dim, func(n *graph.Node) bool {
		return n.Op == graph.Parameter && (noise[n.Offset] != noNoise || n.Offset >= p.Dim() && n.Offset < dim)
	})
	if child == nil {
		return nil, err
	}
	if child.factors, child.front.params = f, make([]float32, at.Right); g.L1 == 0 && g.L2 == 0 { // A penalty needs the whole member.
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

// firstLayers returns those that are to get factors, in order. The noise is by the offset of a tensor.
func firstLayers(loss *graph.Node, noise map[int]tensorNoise, rank int) (layers []*graph.Node) {
	const leastRows, leastColumns = 4, 16 // for each product; below those, factors save nothing
	nodes, readers := graph.Needed(loss), map[int]int{}
	for _, n := range nodes {
		for _, arg := range n.Args {
			if arg.Op == graph.Parameter {
				readers[arg.Offset]++
			}
		}
	}
	moving := graph.NewCut(loss, func(n *graph.Node) bool {
		return n.Op == graph.Parameter && noise[n.Offset] != noNoise || n.Op == graph.Average || n.Op == graph.Input && n.Table == graph.Labels
	}).Moving
	for _, n := range nodes {
		if n.Op != graph.Contract || n.Groups != 1 || moving[n.Args[0]] || n.Args[1].Op != graph.Parameter {
			continue
		}
		if m := matrixOf(n.Args[1]); noise[m.Offset] == evenProducts && readers[m.Offset] == 1 && m.Rows >= leastRows*rank && m.Columns >= leastColumns {
			layers = append(layers, n)
		}
	}
	return layers
}
