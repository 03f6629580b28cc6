package onnx

import (
	"bytes"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"

	"github.com/nograd-go/nograd/flat"
	"github.com/nograd-go/nograd/flat/onnx/internal/pb"
	"github.com/nograd-go/nograd/internal/files/array"
	"github.com/nograd-go/nograd/internal/memory"
)

// someBatches stand for a batch of any size. The later ones serve if a length has been mistaken for the batch's; see spread.
var someBatches = []int{3, 17, 31}

// A source is a file's graph, with what is known of it before it is converted.
type source struct {
	Options
	ports
	graph *pb.GraphProto
	opset int
	read  external
}

func convert(file []byte, read external, o Options) (result Imported, err error) {
	var m pb.ModelProto
	if (proto.UnmarshalOptions{DiscardUnknown: true}).Unmarshal(file, &m) != nil || len(m.GetGraph().GetOutput()) == 0 {
		return result, errors.New("is not an ONNX file, or is cut short")
	}
	s := source{Options: o, graph: m.GetGraph(), read: read}
	for _, set := range m.OpsetImport {
		if standard(set.GetDomain()) {
			s.opset = whole(float64(set.GetVersion()))
		}
	}
	switch nodes := s.graph.Node; {
	case s.opset < oldestOpset && slices.ContainsFunc(nodes, func(n *pb.NodeProto) bool { return standard(n.GetDomain()) }):
		return result, fmt.Errorf("has opset %d; expected %d or later", s.opset, oldestOpset)
	case len(nodes) > maxNodes:
		return result, fmt.Errorf("has %d nodes; the limit is %d", len(nodes), maxNodes)
	}
	if s.ports, err = portsOf(s.graph, o); err != nil {
		return result, err
	}
	result, copied, err := s.convert()
	if err != nil || !o.Tie || copied == nil {
		return result, err
	}
	for _, name := range copied {
		s.Whole = append(slices.Clip(s.Whole), name, strings.TrimSuffix(name, ".T"))
	}
	result, _, err = s.convert()
	return result, err
}

// convert also returns the names of the tensors that it has copied. A graph that leaves its batch open may still hold shapes that fit only one sample.
func (s *source) convert() (result Imported, copied []string, err error) {
	if s.batch > 0 {
		return s.convertWith(s.newConverter(s.batch))
	}
	var c *converter
	for _, batch := range someBatches {
		c = s.newConverter(batch)
		if result, copied, err = s.convertWith(c); err == nil {
			err = s.checkIgnoresSize(batch, result)
		}
		if err == nil || !c.guessed {
			break
		}
	}
	if c.failure != nil && c.lacks == nil {
		if result, copied, cause := s.convertWith(s.newConverter(1)); cause == nil {
			return result, copied, nil
		}
	}
	return result, copied, err
}

func (s *source) convertWith(c *converter) (Imported, []string, error) {
	input, output, err := c.run(s.graph, s.ports)
	if err != nil {
		return Imported{}, nil, err
	}
	result, copied, err := c.finish(input, output, s.Loss)
	result.Notes = append(s.notes(), result.Notes...)
	return result, copied, err
}

// checkIgnoresSize converts the graph again for another size of batch, if it could tell them apart.
func (s *source) checkIgnoresSize(batch int, first Imported) error {
	if !readsShapes(s.graph) {
		return nil
	}
	second, _, err := s.convertWith(s.newConverter(batch + 2))
	if err != nil {
		return nil //nolint:nilerr // It holds shapes that fit only some sizes.
	}
	if !sameModel(first, second) {
		return errors.New("computes with the size of its batch; expected each sample's output to depend on that sample alone")
	}
	return nil
}

func readsShapes(g *pb.GraphProto) bool {
	return slices.ContainsFunc(g.GetNode(), func(n *pb.NodeProto) bool {
		inner := slices.ContainsFunc(n.Attribute, func(a *pb.AttributeProto) bool { return readsShapes(a.GetG()) })
		return inner || n.GetOpType() == "Shape" || n.GetOpType() == "Size"
	})
}

func sameModel(first, second Imported) bool {
	a, _ := first.Model.MarshalText() // Two failures would also be equal.
	b, _ := second.Model.MarshalText()
	return bytes.Equal(a, b) && bytes.Equal(memory.Bytes(first.Params), memory.Bytes(second.Params))
}

func (c *converter) finish(input, output *value, loss flat.Loss) (Imported, []string, error) {
	last, dropped := output, ""
	for isReshape(last) {
		last = last.inputs[0]
	}
	if of, ok := c.logits[last]; ok && loss.Kind == flat.CrossEntropy && of.classes == output.shape[0] {
		output, dropped = c.as(of.logits, output.shape), "Softmax"
	} else if l, ok := last.layer.(flat.Activate); ok && l.Act == flat.Sigmoid && loss.Kind == flat.BinaryCrossEntropy {
		output, dropped = c.as(last.inputs[0], output.shape), "Sigmoid"
	}
	if c.memories != nil { // Their next values may be later.
		output = c.newValue(value{inputs: []*value{output}, shape: output.shape, layer: flat.Activate{}})
	}
	result, copied, err := assemble(input, output, c.memories)
	if err == nil && !reflect.ValueOf(loss).IsZero() {
		result.Model, err = result.Model.WithLoss(loss)
	}
	if dropped != "" {
		result.Notes = append(result.Notes, fmt.Sprintf("leaving out the last %s, which %s applies itself; the model's outputs are logits", dropped, loss.Kind))
	}
	if c.foldedNorms {
		result.Notes = append(result.Notes, "the exporter has folded batch norms into the layers before them, so a result will not load into the module; to keep them, export with dynamo=False and do_constant_folding=False")
	}
	if c.fixed != nil {
		result.Notes = append(result.Notes, "the numbers of "+array.List(c.fixed)+" have become constants or part of other tensors, so they are no parameters of their own")
	}
	return result, copied, err
}
