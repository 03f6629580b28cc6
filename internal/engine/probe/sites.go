// Package probe estimates how a loss slopes with every parameter, from forward passes alone.
//
// A site is a set of units: the outputs of a linear layer, or some parameters. A pass moves one unit, and runs again only
// what follows it. Each sample's own change of loss says which way its unit should go. For outputs,
// an outer product with the layer's inputs turns that into the slopes of its weights.
package probe

import (
	"slices"

	"github.com/nograd-go/nograd/internal/engine/graph"
	"github.com/nograd-go/nograd/internal/engine/scalar"
)

// maxLooseSites bounds the programs for parameters that are moved themselves.
const maxLooseSites = 8

// Weights that more layers than this share, as the steps of a recurrent one do, are moved themselves.
const maxReaders = 4

type site struct {
	// The units are the outputs of a layer, or the inputs of the next one if there is a shortcut to that.
	layer        *graph.Node
	weight, bias *graph.Node // a Parameter or a View of one; nil unless the site finds its slopes
	shortcut     *shortcut

	// Or else they are the free ones among these parameters, which are called loose.
	tensors map[int]bool // by offset
	indices []int32

	units, passes int
	stride        int // between the units of successive passes; it has no factor in common with their number

	probe
	product
}

// tensorOf returns the Parameter, or the View of one with no element twice, of which n is at most a copy. Else it returns nil.
func tensorOf(n *graph.Node) *graph.Node {
	if n.Op == graph.Map && n.Func == scalar.Identity && !n.PerSample() {
		n = n.Args[0]
	}
	for axis, s := range n.Strides {
		if s.Step == 0 && n.Shape[axis] > 1 {
			return nil
		}
	}
	if n.Base().Op != graph.Parameter {
		return nil
	}
	return n
}

// placeOf returns where an element of a tensor lies in the vector.
func placeOf(tensor *graph.Node, i int) int { return tensor.Base().Offset + tensor.Source(i) }

// findSites returns sites that cover each free parameter on which the loss depends. Frozen may be empty.
func findSites(loss *graph.Node, frozen []bool) (sites []*site) {
	nodes, layers := graph.Needed(loss), map[*graph.Node]*site{}
	free := func(t *graph.Node) bool {
		return t != nil && (len(frozen) == 0 || slices.Contains(frozen[t.Base().Offset:][:t.Base().Size()], false))
	}
	readers := map[*graph.Node]int{}
	for _, n := range nodes {
		if n.Op == graph.Contract && tensorOf(n.Args[1]) != nil {
			readers[tensorOf(n.Args[1]).Base()]++
		}
	}
	var loose []looseTensor
	isLoose := map[int]bool{}
	for _, n := range nodes {
		if (n.Op == graph.Contract || n.Op == graph.Lookup) && tensorOf(n.Args[1]) != nil && readers[tensorOf(n.Args[1]).Base()] <= maxReaders {
			layers[n] = layerSite(n, nodes)
		}
		for i, arg := range n.Args {
			if t := tensorOf(arg); free(t) && tensorOf(n) == nil && (layers[n] == nil || i == 0) && !isLoose[t.Base().Offset] {
				loose, isLoose[t.Base().Offset] = append(loose, looseTensor{t.Base(), n}), true
			}
		}
	}
	owned := func(t *graph.Node) *graph.Node {
		if !free(t) || isLoose[t.Base().Offset] {
			return nil
		}
		return t
	}
	for _, n := range nodes {
		if s := layers[n]; s != nil {
			if s.weight, s.bias = owned(s.weight), owned(s.bias); s.weight != nil || s.bias != nil {
				sites = append(sites, s)
			}
		}
	}
	return append(sites, looseSites(loose, frozen)...)
}

// layerSite returns nil if the layer's weights are better moved themselves. The noise
// of an estimate grows with the number of units, and a convolution has more outputs than weights.
func layerSite(layer *graph.Node, nodes []*graph.Node) *site {
	s := &site{layer: layer, weight: tensorOf(layer.Args[1]), shortcut: findShortcut(layer, nodes), units: layer.Size()}
	if len(layer.Args) > 2 {
		s.bias = tensorOf(layer.Args[2])
	}
	if s.shortcut != nil {
		s.units = s.shortcut.input.Size()
	} else if s.units > layer.Args[1].Size() {
		return nil
	}
	return s
}

type looseTensor struct{ tensor, firstReader *graph.Node }

// looseSites puts together tensors that one node reads first, and then neighbours, since the passes of a site all start at its first reader.
func looseSites(loose []looseTensor, frozen []bool) (sites []*site) {
	readers := len(slices.CompactFunc(slices.Clone(loose), func(a, b looseTensor) bool { return a.firstReader == b.firstReader }))
	reader := -1
	for i, l := range loose {
		if i == 0 || l.firstReader != loose[i-1].firstReader {
			reader++
		}
		if reader*min(readers, maxLooseSites)/readers == len(sites) {
			sites = append(sites, &site{tensors: map[int]bool{}})
		}
		s := sites[len(sites)-1]
		for k := l.tensor.Offset; k < l.tensor.Offset+l.tensor.Size(); k++ {
			if len(frozen) == 0 || !frozen[k] {
				s.indices = append(s.indices, int32(k))
			}
		}
		s.tensors[l.tensor.Offset], s.units = true, len(s.indices)
	}
	return sites
}

// unit returns the one that a pass moves in a turn. All have their turn before any has a second.
func (s *site) unit(turn int64, pass int) int {
	n := int64(s.units)
	return int((turn%n*int64(s.passes) + int64(pass)) % n * int64(s.stride) % n)
}

// goldenStride returns a stride that visits each of n units, and spreads any run of them evenly.
func goldenStride(n int) int {
	for stride := max(1, int(0.618*float64(n))); ; stride++ {
		a, b := n, stride
		for b != 0 {
			a, b = b, a%b
		}
		if a == 1 {
			return stride
		}
	}
}
