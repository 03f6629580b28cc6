package onnx

import (
	"errors"
	"math"

	"google.golang.org/protobuf/encoding/protowire"
)

// The field numbers here and in tensor.go are those of onnx.proto.

var errMalformed = errors.New("is not an ONNX file, or is cut short")

// A field is one value in a message.
type field struct {
	number protowire.Number
	value  uint64
	data   []byte
}

// decoder keeps the first error of all the messages that it walks.
type decoder struct{ err error }

func (d *decoder) fields(message []byte) func(func(field) bool) {
	return func(yield func(field) bool) {
		for len(message) > 0 && d.err == nil {
			number, kind, n := protowire.ConsumeTag(message)
			size := protowire.ConsumeFieldValue(number, kind, message[max(0, n):])
			if n < 0 || size < 0 {
				d.err = errMalformed
				return
			}
			f := field{number: number, data: message[n : n+size]}
			switch message = message[n+size:]; kind {
			case protowire.VarintType:
				f.value, _ = protowire.ConsumeVarint(f.data)
			case protowire.BytesType:
				f.data, _ = protowire.ConsumeBytes(f.data)
			}
			if !yield(f) {
				return
			}
		}
	}
}

// appendInts takes a repeated integer, packed or not.
func (d *decoder) appendInts(dst []int64, f field) []int64 {
	for data := f.data; len(data) > 0; {
		v, n := protowire.ConsumeVarint(data)
		if n < 0 {
			d.err = errMalformed
			break
		}
		dst, data = append(dst, int64(v)), data[n:]
	}
	return dst
}

// first returns the message that a path of field numbers leads to.
func (d *decoder) first(message []byte, path ...protowire.Number) []byte {
	if len(path) == 0 {
		return message
	}
	for f := range d.fields(message) {
		if f.number == path[0] {
			return d.first(f.data, path[1:]...)
		}
	}
	return nil
}

type graph struct {
	opset        int64
	nodes        []*node
	initializers map[string][]byte // TensorProtos
	inputs       []port
	outputs      []port
}

// A port is an input or output of the graph. A length that is not a number is zero.
type port struct {
	name  string
	shape []int64
}

type node struct {
	op, name        string
	inputs, outputs []string
	attributes      map[string]attribute
}

// An attribute has single numbers as lists of one.
type attribute struct {
	ints   []int64
	floats []float32
	text   string
	tensor []byte
}

func parse(file []byte) (*graph, error) {
	d, g := new(decoder), &graph{initializers: map[string][]byte{}}
	for f := range d.fields(file) {
		if f.number == 8 && standard(string(d.first(f.data, 1))) {
			if version := d.appendInts(nil, field{data: d.first(f.data, 2)}); len(version) == 1 {
				g.opset = version[0]
			}
		}
	}
	for f := range d.fields(d.first(file, 7)) {
		switch f.number {
		case 1:
			g.nodes = append(g.nodes, d.node(f.data))
		case 5:
			g.initializers[string(d.first(f.data, 8))] = f.data
		case 11:
			g.inputs = append(g.inputs, d.port(f.data))
		case 12:
			g.outputs = append(g.outputs, d.port(f.data))
		}
	}
	if d.err == nil && len(g.outputs) == 0 {
		return nil, errMalformed
	}
	return g, d.err
}

func standard(domain string) bool { return domain == "" || domain == "ai.onnx" }

func (d *decoder) port(message []byte) port {
	p := port{name: string(d.first(message, 1))}
	for dim := range d.fields(d.first(message, 2, 1, 2)) {
		p.shape = append(p.shape, append(d.appendInts(nil, field{data: d.first(dim.data, 1)}), 0)[0])
	}
	return p
}

func (d *decoder) node(message []byte) *node {
	n := &node{op: string(d.first(message, 4)), name: string(d.first(message, 3)), attributes: map[string]attribute{}}
	if domain := string(d.first(message, 7)); !standard(domain) {
		n.op = domain + "." + n.op
	}
	for f := range d.fields(message) {
		switch f.number {
		case 1:
			n.inputs = append(n.inputs, string(f.data))
		case 2:
			n.outputs = append(n.outputs, string(f.data))
		case 5:
			n.attributes[string(d.first(f.data, 1))] = d.attribute(f.data)
		}
	}
	return n
}

func (d *decoder) attribute(message []byte) (a attribute) {
	for f := range d.fields(message) {
		switch f.number {
		case 2, 7:
			for data := f.data; len(data) >= 4; data = data[4:] {
				bits, _ := protowire.ConsumeFixed32(data)
				a.floats = append(a.floats, math.Float32frombits(bits))
			}
		case 3, 8:
			a.ints = d.appendInts(a.ints, f)
		case 4:
			a.text = string(f.data)
		case 5:
			a.tensor = f.data
		}
	}
	return a
}

// input returns "" for one that is absent.
func (n *node) input(i int) string {
	if i < len(n.inputs) {
		return n.inputs[i]
	}
	return ""
}

// A writer may leave out a zero, so an attribute with no value is zero.

func (n *node) integer(name string, otherwise int64) int64 {
	if a, ok := n.attributes[name]; ok {
		return append(a.ints, 0)[0]
	}
	return otherwise
}

func (n *node) number(name string, otherwise float32) float32 {
	if a, ok := n.attributes[name]; ok {
		return append(a.floats, 0)[0]
	}
	return otherwise
}
