package flat

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"go.yaml.in/yaml/v4"

	"github.com/nograd-go/nograd/internal/spelling"
)

var schemeNames = []string{He: "he", Glorot: "glorot", Normal: "normal"}

// A paramsValue is the params of a formula, a simulator or a loss in a model file.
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
	if isList(n) {
		p.Shape, err = decodeShape(name, n)
		return p, err
	}
	if !isMapping(n) { // A bare number could be meant as a length or as a value.
		return p, mismatch(name, n, "a shape such as [3, 4], or settings such as {init: 0.5}")
	}
	settings, err := decodeMapping(n)
	if err != nil {
		return p, err
	}
	if prior := settings.get("prior"); prior != nil && strings.Count(target(prior).Value, "(") > strings.Count(target(prior).Value, ")") {
		return p, mismatch("prior", prior, `quotes around it, as in prior: "normal(0, 5)", since YAML ends it at the comma`)
	}
	if err := settings.allow("parameter key", "shape", "init", "lower", "upper", "integer", "prior"); err != nil {
		return p, err
	}
	if shape := settings.get("shape"); shape != nil {
		if p.Shape, err = decodeShape(name, shape); err != nil {
			return p, err
		}
	}
	if prior := settings.get("prior"); prior != nil {
		if err := (textValue{&p.Prior}).decode("prior", prior); err != nil {
			return p, err
		}
	}
	if integer := settings.get("integer"); integer != nil {
		if err := (switchValue{&p.Integer}).decode("integer", integer); err != nil {
			return p, err
		}
	}
	if err := p.decodeInit(settings.get("init")); err != nil {
		return p, err
	}
	if p.Lower, err = p.decodeEntries("lower", settings.get("lower")); err != nil {
		return p, err
	}
	p.Upper, err = p.decodeEntries("upper", settings.get("upper"))
	return p, err
}

// decodeShape never returns nil without an error.
func decodeShape(name string, n *yaml.Node) (Shape, error) {
	if isList(n) && len(target(n).Content) == 0 {
		return Shape{}, nil
	}
	return decodeInts("the shape of "+name, n, 1)
}

func (p *Param) decodeInit(n *yaml.Node) (err error) {
	if n == nil {
		return nil
	}
	if text, _ := textOf(n); isList(n) || decimal.MatchString(text) {
		p.Init = Constant
		p.Values, err = p.decodeEntries("init", n)
	} else if p.Init = He + Scheme(slices.Index(schemeNames[He:], spelling.Fold(text))); p.Init < He {
		err = mismatch("init", n, "a number, a list of numbers, he, glorot or normal")
	}
	return err
}

// decodeEntries reads a number, or lists of the parameter's shape. If that is not yet known, the lists give it.
func (p *Param) decodeEntries(key string, n *yaml.Node) ([]float64, error) {
	if n == nil {
		return nil, nil
	}
	var shape Shape
	level := []*yaml.Node{n}
	for isList(level[0]) && len(shape) <= maxRank {
		shape = append(shape, len(target(level[0]).Content))
		var next []*yaml.Node
		for _, list := range level {
			if items := target(list).Content; len(items) == 0 || len(items) != shape[len(shape)-1] || len(next) > maxListed {
				return nil, mismatch(key, list, fmt.Sprintf("lists of one length, with 1 to %d numbers in all", maxListed))
			}
			next = append(next, target(list).Content...)
		}
		level = next
	}
	if p.Shape == nil {
		p.Shape = shape
	} else if shape != nil && !slices.Equal(shape, p.Shape) {
		return nil, mismatch(key, n, fmt.Sprintf("one number, or a list of the shape %v", []int(p.Shape)))
	}
	values := make([]float64, len(level))
	for i, item := range level {
		var err error
		if values[i], err = decodeBound(key, item); err != nil {
			return nil, err
		}
	}
	return values, nil
}

// maxListed bounds the numbers in one setting, which YAML's aliases could multiply.
const maxListed = 1 << 20

// decodeBound is decodeNumber that also takes an infinity, as YAML, Python or JSON spells it.
func decodeBound(key string, n *yaml.Node) (float64, error) {
	text, _ := textOf(n)
	switch word := strings.TrimLeft(strings.ToLower(text), "+-."); {
	case word != "inf" && word != "infinity":
		return decodeNumber(key, n)
	case text[0] == '-':
		return math.Inf(-1), nil
	}
	return math.Inf(1), nil
}

func (v paramsValue) encode() *yaml.Node {
	if len(*v.params) == 0 {
		return nil
	}
	all := &yaml.Node{Kind: yaml.MappingNode, Style: yaml.FlowStyle}
	for _, p := range *v.params {
		all.Content = append(all.Content, textValue{&p.Name}.encode(), p.encode())
	}
	return all
}

func (p Param) encode() *yaml.Node {
	shape := encodeList(p.Shape, encodeInt)
	if p.Init == p.defaultInit() && p.Value == 0 && p.Values == nil && !p.bounded() && !p.Integer && p.Prior == "" {
		return shape
	}
	settings := &yaml.Node{Kind: yaml.MappingNode}
	put(settings, "shape", shape)
	switch {
	case p.Init != Constant:
		put(settings, "init", encodePlain(schemeNames[p.Init]))
	case p.Values != nil:
		put(settings, "init", encodeEntries(p.Values, p.Shape))
	default:
		put(settings, "init", encodeNumber(p.Value))
	}
	put(settings, "lower", encodeEntries(p.Lower, p.Shape))
	put(settings, "upper", encodeEntries(p.Upper, p.Shape))
	put(settings, "integer", switchValue{&p.Integer}.encode())
	if p.Prior != "" {
		put(settings, "prior", textValue{&p.Prior}.encode())
	}
	return settings
}

// encodeEntries returns nil if there are no values.
func encodeEntries(values []float64, shape Shape) *yaml.Node {
	switch len(values) {
	case 0:
		return nil
	case 1:
		return encodeBound(values[0])
	}
	return encodeLists(values, shape)
}

func encodeLists(values []float64, shape Shape) *yaml.Node {
	if len(shape) == 0 {
		return encodeBound(values[0])
	}
	rows := slices.Collect(slices.Chunk(values, len(values)/shape[0]))
	return encodeList(rows, func(row []float64) *yaml.Node { return encodeLists(row, shape[1:]) })
}

func encodeBound(x float64) *yaml.Node {
	switch {
	case math.IsInf(x, 1):
		return encodePlain(".inf")
	case math.IsInf(x, -1):
		return encodePlain("-.inf")
	}
	return encodeNumber(x)
}
