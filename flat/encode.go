package flat

import (
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v4"
)

// MarshalText returns a model file that [Parse] reads back as an equal model.
// It is an error if the file would be larger than Parse accepts.
func (m *Model) MarshalText() ([]byte, error) {
	file := &yaml.Node{Kind: yaml.MappingNode}
	if m.input != nil {
		put(file, "input", encodeList(m.Input(), encodeInt))
	}
	put(file, "layers", encodeNodes(m.nodes, namer{}))
	put(file, "loss", encodeLoss(m.loss))
	if s, ok := m.Simulator(); ok {
		put(file, "simulator", s.encode())
	}
	if m.metrics != "" {
		put(file, metricsKey, codeValue{&m.metrics}.encode())
	}
	if m.logPrior != "" {
		put(file, "log_prior", codeValue{&m.logPrior}.encode())
	}
	put(file, "sources", m.encodeSources())

	text, err := yaml.Dump(file, yaml.WithLineWidth(-1), yaml.WithCompactSeqIndent(false))
	if err != nil {
		return nil, fmt.Errorf("writing the model file: %w", err)
	}
	if len(text) > maxFileBytes {
		return nil, fmt.Errorf("the model file would have %d bytes; the limit is %d", len(text), maxFileBytes)
	}
	return text, nil
}

func encodeNodes(nodes []Node, defaults namer) *yaml.Node {
	if len(nodes) == 0 {
		return nil
	}
	list := &yaml.Node{Kind: yaml.SequenceNode}
	for _, n := range nodes {
		f := n.Layer.form()
		if defaults.next(f.kind) == n.Name {
			*f.name = ""
		}
		layer := encodeTyped(f.kind, f.fileSettings())
		if n.Body != nil {
			layer.Style = 0
			put(layer, "layers", encodeNodes(n.Body, defaults))
			put(layer, "shortcut", encodeNodes(n.Shortcut, defaults))
		}
		list.Content = append(list.Content, layer)
	}
	return list
}

func encodeLoss(l Loss) *yaml.Node {
	switch {
	case l.Kind == 0:
		return nil
	case reflect.DeepEqual(l, Loss{Kind: l.Kind, Scale: 1, Delta: 1}):
		return encodePlain(l.Kind.String())
	default:
		return encodeTyped(l.Kind.String(), l.fileSettings())
	}
}

// encodeTyped returns {type: kind, ...} with the settings that differ from their defaults.
func encodeTyped(kind string, settings []setting) *yaml.Node {
	mapping := &yaml.Node{Kind: yaml.MappingNode, Style: yaml.FlowStyle}
	put(mapping, "type", encodePlain(kind))
	for _, s := range settings {
		value := s.value.encode()
		if put(mapping, s.key, value); value != nil && value.Style == yaml.LiteralStyle {
			mapping.Style = 0
		}
	}
	return mapping
}

// put adds an entry to a mapping, unless the value is nil.
func put(mapping *yaml.Node, key string, value *yaml.Node) {
	if value != nil {
		mapping.Content = append(mapping.Content, encodePlain(key), value)
	}
}

// encodeBroadcast returns a list if the values differ, and else their one
// value, or nil if that is the fallback.
func encodeBroadcast[T comparable](values []T, fallback T, encode func(T) *yaml.Node) *yaml.Node {
	switch {
	case slices.ContainsFunc(values, func(x T) bool { return x != values[0] }):
		return encodeList(values, encode)
	case values[0] != fallback:
		return encode(values[0])
	default:
		return nil
	}
}

func encodeList[T any](values []T, encode func(T) *yaml.Node) *yaml.Node {
	list := &yaml.Node{Kind: yaml.SequenceNode, Style: yaml.FlowStyle}
	for _, x := range values {
		list.Content = append(list.Content, encode(x))
	}
	return list
}

func encodeInt(n int) *yaml.Node { return encodePlain(strconv.Itoa(n)) }

func encodeNumber(x float64) *yaml.Node {
	text := strconv.FormatFloat(x, 'g', -1, 64)
	if !strings.Contains(text, ".") {
		// To YAML 1.1, and so to PyYAML, 1e-05 is a string and 1.0e-05 a number.
		text = strings.Replace(text, "e", ".0e", 1)
	}
	return encodePlain(text)
}

func encodePlain(text string) *yaml.Node { return &yaml.Node{Kind: yaml.ScalarNode, Value: text} }
