package flat

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/nograd-go/nograd/internal/engine/graph"
	"github.com/nograd-go/nograd/internal/spelling"
)

// A builder chains layers into a Model. It checks the limits after each, so
// that no input can run up much time or memory before it is refused.
type builder struct {
	model      Model
	graph      graph.Builder
	last       *graph.Node       // the next layer's input
	outputs    map[string]output // by every name that reads one
	namer      namer
	numbers    map[string]int // each layer's position from 1, by name
	statistics int
	codeBytes  int
	depth      int
	suffix     string // of the names within repeats
	memories   []graph.Carry
	open       []openMemory
}

// An output is that of a layer, which later ones can read.
type output struct {
	layer string // its name in the model, which in a repeat has a suffix
	value *graph.Node
}

// inputName always means the model's input, whatever a layer is called.
const inputName = "input"

func newBuilder(input Shape) (*builder, error) {
	if err := input.check("input"); err != nil {
		return nil, err
	}
	b := &builder{model: Model{tensors: map[string]Tensor{}, input: slices.Clone(input)}, namer: namer{}, numbers: map[string]int{}}
	b.last = b.graph.Input(input)
	b.model.sample = b.last
	b.outputs = map[string]output{inputName: {inputName, b.last}}
	return b, nil
}

// extend places layers one after another.
func (b *builder) extend(layers []Layer) (nodes []Node, err error) {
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
	given := *f.name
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
	for _, name := range []string{given, *f.name} {
		if name != "" && name != inputName {
			b.outputs[name] = output{*f.name, b.last}
		}
	}
	return n, err
}

// find returns the latest output of that name, for a setting.
func (b *builder) find(key, name string) (output, error) {
	o, ok := b.outputs[name]
	if !ok {
		return o, settingError{key, fmt.Errorf("%s must name the input or an earlier layer: %w", key, spelling.Unknown("name", name, slices.Sorted(maps.Keys(b.outputs))))}
	}
	return o, nil
}

func (b *builder) checkName(name string) error {
	unfit := func(r rune) bool { return r == ' ' || r == utf8.RuneError || !unicode.IsPrint(r) }
	if len(name) > maxNameBytes || strings.ContainsFunc(name, unfit) {
		return settingErrorf("name", "name is %s; expected up to %d bytes of printable UTF-8 without spaces", spelling.Quote(name), maxNameBytes)
	}
	if other, taken := b.numbers[name]; taken {
		return settingErrorf("name", "the name %s is taken by layer %d; give one of the two another name", spelling.Quote(name), other)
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
	if *f.from != "" {
		from, err := b.find("from", *f.from)
		if err != nil {
			return Node{}, err
		}
		*f.from, b.last = from.layer, from.value
	}
	n, err := f.layer.resolve(b.last.Shape)
	if err != nil {
		return n, err
	}
	n.Name, n.From, n.Act, n.In = *f.name, *f.from, act, b.last.Shape
	s := site{Builder: &b.graph, x: b.last, node: &n, chain: b}
	if s.tensors, err = b.reserve(&n); err != nil {
		return n, err
	}
	out, err := n.Layer.build(s)
	if err != nil {
		return n, err
	}
	if l, ok := n.Layer.(block); ok {
		n.Layer = l.around(layersOf(n.Body), layersOf(n.Shortcut))
	}
	b.last, n.Out = act.apply(s.Builder, out), out.Shape
	return n, nil
}

// reserve checks a node against the model's limits, and gives its tensors their places.
func (b *builder) reserve(n *Node) (tensors []*graph.Node, err error) {
	if n.Out != nil {
		if err := n.Out.check("its output"); err != nil {
			return nil, err
		}
	}
	if l, ok := n.Layer.(calibrated); ok {
		if b.statistics += l.statistics(); b.statistics > maxStatistics {
			return nil, fmt.Errorf("too many means and deviations; the limit is %d in a model", maxStatistics)
		}
	}
	if err := b.model.reserve(n); err != nil {
		return nil, err
	}
	for _, t := range n.Tensors {
		tensors = append(tensors, b.graph.Parameter(t.Shape, t.Offset))
	}
	return tensors, nil
}

// reserve puts a node's tensors at the end of the vector of a model that is being made.
func (m *Model) reserve(n *Node) error {
	for i := range n.Tensors {
		t := &n.Tensors[i]
		if graph.Exceeds(t.Shape, maxParameters-m.length) {
			return fmt.Errorf("its %s %v takes the model past the limit of %d parameters", t.Name, t.Shape, maxParameters)
		}
		t.Name, t.Offset = n.Name+"."+t.Name, m.length
		m.tensors[t.Name] = *t
		m.length += t.Shape.Size()
	}
	return nil
}

func (b *builder) build(layers []Layer) (model *Model, err error) {
	if len(layers) == 0 {
		return nil, errors.New("the model has no layers; expected at least one")
	}
	if b.model.nodes, err = b.extend(layers); err != nil {
		return nil, err
	}
	if err := b.closeMemories(); err != nil {
		return nil, err
	}
	b.model.holder = graph.Hold(graph.Graph{Params: b.model.length, Output: b.graph.ForEachSample(b.last), Memories: b.memories})
	return new(b.model), nil
}

// A namer counts the layers of each type, to give them their default names.
type namer map[string]int

func (n namer) next(kind string) string {
	n[kind]++
	return kind + strconv.Itoa(n[kind])
}
