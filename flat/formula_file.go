package flat

import (
	"maps"
	"slices"
	"strings"

	"go.yaml.in/yaml/v4"

	"github.com/nograd-go/nograd/internal/spelling"
)

// These are the settings of formulas in a model file.

type codeValue struct{ code *string }

func (v codeValue) decode(key string, n *yaml.Node) error {
	if isList(n) {
		return mismatch(key, n, "text, so put quotes around code that starts with [")
	}
	if _, ok := textOf(n); !ok {
		return mismatch(key, n, "a formula such as tanh(x)")
	}
	*v.code = target(n).Value
	return nil
}

func (v codeValue) encode() *yaml.Node {
	n := textValue{v.code}.encode()
	if strings.Contains(*v.code, "\n") {
		n.Style = yaml.LiteralStyle
	}
	return n
}

// codeLine returns the line of the file that holds a line of the code. Only after | do the two advance together.
func codeLine(code *yaml.Node, line int) int {
	if code = target(code); code.Style&yaml.LiteralStyle != 0 {
		return code.Line + line
	}
	return code.Line
}

var schemeNames = []string{He: "he", Glorot: "glorot", Normal: "normal"}

type paramsValue struct{ params *[]Param }

func (v paramsValue) decode(key string, n *yaml.Node) error {
	entries, err := decodeNames(key, n, "{W: [3, 4], b: [3]}")
	if err != nil {
		return err
	}
	for _, e := range entries {
		p, err := decodeParam(e.word, e.value)
		if err != nil {
			return err
		}
		if p, err = p.resolve(); err != nil {
			return &lineError{e.key.Line, err}
		}
		*v.params = append(*v.params, p)
	}
	return nil
}

func decodeParam(name string, n *yaml.Node) (p Param, err error) {
	p.Name, name = name, "the parameter "+spelling.Clip(name, 40)
	shape, settings := n, mapping(nil)
	if isMapping(n) {
		if settings, err = decodeMapping(n); err != nil {
			return p, err
		}
		if err := settings.allow("parameter key", "shape", "init"); err != nil {
			return p, err
		}
		shape = settings.get("shape")
	}
	switch {
	case shape == nil || shape == n && !isList(n): // A bare number could be meant as a length or as a value.
		return p, mismatch(name, n, "a shape such as [3, 4], or {shape: [1], init: 0.5}")
	case !isList(shape) || len(target(shape).Content) > 0:
		if p.Shape, err = decodeInts("the shape of "+name, shape, 1); err != nil {
			return p, err
		}
	}
	if start := settings.get("init"); start != nil {
		if text, _ := textOf(start); decimal.MatchString(text) {
			p.Init = Constant
			p.Value, err = decodeNumber("init", start)
		} else if p.Init = He + Scheme(slices.Index(schemeNames[He:], spelling.Fold(text))); p.Init < He {
			err = mismatch("init", start, "a number, he, glorot or normal")
		}
	}
	return p, err
}

func (v paramsValue) encode() *yaml.Node {
	if len(*v.params) == 0 {
		return nil
	}
	all := &yaml.Node{Kind: yaml.MappingNode, Style: yaml.FlowStyle}
	for _, p := range *v.params {
		value := encodeList(p.Shape, encodeInt)
		if p.Init != p.defaultInit() || p.Value != 0 {
			shape, start := value, encodeNumber(p.Value)
			if p.Init != Constant {
				start = encodePlain(schemeNames[p.Init])
			}
			value = &yaml.Node{Kind: yaml.MappingNode}
			put(value, "shape", shape)
			put(value, "init", start)
		}
		all.Content = append(all.Content, textValue{&p.Name}.encode(), value)
	}
	return all
}

type readsValue struct{ reads *map[string]string }

func (v readsValue) decode(key string, n *yaml.Node) error {
	entries, err := decodeNames(key, n, "{h: h-2}")
	if err != nil {
		return err
	}
	*v.reads = map[string]string{}
	for _, e := range entries {
		layer, ok := textOf(e.value)
		if !ok {
			return mismatch("an entry of "+key, e.value, "a layer's name")
		}
		(*v.reads)[e.word] = layer
	}
	return nil
}

func (v readsValue) encode() *yaml.Node {
	if len(*v.reads) == 0 {
		return nil
	}
	all := &yaml.Node{Kind: yaml.MappingNode, Style: yaml.FlowStyle}
	for _, name := range slices.Sorted(maps.Keys(*v.reads)) {
		all.Content = append(all.Content, textValue{&name}.encode(), textValue{new((*v.reads)[name])}.encode())
	}
	return all
}

// A targetsValue says what a formula's labels are: classes, or a number of values.
type targetsValue struct{ loss *Loss }

func (v targetsValue) decode(key string, n *yaml.Node) (err error) {
	text, _ := textOf(n)
	if decimal.MatchString(text) {
		v.loss.Targets, err = decodeInt(key, n, 1)
	} else if v.loss.Classes = spelling.Fold(text) == "classes"; !v.loss.Classes {
		err = mismatch(key, n, "classes, or the number of values in a label")
	}
	return err
}

func (v targetsValue) encode() *yaml.Node {
	if v.loss.Classes {
		return encodePlain("classes")
	}
	return countValue{&v.loss.Targets, 0}.encode()
}
