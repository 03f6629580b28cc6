package onnx

import (
	"errors"
	"fmt"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/nograd-go/nograd/flat"
	"github.com/nograd-go/nograd/flat/onnx/internal/pb"
)

func convert(file []byte, read external, loss flat.Loss) (result Imported, err error) {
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
		return result, fmt.Errorf("has %d inputs and %d outputs; expected one of each, beside a classifier's labels", len(inputs), len(outputs))
	}
	batches, shape, err := shapeOf(inputs[0])
	if err != nil {
		return result, err
	}
	for _, batch := range batches {
		c := newConverter(opset, batch, read)
		output, cause := c.run(g, inputs[0], shape, outputs[0].GetName())
		if cause == nil {
			return c.finish(output, loss)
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

func (c *converter) finish(output *value, loss flat.Loss) (result Imported, err error) {
	last := output
	for isReshape(last) && loss.Kind == flat.BinaryCrossEntropy {
		last = last.inputs[0]
	}
	if logits := c.logits[last]; logits != nil && loss.Kind == flat.CrossEntropy {
		output, result.Dropped = logits, "Softmax"
	} else if l, ok := last.layer.(flat.Activate); ok && l.Act == flat.Sigmoid && loss.Kind == flat.BinaryCrossEntropy {
		output, result.Dropped = c.as(last.inputs[0], output.shape), "Sigmoid"
	}
	if result.Model, result.Params, err = assemble(output); err == nil && loss != (flat.Loss{}) {
		result.Model, err = result.Model.WithLoss(loss)
	}
	result.FoldedNorms = c.foldedNorms
	return result, err
}
