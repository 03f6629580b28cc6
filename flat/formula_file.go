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
