package gpu

import (
	"slices"

	"github.com/nograd-go/nograd/gpu/internal/cuda"
)

// A launch is one call of a kernel.
type launch struct {
	entry, blocks, members int
	args                   cuda.Args
}

// A run of launches that comes again becomes a CUDA graph, within these limits.
const leastReplayed, mostReplayed, mostGraphs = 3, 512, 256

// A replayer sends runs of launches to a driver. For one that it has sent before, it changes what differs, and launches a graph.
type replayer struct{ known []*recording }

type recording struct {
	launches []launch // as the graph has them
	graph    int      // or −1 until the run has come twice
}

func (r *replayer) send(card driver, launches []launch) error {
	sameKernels := func(known *recording) bool {
		return slices.EqualFunc(known.launches, launches, func(a, b launch) bool { return a.entry == b.entry })
	}
	if i := slices.IndexFunc(r.known, sameKernels); i >= 0 {
		return r.known[i].replay(card, launches)
	}
	if len(launches) >= leastReplayed && len(r.known) < mostGraphs {
		r.known = append(r.known, &recording{slices.Clone(launches), -1})
	}
	for _, l := range launches {
		if err := card.launch(l); err != nil {
			return err
		}
	}
	return nil
}

func (r *recording) replay(card driver, launches []launch) error {
	if r.graph < 0 {
		graph, err := card.record(r.launches)
		if err != nil {
			return err
		}
		r.graph = graph
	}
	for i, l := range launches {
		if l == r.launches[i] {
			continue
		}
		if err := card.amend(r.graph, i, l); err != nil {
			return err
		}
		r.launches[i] = l
	}
	return card.replay(r.graph)
}
