package rewrite

import (
	"bytes"
	"slices"

	"github.com/nograd-go/nograd/internal/engine/graph"
	"github.com/nograd-go/nograd/internal/engine/scalar"
	"github.com/nograd-go/nograd/internal/memory"
)

// Noise is how a tensor differs among the members of a population.
type Noise uint8

// The kinds of noise.
const (
	NoNoise      Noise = iota
	AnyNoise           // of which nothing is known
	LowRankNoise       // a sum of products a·bᵀ, for a matrix with one sigma
)

// A Matrix is a part of the parameter vector, in row-major order.
type Matrix struct{ Offset, Rows, Columns int }

// MatrixOf returns a Parameter of one axis or more as a matrix, with a row for each entry of the first.
func MatrixOf(tensor *graph.Node) Matrix {
	return Matrix{tensor.Offset, tensor.Shape[0], tensor.Size() / tensor.Shape[0]}
}

// NoiseOf returns how a Parameter differs among members that have those deviations. isLowRank tells of its matrix.
func NoiseOf(tensor *graph.Node, sigma []float32, isLowRank func(Matrix) bool) Noise {
	sigma = sigma[tensor.Offset:][:tensor.Size()]
	even := bytes.Equal(memory.Bytes(sigma[1:]), memory.Bytes(sigma[:len(sigma)-1]))
	switch {
	case even && sigma[0] == 0:
		return NoNoise
	case even && len(tensor.Shape) > 1 && isLowRank(MatrixOf(tensor)):
		return LowRankNoise
	}
	return AnyNoise
}

// Factored is a graph for members whose matrices are a mean plus Σᵣ aᵣ·bᵣᵀ. It runs a block of members at a time.
//
// The back reads a member's parameters, apart from the Matrices, and after those its vectors a: for each matrix,
// one for each product. The front reads the mean, and from Back.Params on the block's vectors b: for each matrix and
// each stream of noise, one for each product. The back reads its own stream's features from the Picked table.
type Factored struct {
	Split
	Matrices []Matrix // that are never formed
	Streams  int      // in a block; the two members of a mirrored pair share one
}

// Factorize gives factors in place of weights to the layers whose inputs are the same for all members. Later layers'
// weights are formed, which costs less than their factors would for each sample. The noise is by the offset of
// a tensor. Factorize reports false if no layer gains.
func Factorize(g graph.Graph, rank int, noise map[int]Noise) (Factored, bool) {
	if g.Episode != nil {
		return Factored{}, false
	}
	layers := firstLayers(g.Loss, rank, noise)
	if layers == nil {
		return Factored{}, false
	}
	f := Factored{Streams: blockStreams(layers, rank)}
	modelParams, backParams := g.Params, g.Params
	for _, layer := range layers {
		m := MatrixOf(layer.Args[1])
		f.Matrices = append(f.Matrices, m)
		backParams += rank * m.Rows
	}

	var b graph.Builder
	next := factors{left: modelParams, right: backParams, rank: rank, streams: f.Streams}
	g = rebuild(&b, g, func(old *graph.Node, args []*graph.Node) *graph.Node {
		if !slices.Contains(layers, old) {
			return nil
		}
		sums := next.addTo(&b, old, args)
		next.skip(MatrixOf(args[1]))
		return sums
	})
	g.Params = next.right

	// The factored matrices now stand for their means, and the vectors b are the same throughout a block.
	g = freezeExcept(g, func(tensor *graph.Node) bool {
		if tensor.Offset >= modelParams {
			return tensor.Offset < backParams
		}
		factored := slices.ContainsFunc(f.Matrices, func(m Matrix) bool { return m.Offset == tensor.Offset })
		return noise[tensor.Offset] != NoNoise && !factored
	})
	var ok bool
	f.Split, ok = Divide(g)
	f.Back.Params = backParams
	return f, ok
}

// Factors say where a member has the vectors of a matrix's noise, one for each product: those a, and those b.
type Factors struct {
	Matrix
	Left, Right int
}

