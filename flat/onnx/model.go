package onnx

import (
	"bytes"
	"errors"
	"fmt"
	"reflect"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/nograd-go/nograd/flat"
	"github.com/nograd-go/nograd/flat/onnx/internal/pb"
	"github.com/nograd-go/nograd/internal/files/array"
	"github.com/nograd-go/nograd/internal/memory"
)

func convert(file []byte, read external, o Options) (result Imported, err error) {
	var m pb.ModelProto
	if (proto.UnmarshalOptions{DiscardUnknown: true}).Unmarshal(file, &m) != nil || len(m.GetGraph().GetOutput()) == 0 {
		return result, errors.New("is not an ONNX file, or is cut short")
	}
	g, opset := m.GetGraph(), 0
	for _, set := range m.OpsetImport {
		if standard(set.GetDomain()) {
			opset = whole(float64(set.GetVersion()))
		}
	}
	inputs, outputs := portsOf(g)
	switch {
	case opset < oldestOpset && slices.ContainsFunc(g.Node, func(n *pb.NodeProto) bool { return standard(n.GetDomain()) }):
		return result, fmt.Errorf("has opset %d; expected %d or later", opset, oldestOpset)
	case len(g.Node) > maxNodes:
		return result, fmt.Errorf("has %d nodes; the limit is %d", len(g.Node), maxNodes)
	case len(inputs) != 1 || len(outputs) != 1:
		return result, fmt.Errorf("has the inputs %s and the outputs %s; expected one of each, beside a classifier's labels", namesOf(inputs), namesOf(outputs))
	}
	batches, shape, err := shapeOf(inputs[0])
	if err != nil {
		return result, err
	}
	again := func(batch int) (Imported, error) {
		c := newConverter(opset, batch, read, o.AllNamed)
		output, err := c.run(g, inputs[0], shape, outputs[0].GetName())
		if err != nil {
			return Imported{}, err
		}
		return c.finish(output, o.Loss)
	}
	for _, batch := range batches {
		c := newConverter(opset, batch, read, o.AllNamed)
		output, cause := c.run(g, inputs[0], shape, outputs[0].GetName())
		if cause == nil {
			result, err = c.finish(output, o.Loss)
			if err == nil && !c.ignoresBatchSize(g, result, again) {
				err = errors.New("computes with the size of its batch; expected each sample's output to depend on that sample alone")
			}
			return result, err
		}
		if err == nil {
			err = cause
		}
		if len(c.lacks) > 0 {
			break
		}
	}
	return result, err
}

func namesOf(ports []*pb.ValueInfoProto) string {
	var names []string
	for _, port := range ports {
		names = append(names, port.GetName())
	}
	return "[" + array.List(names) + "]"
}

// portsOf leaves out inputs that have a default, and outputs that are labels, unless all are.
func portsOf(g *pb.GraphProto) (inputs, outputs []*pb.ValueInfoProto) {
	stored := map[string]bool{}
	for _, t := range g.Initializer {
		stored[t.GetName()] = true
	}
	inputs = slices.DeleteFunc(slices.Clone(g.Input), func(p *pb.ValueInfoProto) bool { return stored[p.GetName()] })
	outputs = slices.DeleteFunc(slices.Clone(g.Output), func(p *pb.ValueInfoProto) bool {
		kind := p.GetType().GetTensorType().GetElemType()
		return integerSizes[int(kind)] != 0 || kind == int32(pb.TensorProto_STRING)
	})
	if len(outputs) == 0 {
		outputs = g.Output
	}
	return inputs, outputs
}

// shapeOf also returns the sizes of batch to try. A graph that leaves that open may still hold shapes that fit only one sample.
func shapeOf(input *pb.ValueInfoProto) (batches []int, shape flat.Shape, err error) {
	for _, dim := range input.GetType().GetTensorType().GetShape().GetDim() {
		shape = append(shape, whole(float64(dim.GetDimValue())))
	}
	const mostBatch = 1 << 16
	if len(shape) < 2 || slices.Min(shape[1:]) < 1 || shape[0] > mostBatch {
		return nil, nil, fmt.Errorf("its input has the shape %.80s; expected a batch axis, and then fixed lengths (0 stands for a name)", shape)
	}
	if batches = []int{shape[0]}; shape[0] < 1 {
		batches = []int{someBatch, 1}
	}
	_, err = flat.New(shape[1:], flat.Flatten{})
	return batches, shape[1:], err
}

// ignoresBatchSize converts the graph again for another size of batch, if it could tell them apart.
func (c *converter) ignoresBatchSize(g *pb.GraphProto, first Imported, again func(batch int) (Imported, error)) bool {
	if c.batch != someBatch || !slices.ContainsFunc(g.Node, func(n *pb.NodeProto) bool { return n.GetOpType() == "Shape" || n.GetOpType() == "Size" }) {
		return true
	}
	second, err := again(someBatch + 2)
	if err != nil {
		return true
	}
	a, _ := first.Model.MarshalText() // Two failures would also be equal.
	b, _ := second.Model.MarshalText()
	return bytes.Equal(a, b) && bytes.Equal(memory.Bytes(first.Params), memory.Bytes(second.Params))
}

func (c *converter) finish(output *value, loss flat.Loss) (Imported, error) {
	last, dropped := output, ""
	for isReshape(last) {
		last = last.inputs[0]
	}
	if of, ok := c.logits[last]; ok && loss.Kind == flat.CrossEntropy && of.classes == output.shape[0] {
		output, dropped = c.as(of.logits, output.shape), "Softmax"
	} else if l, ok := last.layer.(flat.Activate); ok && l.Act == flat.Sigmoid && loss.Kind == flat.BinaryCrossEntropy {
		output, dropped = c.as(last.inputs[0], output.shape), "Sigmoid"
	}
	result, err := assemble(output)
	if err == nil && !reflect.ValueOf(loss).IsZero() {
		result.Model, err = result.Model.WithLoss(loss)
	}
	if dropped != "" {
		result.Notes = append(result.Notes, fmt.Sprintf("leaving out the last %s, which %s applies itself; the model's outputs are logits", dropped, loss.Kind))
	}
	if c.foldedNorms {
		result.Notes = append(result.Notes, "the exporter has folded batch norms into convolutions, so a result will not load into the module; to keep them, export with dynamo=False and do_constant_folding=False")
	}
	if c.fixed != nil {
		result.Notes = append(result.Notes, "the numbers of "+array.List(c.fixed)+" have become constants or part of other tensors, so they are no parameters of their own")
	}
	return result, err
}
