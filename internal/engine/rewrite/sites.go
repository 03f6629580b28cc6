package rewrite

import (
	"slices"

	"github.com/nograd-go/nograd/internal/engine/graph"
	"github.com/nograd-go/nograd/internal/engine/scalar"
)

// These bound the graphs for parameters that are moved themselves: those for bands, and the others.
const maxBandSites, maxLooseSites = 16, 8

// Weights that more layers than this share are moved themselves, as are those of a layer within a scan.
const maxReaders = 4

// A Site is a set of units that node perturbation moves, one at a time.
type Site struct {
	Units int

	// The units are the outputs of a layer, or the inputs of the next one if there is a shortcut to that.
	Layer        *graph.Node
	Weight, Bias *graph.Node // a Parameter or a View of one; nil unless the site finds its slopes
	Shortcut     *Shortcut
	scaled       bool // each unit moves by the step times its own size

	// Or else they are these parameters, which are called loose.
	Indices []int32
	tensors map[int]bool // that hold them, by offset
	band    *band        // in place of those, if they are the weights of some channels

	Pass *Pass // which neighbouring sites may share

	// Moved is the port in which a pass moves one of a layer's outputs. With a shortcut it is a single number:
	// the moved unit's element of its source. The unit's column of weights then follows the model's parameters.
	Moved int
}

// ShareOfLayer returns the share of its layer's channels that a site stands for. That is 1 unless it is a band.
func (s *Site) ShareOfLayer() float64 {
	if s.band == nil {
		return 1
	}
	return float64(s.band.count) / float64(s.band.layer.Shape[0])
}

// tensorOf returns the Parameter, or the View of one with no element twice, of which n is at most a copy.
// Else it returns nil.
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

// findSites returns sites that cover each free parameter on which the loss depends.
func findSites(loss *graph.Node, frozen Mask) (sites []*Site) {
	nodes := graph.Needed(loss)
	layers := layerSites(nodes)
	free := func(t *graph.Node) bool { return t != nil && frozen.frees(t.Base().Offset, t.Base().Size()) }

	// A tensor is loose if anything reads it but a layer that takes it as its weight or bias.
	var loose []looseTensor
	isLoose := map[int]bool{}
	for _, n := range nodes {
		for i, arg := range n.Args {
			t := tensorOf(arg)
			if free(t) && tensorOf(n) == nil && (layers[n] == nil || i == 0) && !isLoose[t.Base().Offset] {
				loose = append(loose, looseTensor{t.Base(), n})
				isLoose[t.Base().Offset] = true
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
		s := layers[n]
		if s == nil {
			continue
		}
		s.Weight, s.Bias = owned(s.Weight), owned(s.Bias)
		if s.Weight != nil || s.Bias != nil {
			sites = append(sites, s)
		}
	}
	banded, loose := bandSites(loose, nodes, frozen)
	return slices.Concat(sites, banded, looseSites(loose, frozen))
}

// layerSites returns a site for each linear layer whose outputs are worth moving.
func layerSites(nodes []*graph.Node) map[*graph.Node]*Site {
	readers := map[*graph.Node]int{}
	for _, n := range nodes {
		if n.Op == graph.Contract && tensorOf(n.Args[1]) != nil {
			readers[tensorOf(n.Args[1]).Base()]++
		}
	}
	layers := map[*graph.Node]*Site{}
	for _, n := range nodes {
		if n.Op != graph.Contract && !n.Tokens || n.Within != nil {
			continue
		}
		if weight := tensorOf(n.Args[1]); weight != nil && readers[weight.Base()] <= maxReaders {
			layers[n] = layerSite(n, nodes)
		}
	}
	return layers
}

// layerSite returns nil if the layer's weights are better moved themselves. The noise
// of an estimate grows with the number of units, and a convolution has more outputs than weights.
func layerSite(layer *graph.Node, nodes []*graph.Node) *Site {
	s := &Site{Layer: layer, Weight: tensorOf(layer.Args[1]), Shortcut: findShortcut(layer, nodes), Units: layer.Size()}
	if len(layer.Args) > 2 {
		s.Bias = tensorOf(layer.Args[2])
	}
	if s.Shortcut != nil {
		s.Units = s.Shortcut.input.Size()
	} else if s.Units > layer.Args[1].Size() {
		return nil
	}
	return s
}

type looseTensor struct{ tensor, firstReader *graph.Node }

// bandSites gives a site to each band of the convolutions that have bands, and returns the other tensors too.
func bandSites(loose []looseTensor, nodes []*graph.Node, frozen Mask) (sites []*Site, others []looseTensor) {
	bandsOf := map[*graph.Node][]*band{}
	for _, l := range loose {
		if bandsOf[l.firstReader] != nil {
			continue
		}
		if len(sites)+maxBands <= maxBandSites {
			bandsOf[l.firstReader] = findBands(l.firstReader, nodes)
		}
		if bandsOf[l.firstReader] == nil {
			others = append(others, l)
		}
		for _, d := range bandsOf[l.firstReader] {
			s := &Site{band: d}
			for _, t := range d.tensors(new(graph.Builder)) {
				s.addFree(t, frozen)
			}
			if s.Units > 0 {
				sites = append(sites, s)
			}
		}
	}
	return sites, others
}

// addFree makes a tensor's free parameters units of the site.
func (s *Site) addFree(tensor *graph.Node, frozen Mask) {
	for k := tensor.Offset; k < tensor.Offset+tensor.Size(); k++ {
		if frozen.frees(k, 1) {
			s.Indices = append(s.Indices, int32(k))
		}
	}
	s.Units = len(s.Indices)
}

// looseSites puts together tensors that one node reads first, and then neighbours,
// since the passes of a site all start at its first reader.
func looseSites(loose []looseTensor, frozen Mask) (sites []*Site) {
	sameReader := func(a, b looseTensor) bool { return a.firstReader == b.firstReader }
	readers := len(slices.CompactFunc(slices.Clone(loose), sameReader))
	reader := -1
	for i, l := range loose {
		if i == 0 || !sameReader(l, loose[i-1]) {
			reader++
		}
		if reader*min(readers, maxLooseSites)/readers == len(sites) {
			sites = append(sites, &Site{tensors: map[int]bool{}})
		}
		s := sites[len(sites)-1]
		s.addFree(l.tensor, frozen)
		s.tensors[l.tensor.Offset] = true
	}
	return sites
}
