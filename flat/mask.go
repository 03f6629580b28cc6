package flat

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/nograd-go/nograd/internal/files/array"
	"github.com/nograd-go/nograd/internal/spelling"
)

// Mask marks the parameters of the named layers, blocks and tensors, such as
// "conv1" or "conv1.bias", or else of the modules in its [Model.Sources]. "source:conv1" always means such a module.
// As search.Config.Frozen, it freezes them.
func (m *Model) Mask(names ...string) ([]bool, error) {
	var known []string
	tensors, twice := map[string][]Tensor{}, map[string]bool{}
	add := func(name string, within []Tensor) {
		_, twice[name] = tensors[name]
		if tensors[name] = within; len(within) > 0 {
			known = append(known, name)
		}
	}
	for _, node := range flatten(nil, m.owners()) {
		add(node.Name, node.AllTensors())
		for _, t := range node.Tensors {
			add(t.Name, []Tensor{t})
		}
	}
	inherited := map[string][]Tensor{}
	for _, t := range m.Tensors() {
		for name := m.sources[t.Name]; name != ""; name = name[:max(0, strings.LastIndexAny(name, "./"))] {
			inherited[name] = append(inherited[name], t)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(inherited)) {
		if _, own := tensors[name]; !own {
			add(name, inherited[name])
		}
		if _, own := tensors["source:"+name]; !own {
			tensors["source:"+name] = inherited[name]
		}
	}
	mask := make([]bool, m.length)
	for _, name := range names {
		chosen, ok := tensors[name]
		switch {
		case !ok:
			return nil, spelling.Unknown("layer or tensor", name, known)
		case twice[name]:
			return nil, fmt.Errorf("%s is both a layer and a tensor; rename the layer", name)
		case len(chosen) == 0:
			return nil, fmt.Errorf("the layer %s has no parameters; expected one that has", name)
		}
		for _, t := range chosen {
			for i := range t.Shape.Size() {
				mask[t.Offset+i] = true
			}
		}
	}
	return mask, nil
}

// AllTensors returns a layer's tensors, or those of all layers in a block, in the order of the vector.
func (n Node) AllTensors() []Tensor {
	tensors := cloneTensors(n.Tensors)
	for _, inner := range slices.Concat(n.Body, n.Shortcut) {
		tensors = append(tensors, inner.AllTensors()...)
	}
	return tensors
}

// Names returns that of each parameter in the vector, such as "dense1.weight[2,0]", or "loss.noise" for a single number.
func (m *Model) Names() []string {
	names := make([]string, 0, m.length)
	for _, t := range m.Tensors() {
		for i := range t.Shape.Size() {
			index := ""
			if len(t.Shape) > 0 {
				index = strings.ReplaceAll(fmt.Sprint(array.Position(t.Shape, i)), " ", ",")
			}
			names = append(names, t.Name+index)
		}
	}
	return names
}
