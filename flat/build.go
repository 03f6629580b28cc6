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
	depth      int
	suffix     string // of the names within repeats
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

// chain places layers one after another.
func (b *builder) chain(layers []Layer) (nodes []Node, err error) {
	if b.depth++; b.depth > maxDepth {
		return nil, fmt.Errorf("its blocks are nested too deep; the limit is %d", maxDepth-1)
	}
	for _, layer := range layers {
		n, err := b.add(layer)
		if from, ok := layer.(located); ok && err != nil {
			err = from.source.locate(err)
		}
		if err != nil {
			return nil, blamed{err}
		}
		nodes = append(nodes, n)
	}
	b.depth--
	return nodes, nil
}

// A blamed error already names its layer, so the blocks around that add nothing.
type blamed struct{ error }

func (e blamed) Unwrap() error { return e.error }

func (b *builder) add(layer Layer) (Node, error) {
	number := len(b.numbers) + 1
	if number > maxLayers {
		return Node{}, fmt.Errorf("too many layers; the limit is %d, with repeats unrolled", maxLayers)
	}
	if layer == nil {
		return Node{}, fmt.Errorf("layer %d is nil", number)
	}
	f := layer.form()
	if name := b.namer.next(f.kind); *f.name == "" {
		*f.name = name
	} else {
		*f.name += b.suffix
	}
	if err := b.checkName(*f.name); err != nil {
		return Node{}, fmt.Errorf("layer %d: %w", number, err)
	}
	b.numbers[*f.name] = number
	n, err := b.place(f)
	if _, ok := err.(blamed); err != nil && !ok {
		err = fmt.Errorf("layer %d (%s): %w", number, *f.name, err)
	}
	return n, err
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
func (b *builder) place(f form) (Node, error) {
	var act Activation
	if f.act != nil {
		act = *f.act
	}
	if !act.valid() {
		return Node{}, fmt.Errorf("act is %v; expected one of %s", act, strings.Join(activationNames, ", "))
	}
	n, err := f.layer.resolve(b.shape)
	if err != nil {
		return n, err
	}
	n.Name, n.Act, n.In = *f.name, act, b.shape
	if l, ok := n.Layer.(block); ok {
		err := l.expand(b, &n)
		n.Layer, n.Out = l.around(layersOf(n.Body), layersOf(n.Shortcut)), b.shape
		return n, err
	}
	if err := n.Out.check("its output"); err != nil {
		return n, err
	}
	if l, ok := n.Layer.(calibrated); ok {
		if b.statistics += l.statistics(); b.statistics > maxStatistics {
			return n, fmt.Errorf("too many means and deviations; the limit is %d in a model", maxStatistics)
		}
	}
	m := &b.model
	for i := range n.Tensors {
		t := &n.Tensors[i]
		if t.Shape.exceeds(maxParameters - m.length) {
			return n, fmt.Errorf("its %s %v takes the model past the limit of %d parameters", t.Name, t.Shape, maxParameters)
		}
		t.Name, t.Offset = n.Name+"."+t.Name, m.length
		m.tensors[t.Name] = *t
		m.length += t.Shape.Size()
	}
	b.shape = n.Out
	return n, nil
}

func (b *builder) build(layers []Layer) (model *Model, err error) {
	if len(layers) == 0 {
		return nil, errors.New("the model has no layers; expected at least one")
	}
	if b.model.nodes, err = b.chain(layers); err != nil {
		return nil, err
	}
	return new(b.model), nil
}

// A namer counts the layers of each type, to give them their default names.
type namer map[string]int

func (n namer) next(kind string) string {
	n[kind]++
	return kind + strconv.Itoa(n[kind])
}
