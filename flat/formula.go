package flat

import (
	"fmt"
	"maps"
	"slices"

	"github.com/nograd-go/nograd/internal/engine/formula"
	"github.com/nograd-go/nograd/internal/engine/graph"
	"github.com/nograd-go/nograd/internal/spelling"
)

// Formula is a layer of the user's own, in the subset of Python that
// docs/formulas.md describes. Code reads its Params, the layer's input as x, the
// model's as input, and earlier layers by name. Its last line is the output.
type Formula struct {
	Code   string
	Params []Param // its tensors, in the order of the vector

	// Reads gives earlier layers other names in Code, such as "h" for "h-2".
	Reads map[string]string

	Act  Activation
	Name string
	From string
}

func (l Formula) form() form {
	return form{kind: "formula", layer: &l, name: &l.Name, from: &l.From, act: &l.Act, settings: []setting{
		{key: "params", value: paramsValue{&l.Params}, nullable: true},
		{key: "reads", value: readsValue{&l.Reads}, nullable: true},
		{key: "code", value: codeValue{&l.Code}, required: true},
	}}
}

func (l Formula) resolve(Shape) (n Node, err error) {
	params, taken := l.Params, map[string]bool{}
	l.Params, l.Reads = nil, maps.Clone(l.Reads)
	for _, p := range params {
		if p, err = p.resolve(); err != nil {
			return n, settingError{"params", err}
		}
		if taken[p.Name] {
			return n, settingErrorf("params", "two parameters are named %s", spelling.Quote(p.Name))
		}
		taken[p.Name], l.Params = true, append(l.Params, p)
		n.Tensors = append(n.Tensors, Tensor{Name: p.Name, Shape: slices.Clone(p.Shape)})
	}
	n.Layer = l
	return n, nil
}

// reserveOwn puts the tensors of a simulator or of a loss at the end of the vector of a model that is being made.
// It returns a node of that name, which holds them. The code reads the given names as something else.
func (m *Model) reserveOwn(name string, params []Param, given []string) (Node, error) {
	if slices.ContainsFunc(flatten(nil, m.nodes), func(n Node) bool { return n.Name == name }) {
		return Node{}, fmt.Errorf("a layer is named %s; give it another name", name)
	}
	own, err := Formula{Params: params, Name: name}.resolve(nil)
	if err != nil {
		return own, err
	}
	for _, p := range params {
		if slices.Contains(given, p.Name) {
			return own, settingErrorf("params", "a parameter is named %s, which a %s's code reads as something else", p.Name, name)
		}
	}
	own.Name = name
	err = m.reserve(&own)
	return own, err
}

func (l Formula) build(s site) (*graph.Node, error) {
	if s.chain.codeBytes += len(l.Code); s.chain.codeBytes > maxCodeBytes {
		return nil, fmt.Errorf("too much code; the limit is %d bytes in a model, with repeats unrolled", maxCodeBytes)
	}
	scope := &layerScope{own: values{"x": s.x}, outputs: s.chain.outputs, renamed: map[string]string{}}
	for _, name := range slices.Sorted(maps.Keys(l.Reads)) {
		o, err := s.chain.find("reads", l.Reads[name])
		if err != nil {
			return nil, err
		}
		if !formula.IsName(name) {
			return nil, settingErrorf("reads", "reads gives the name %s; expected letters, digits and underscores that are not a word of Python", spelling.Quote(name))
		}
		scope.own[name], scope.renamed[name] = o.value, o.layer
	}
	for i, p := range l.Params {
		scope.own[p.Name] = s.tensors[i]
	}
	result, err := formula.Build(s.Builder, l.Code, formula.Options{Scope: scope})
	if err != nil {
		return nil, err
	}
	if l.Reads = nil; len(scope.renamed) > 0 {
		l.Reads = scope.renamed
	}
	if s.node.Layer, s.node.products = l, result.MultiplyAdds; len(result.Node.Shape) == 0 {
		return s.Expand(result.Node, 0), nil
	}
	return result.Node, nil
}

// A layerScope notes which layers the code reads under other names than their
// own, as it does in a repeat. An unrolled model needs that to mean the same.
type layerScope struct {
	own     values
	outputs map[string]output
	renamed map[string]string
}

func (s *layerScope) Value(name string) *graph.Node {
	o, ok := s.outputs[name]
	if !ok || s.own[name] != nil {
		return s.own[name]
	}
	if o.layer != name {
		s.renamed[name] = o.layer
	}
	return o.value
}

func (s *layerScope) Names() []string {
	unfit := func(name string) bool { return !formula.IsName(name) || s.own[name] != nil }
	return append(s.own.Names(), slices.DeleteFunc(slices.Sorted(maps.Keys(s.outputs)), unfit)...)
}

func (l Formula) initialize(n Node, params []float32, s sampler) {
	for i, p := range l.Params {
		p.initialize(n.Tensors[i], params, s)
	}
}

func (Formula) multiplyAdds(n Node) int64 { return n.products }
