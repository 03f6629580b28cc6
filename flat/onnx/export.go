package onnx

import (
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/nograd-go/nograd/flat"
	"github.com/nograd-go/nograd/flat/onnx/internal/pb"
	"github.com/nograd-go/nograd/flat/onnx/internal/writer"
	"github.com/nograd-go/nograd/internal/engine/graph"
)

// Export writes a model's layers with a vector, as a graph of opset 18. Its "input" and its "output" have a batch of any size as their first axis.
// A recurrent model also has the input "state" and the output "next_state". A loss or a simulator is left out.
func Export(w io.Writer, model *flat.Model, params []float32) error {
	_, err := Preparation{}.Export(w, model, params)
	return err
}

// A Preparation is what an exported graph does to its input before the layers get it.
type Preparation struct {
	ChannelsLast flat.Shape // the shape of a sample whose last axis becomes the first, or nil
	Mean, Std    []float64  // for each value of the model's input after that, or nil

	Metadata map[string]string // goes into the file as it is
}

// Export is the function [Export] with the preparation. Its notes say, a line each, what a user of the file must know.
func (p Preparation) Export(w io.Writer, model *flat.Model, params []float32) (notes []string, err error) {
	policy := model.Policy()
	if err := p.check(model, params); err != nil {
		return nil, err
	}
	m := writer.Model{
		Graph: graph.Of(policy), Sample: policy.Input(), Params: params, Names: map[int]string{},
		ChannelsLast: p.ChannelsLast, Mean: p.Mean, Std: p.Std, NeedsState: policy != model,
	}
	for _, t := range policy.Tensors() {
		m.Names[t.Offset] = t.Name
	}
	message := m.Proto()
	for _, key := range slices.Sorted(maps.Keys(p.Metadata)) {
		message.MetadataProps = append(message.MetadataProps, &pb.StringStringEntryProto{Key: &key, Value: new(p.Metadata[key])})
	}
	if size := proto.Size(message); size > maxFileBytes {
		return nil, fmt.Errorf("would take %d bytes; an ONNX file has at most %d", size, maxFileBytes)
	}
	data, err := proto.Marshal(message)
	if err != nil {
		return nil, err
	}
	if m.TakesDoubles() {
		notes = append(notes, "the graph takes float64, since float32 cannot hold the differences between some input's values")
	}
	if size := model.StateSize(); size > 0 {
		notes = append(notes, fmt.Sprintf("the model is recurrent: its input %s has %d values for each sample, which are zeros at first, and then the output %s", writer.State, size, writer.NextState))
	}
	_, err = w.Write(data)
	return notes, err
}

func (p Preparation) check(model *flat.Model, params []float32) error {
	if model.Policy() == nil {
		return errors.New("has no layers, and ONNX cannot hold its simulator")
	}
	switch size := model.Policy().Input().Size(); {
	case len(params) != model.Len():
		return fmt.Errorf("has %d parameters, but the vector has %d", model.Len(), len(params))
	case p.ChannelsLast != nil && (len(p.ChannelsLast) < 2 || p.ChannelsLast.Size() != size), len(p.Mean) != len(p.Std), p.Mean != nil && len(p.Mean) != size:
		return fmt.Errorf("has the input %v, which its preparation does not fit", model.Input())
	}
	for _, t := range model.Policy().Tensors() {
		if i := slices.IndexFunc(model.View(params, t.Name), func(x float32) bool { return x-x != 0 }); i >= 0 {
			return fmt.Errorf("has the value %g in %s; expected finite parameters", params[t.Offset+i], t.Name)
		}
	}
	for _, n := range model.Policy().AllNodes() {
		if _, ok := n.Layer.(flat.Diagonal); ok && graph.Exceeds([]int{4, n.In[len(n.In)-1], n.Out[len(n.Out)-1]}, maxFileBytes) {
			return fmt.Errorf("has the layer %s, whose whole matrix an ONNX file cannot hold", n.Name)
		}
	}
	return nil
}
