package flat

import (
	"slices"

	"go.yaml.in/yaml/v4"

	"github.com/nograd-go/nograd/internal/spelling"
)

// A setting is a key in a model file, bound to the Go field that it stands for.
// One list of settings serves both reading and writing.
type setting struct {
	key      string
	value    value
	required bool
	nullable bool // null asks for the default, as None does in PyTorch
}

// A value moves a field to and from a model file.
type value interface {
	// decode sets the field from n. The key is for error messages.
	decode(key string, n *yaml.Node) error

	// encode returns the field of a resolved layer or loss, or nil if it has
	// its default.
	encode() *yaml.Node
}

// fileSettings returns all keys that a layer may have, but for its type.
func (f form) fileSettings() []setting {
	settings := slices.Clip(f.settings)
	if f.act != nil {
		settings = append(settings, setting{key: "act", value: activationValue{f.act}})
	}
	return append(settings, setting{key: "name", value: textValue{f.name}}, setting{key: "from", value: textValue{f.from}})
}

// fileSettings returns all keys that a loss may have, but for its type.
func (l *Loss) fileSettings() []setting {
	var settings []setting
	for _, f := range l.factors() {
		settings = append(settings, setting{key: f.key, value: f})
	}
	return append(settings,
		setting{key: "targets", value: targetsValue{l}},
		setting{key: "params", value: paramsValue{&l.Params}, nullable: true},
		setting{key: "code", value: codeValue{&l.Code}})
}

// A countValue is a positive integer. Zero asks for the default in Go, but in
// a file it is a mistake.
type countValue struct {
	count    *int
	fallback int // zero if there is no default
}

func (v countValue) decode(key string, n *yaml.Node) (err error) {
	*v.count, err = decodeInt(key, n, 1)
	return err
}

func (v countValue) encode() *yaml.Node {
	if *v.count == v.fallback {
		return nil
	}
	return encodeInt(*v.count)
}

// An axisValue is a setting of a Window: one integer, or one for each axis.
type axisValue struct {
	field    windowField
	all      *int
	axes     *[]Window
	fallback int // the value that need not be written
}

func (v axisValue) decode(key string, n *yaml.Node) error {
	values, err := decodeInts(key, n, v.field.least)
	if err != nil {
		return err
	}
	if !isList(n) {
		*v.all = values[0]
		return nil
	}
	if *v.axes == nil {
		*v.axes = make([]Window, len(values))
	}
	if len(values) != len(*v.axes) {
		return errorAt(n, "%s is a list of %d; expected %d, like the layer's other lists", key, len(values), len(*v.axes))
	}
	for i, x := range values {
		*v.field.in(&(*v.axes)[i]) = x
	}
	return nil
}

func (v axisValue) encode() *yaml.Node {
	var values []int
	for _, w := range *v.axes {
		values = append(values, *v.field.in(&w))
	}
	return encodeBroadcast(values, v.fallback, encodeInt)
}

// A shapeValue is a list of lengths, or the length of the only axis.
type shapeValue struct{ shape *Shape }

func (v shapeValue) decode(key string, n *yaml.Node) (err error) {
	*v.shape, err = decodeInts(key, n, 1)
	return err
}

func (v shapeValue) encode() *yaml.Node { return encodeList(*v.shape, encodeInt) }

// A numberValue is a number with no default.
type numberValue struct{ number *float64 }

func (v numberValue) decode(key string, n *yaml.Node) (err error) {
	*v.number, err = decodeNumber(key, n)
	return err
}

func (v numberValue) encode() *yaml.Node { return encodeNumber(*v.number) }

// A numbersValue is one number, or a list of them.
type numbersValue struct {
	numbers  *[]float64
	fallback float64
}

func (v numbersValue) decode(key string, n *yaml.Node) (err error) {
	*v.numbers, err = decodeList(key, n, decodeNumber)
	return err
}

func (v numbersValue) encode() *yaml.Node {
	return encodeBroadcast(*v.numbers, v.fallback, encodeNumber)
}

func (f factor) decode(key string, n *yaml.Node) (err error) {
	*f.number, err = decodeNumber(key, n)
	if err == nil && f.fallback != 0 && *f.number <= 0 {
		return mismatch(key, n, "a positive number")
	}
	return err
}

func (f factor) encode() *yaml.Node {
	if *f.number == f.fallback {
		return nil
	}
	return encodeNumber(*f.number)
}

// A negatedValue is true by default, and its field says the opposite.
type negatedValue struct{ off *bool }

func (v negatedValue) decode(key string, n *yaml.Node) error {
	err := switchValue{v.off}.decode(key, n)
	*v.off = !*v.off
	return err
}

func (v negatedValue) encode() *yaml.Node {
	if !*v.off {
		return nil
	}
	return encodePlain("false")
}

// A switchValue is false unless the file says otherwise.
type switchValue struct{ on *bool }

func (v switchValue) decode(key string, n *yaml.Node) error {
	text, _ := textOf(n)
	switch spelling.Fold(text) {
	case "true", "yes", "on":
		*v.on = true
	case "false", "no", "off":
		*v.on = false
	default:
		return mismatch(key, n, "true or false")
	}
	return nil
}

func (v switchValue) encode() *yaml.Node {
	if !*v.on {
		return nil
	}
	return encodePlain("true")
}

type activationValue struct{ act *Activation }

func (v activationValue) decode(key string, n *yaml.Node) error {
	i, err := decodeName(key, n, "activation", activationNames)
	*v.act = Activation(i)
	return err
}

func (v activationValue) encode() *yaml.Node {
	if *v.act == Identity {
		return nil
	}
	return encodePlain(v.act.String())
}

type textValue struct{ text *string }

func (v textValue) decode(key string, n *yaml.Node) error {
	text, ok := textOf(n)
	if !ok {
		return mismatch(key, n, "a word")
	}
	*v.text = text
	return nil
}

func (v textValue) encode() *yaml.Node {
	if *v.text == "" {
		return nil
	}
	// Quotes keep a name such as null or 1e3 a string for every YAML reader.
	return &yaml.Node{Kind: yaml.ScalarNode, Style: yaml.DoubleQuotedStyle, Value: *v.text}
}
