package flat

import (
	"fmt"
	"maps"
	"slices"

	"go.yaml.in/yaml/v4"

	"github.com/nograd-go/nograd/internal/spelling"
)

// Sources returns the names that tensors had where the model came from, such as "features.0.weight", by their own names.
func (m *Model) Sources() map[string]string { return maps.Clone(m.sources) }

// WithSources returns the model with such names, which need not be complete. [Model.Mask] and package weights know them too.
func (m *Model) WithSources(sources map[string]string) (*Model, error) {
	owners := map[string]string{}
	for _, name := range slices.Sorted(maps.Keys(sources)) {
		if _, ok := m.tensors[name]; !ok {
			return nil, fmt.Errorf("sources: %w", spelling.Unknown("tensor", name, slices.Sorted(maps.Keys(m.tensors))))
		}
		if other, taken := owners[sources[name]]; taken {
			return nil, fmt.Errorf("sources: %s and %s both have the name %s", other, name, spelling.Quote(sources[name]))
		}
		owners[sources[name]] = name
	}
	changed := *m
	if changed.sources = nil; len(sources) > 0 {
		changed.sources = maps.Clone(sources)
	}
	return &changed, nil
}

func decodeSources(model *Model, n *yaml.Node) (*Model, error) {
	entries, err := decodeNames("sources", n, "{dense1.weight: head.weight}")
	if err != nil {
		return nil, err
	}
	sources := map[string]string{}
	for _, e := range entries {
		text, ok := textOf(e.value)
		if sources[e.word] = text; !ok {
			return nil, mismatch("an entry of sources", e.value, "a tensor's name")
		}
	}
	if model, err = model.WithSources(sources); err != nil {
		return nil, &lineError{n.Line, err}
	}
	return model, nil
}

func (m *Model) encodeSources() *yaml.Node {
	if m.sources == nil {
		return nil
	}
	all := &yaml.Node{Kind: yaml.MappingNode}
	for _, t := range m.Tensors() {
		if source, ok := m.sources[t.Name]; ok {
			all.Content = append(all.Content, textValue{&t.Name}.encode(), textValue{&source}.encode())
		}
	}
	return all
}