// FactorizeApart is [Factorize] for members that each take the products with their own vectors b, and so need no blocks.
// The vectors follow the model's parameters. The matrices stand for their means, and are [graph.Frozen]. There are no factors if no layer gains.
func FactorizeApart(g graph.Graph, rank int, noise map[int]Noise) (_ graph.Graph, all []Factors) {
	layers, modelParams := firstLayers(g.Loss, rank, noise), g.Params
	var b graph.Builder
	end := modelParams
	g = rebuild(&b, g, func(old *graph.Node, args []*graph.Node) *graph.Node {
		if !slices.Contains(layers, old) {
			return nil
		}
		m := MatrixOf(args[1])
		all = append(all, Factors{m, end, end + rank*m.Rows})
		next := factors{left: end, right: end + rank*m.Rows, rank: rank}
		end += rank * (m.Rows + m.Columns)
		return next.addTo(&b, old, args)
	})
	g.Params = end
	return freezeExcept(g, func(tensor *graph.Node) bool {
		factored := slices.ContainsFunc(all, func(f Factors) bool { return f.Offset == tensor.Offset })
		return tensor.Offset >= modelParams || noise[tensor.Offset] != NoNoise && !factored
	}), all
}

// firstLayers returns the Contracts that are to get factors, in order.
func firstLayers(loss *graph.Node, rank int, noise map[int]Noise) (layers []*graph.Node) {
	const leastRows, leastColumns = 4, 16 // for each product; below those, factors save nothing
	nodes := graph.Needed(loss)
	readers := map[int]int{}
	for _, n := range nodes {
		for _, arg := range n.Args {
			if arg.Op == graph.Parameter {
				readers[arg.Offset]++
			}
		}
	}
	c := newCut(func(n *graph.Node) bool {
		return needsBatch(n) || n.Op == graph.Parameter && noise[n.Offset] != NoNoise
	}, loss)
	for _, n := range nodes {
		if n.Op != graph.Contract || n.Groups != 1 || c.moving[n.Args[0]] || n.Args[1].Op != graph.Parameter {
			continue
		}
		m := MatrixOf(n.Args[1])
		gains := m.Rows >= leastRows*rank && m.Columns >= leastColumns
		if gains && noise[m.Offset] == LowRankNoise && readers[m.Offset] == 1 {
			layers = append(layers, n)
		}
	}
	return layers
}

// blockStreams returns the size of a block. Each block computes the mean's sums again, so it should have about twice as
// many products with vectors b as there are such sums, if that does not make the features too many.
func blockStreams(layers []*graph.Node, rank int) int {
	const fewestStreams, mostStreams, mostProducts = 32, 256, 8192
	rows, products := 0, 0
	for _, layer := range layers {
		m := MatrixOf(layer.Args[1])
		rows += m.Rows
		products += rank * layer.Size() / m.Rows
	}
	return max(1, min(mostStreams, max(fewestStreams, 2*rows), mostProducts/products))
}

// factors say where the vectors of one matrix's noise lie among the parameters.
type factors struct {
	left, right int // the offsets of the vectors a, and of the vectors b
	rank        int
	streams     int // in a block, or 0 if each member has its own vectors b
}

// skip moves on to the factors that follow those of m.
func (f *factors) skip(m Matrix) {
	f.left += f.rank * m.Rows
	f.right += f.streams * f.rank * m.Columns
}

// addTo returns a layer's sums with Σᵣ aᵣ·bᵣᵀ added to its weights, without forming that matrix.
// The layer is a Contract with one group, whose arguments are given anew.
func (f *factors) addTo(b *graph.Builder, layer *graph.Node, args []*graph.Node) *graph.Node {
	dense := layer.Windows == nil
	apply := func(weights *graph.Node) *graph.Node {
		if dense {
			return b.Contract(args[0], weights, nil)
		}
		return b.Convolve(args[0], weights, nil, layer.Windows, 1)
	}
	sums := apply(args[1])
	channelAxis := 0
	if dense {
		channelAxis = len(sums.Shape) - 1
	}
	byChannel := func(x *graph.Node) *graph.Node {
		if dense || x.PerSample() {
			return x
		}
		return b.AlongFirst(x, sums)
	}

	// The products of the inputs with all the block's vectors b are one more layer.
	right := b.Parameter(slices.Concat([]int{max(1, f.streams) * f.rank}, layer.Taps()), f.right)
	products := b.MoveAxis(apply(right), channelAxis, 0)
	if f.streams > 0 {
		products = b.ShareOfMember(products, f.rank)
	}
	rows := args[1].Shape[0]
	for r := range f.rank {
		left := byChannel(b.Parameter([]int{rows}, f.left+r*rows))
		product := b.MoveAxis(b.Slice(products, 0, r, 1), 0, channelAxis)
		sums = b.Map(scalar.MulAdd, left, product, sums)
	}
	if len(args) > 2 {
		sums = b.Add(sums, byChannel(args[2]))
	}
	return sums
}
