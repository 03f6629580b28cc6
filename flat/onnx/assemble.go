package onnx

import (
	"errors"
	"reflect"
	"slices"

	"github.com/nograd-go/nograd/flat"
)

// assembler turns paths of values into layers, and gathers their weights in the same order.
type assembler struct {
	params []float32
	err    error
}

func assemble(output *value) (*flat.Model, []float32, error) {
	root := output
	for root.parent != nil {
		root = root.parent
	}
	var a assembler
	layers := a.path(root, output)
	if a.err != nil {
		return nil, nil, a.err
	}
	model, err := flat.New(root.shape, orIdentity(layers)...)
	return model, a.params, err
}

func orIdentity(layers []flat.Layer) []flat.Layer {
	if len(layers) == 0 {
		return []flat.Layer{flat.Activate{}}
	}
	return layers
}

func (a *assembler) path(from, to *value) (layers []flat.Layer) {
	var values []*value
	for v := to; v != from; v = v.parent {
		values = append(values, v)
	}
	for _, v := range slices.Backward(values) {
		if v.emitted {
			a.err = errors.New("has branches that cross; expected each to rejoin the one that it left, as in a residual block")
			return nil
		}
		v.emitted = true
		for _, w := range v.weights {
			a.params = append(a.params, w...)
		}
		layer := v.layer
		if v.body != nil {
			body := orIdentity(a.path(v.parent, v.body))
			layer = flat.Residual{Layers: body, Shortcut: a.path(v.parent, v.shortcut)}
		}
		layers = appendLayer(layers, layer)
	}
	return layers
}

// appendLayer joins a layer to the one before it where a person would write them as one.
func appendLayer(layers []flat.Layer, layer flat.Layer) []flat.Layer {
	if len(layers) == 0 {
		return append(layers, layer)
	}
	last := reflect.New(reflect.TypeOf(layers[len(layers)-1])).Elem()
	last.Set(reflect.ValueOf(layers[len(layers)-1]))
	act := last.FieldByName("Act") // Every layer has one.
	before, centred := last.Interface().(flat.Normalize)
	switch l := layer.(type) {
	case flat.Activate:
		if act.IsZero() {
			act.SetInt(int64(l.Act))
			return append(layers[:len(layers)-1], last.Interface().(flat.Layer))
		}
	case flat.Normalize:
		if centred && act.IsZero() && before.Std == nil && l.Mean == nil {
			return append(layers[:len(layers)-1], flat.Normalize{Mean: before.Mean, Std: l.Std})
		}
	}
	return append(layers, layer)
}
