package flat

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/nograd-go/nograd/internal/engine/graph"
	"github.com/nograd-go/nograd/internal/spelling"
)

// Memory gives what a later layer gave at the step before, and zeros at the first step. It ignores its input.
// With a [Formula] after it, it makes a recurrent cell of the user's own. Its state lasts as that of an [RNN] does.
type Memory struct {
	Shape Shape
	Next  string // the layer whose output it holds at the next step, which has as many values
	Act   Activation
	Name  string
	From  string
}

func (l Memory) form() form {
	return form{kind: "memory", layer: &l, name: &l.Name, from: &l.From, act: &l.Act, settings: []setting{
		{key: "shape", value: shapeValue{&l.Shape}, required: true},
		{key: "next", value: textValue{&l.Next}, required: true},
	}}
}

func (l Memory) resolve(Shape) (Node, error) {
	if err := l.Shape.check("shape"); err != nil {
		return Node{}, settingError{"shape", err}
	}
	l.Shape = slices.Clone(l.Shape)
	return Node{Layer: l, Out: slices.Clone(l.Shape)}, nil
}

func (l Memory) build(s site) (*graph.Node, error) {
	if s.chain.depth > 1 {
		return nil, errors.New("a memory cannot lie in a block; put it before that, and read it by name")
	}
	now := s.Own(s.Broadcast(s.Number(0), l.Shape))
	s.chain.open = append(s.chain.open, openMemory{l, len(s.chain.memories)})
	s.chain.memories = append(s.chain.memories, graph.Carry{Now: now})
	return now, nil
}

// An openMemory is a layer whose next value is not known until all layers are.
type openMemory struct {
	Memory
	place int // among the builder's memories
}

func (b *builder) closeMemories() error {
	for _, l := range b.open {
		var err error
		next, ok := b.outputs[l.Next]
		if !ok {
			err = fmt.Errorf("next must name a layer: %w", spelling.Unknown("name", l.Next, slices.Sorted(maps.Keys(b.outputs))))
		} else if next.value.Size() != l.Shape.Size() {
			err = fmt.Errorf("next is %s, whose output is %v; expected %v", next.layer, Shape(next.value.Shape), l.Shape)
		}
		if err != nil {
			return fmt.Errorf("layer %d (%s): %w", b.numbers[l.Name], l.Name, err)
		}
		b.memories[l.place].Next = b.graph.Reshape(next.value, l.Shape)
	}
	return nil
}
