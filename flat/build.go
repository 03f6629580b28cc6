package flat

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

// A builder chains layers into a Model. It checks the limits after each, so
// that no input can run up much time or memory before it is refused.
type builder struct {
	model      Model
	shape      Shape // of the next layer's input
	namer      namer
	numbers    map[string]int // each layer's position from 1, by name
	statistics int
}

func newBuilder(input Shape) (*builder, error) {
	if err := input.check("input"); err != nil {
		return nil, err
	}
	return &builder{
		model:   Model{tensors: map[string]Tensor{}},
		shape:   slices.Clone(input),
		namer:   namer{},
		numbers: map[string]int{},
	}, nil
}

func (b *builder) add(layer Layer) error {
	number := len(b.model.nodes) + 1
	if number > maxLayers {
		return fmt.Errorf("too many layers; the limit is %d", maxLayers)
	}
	if layer == nil {
		return fmt.Errorf("layer %d is nil", number)
	}
	f := layer.form()
	if name := b.namer.next(f.kind); *f.name == "" {
		*f.name = name
	}
	if err := b.checkName(*f.name); err != nil {
		return fmt.Errorf("layer %d: %w", number, err)
	}
	if err := b.place(f); err != nil {
		return fmt.Errorf("layer %d (%s): %w", number, *f.name, err)
	}
	b.numbers[*f.name] = number
	return nil
}

func (b *builder) checkName(name string) error {
	unfit := func(r rune) bool { return r == ' ' || r == utf8.RuneError || !unicode.IsPrint(r) }
	if len(name) > maxNameBytes || strings.ContainsFunc(name, unfit) {
		return settingErrorf("name", "name is %s; expected up to %d bytes of printable UTF-8 without spaces", quote(name), maxNameBytes)
	}
	if other, taken := b.numbers[name]; taken {
		return settingErrorf("name", "the name %s is taken by layer %d; give one of the two another name", quote(name), other)
	}
	return nil
}

// place puts a layer at the end of the chain, and its tensors at the end of the vector.
func (b *builder) place(f form) error {
	if !f.act.valid() {
		return fmt.Errorf("act is %v; expected one of %s", *f.act, strings.Join(activationNames, ", "))
	}
	n, err := f.layer.resolve(b.shape)
	if err != nil {
		return err
	}
	if err := n.Out.check("its output"); err != nil {
		return err
	}
	if l, ok := n.Layer.(calibrated); ok {
		if b.statistics += l.statistics(); b.statistics > maxStatistics {
			return fmt.Errorf("too many means and deviations; the limit is %d in a model", maxStatistics)
		}
	}
	n.Name, n.Act, n.In = *f.name, *f.act, b.shape
	m := &b.model
	for i := range n.Tensors {
		t := &n.Tensors[i]
		if t.Shape.exceeds(maxParameters - m.length) {
			return fmt.Errorf("its %s %v takes the model past the limit of %d parameters", t.Name, t.Shape, maxParameters)
		}
		t.Name, t.Offset = n.Name+"."+t.Name, m.length
		m.tensors[t.Name] = *t
		m.length += t.Shape.Size()
	}
	m.nodes, b.shape = append(m.nodes, n), n.Out
	return nil
}

func (b *builder) finish() (*Model, error) {
	if len(b.model.nodes) == 0 {
		return nil, errors.New("the model has no layers; expected at least one")
	}
	model := b.model
	return &model, nil
}

// A namer counts the layers of each type, to give them their default names.
type namer map[string]int

func (n namer) next(kind string) string {
	n[kind]++
	return kind + strconv.Itoa(n[kind])
}
