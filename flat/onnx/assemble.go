package onnx

import (
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/nograd-go/nograd/flat"
	"github.com/nograd-go/nograd/internal/files/array"
)

// assembler turns values into layers, and gathers their weights in the same order.
type assembler struct {
	weights []*item

	// Values that nest form a tree, and the model is the path from its root to the output.
	parent  map[*value]*value
	depth   map[*value]int
	emitted map[*value]bool
	crossed bool // or nested deeper than blocks may be
	blocks  int  // around the path that is being written
}

// assemble writes branches as residual blocks if they all nest, and else as layers that read earlier ones by name.
// The output must be the latest value. It also returns the names of the tensors that have been copied.
func assemble(input, output *value, memories []*value) (_ Imported, copied []string, _ error) {
	roots := []*value{output}
	for _, m := range memories {
		roots = append(roots, m, m.next)
	}
	mergeFormulas(roots)
	values, reads := needed(append(roots, input)...)
	a := assembler{parent: map[*value]*value{}, depth: map[*value]int{}, emitted: map[*value]bool{}}
	layers := a.nest(values)
	if a.crossed {
		a.weights = nil
		layers = a.list(values, reads)
	}
	model, err := flat.New(values[0].shape, orIdentity(layers)...)
	if err != nil {
		return Imported{}, nil, err
	}
	result := Imported{Params: make([]float32, 0, model.Len())}
	var unnamed []string
	tensors := model.Tensors()
	for i, t := range tensors {
		for _, v := range a.weights[i].data {
			result.Params = append(result.Params, float32(v))
		}
		if strings.HasPrefix(t.Name, "formula") && !a.weights[i].named() {
			unnamed = append(unnamed, t.Name)
		}
	}
	sources, copied := sourcesOf(tensors, a.weights)
	if copied != nil {
		result.Notes = append(result.Notes, "several layers use "+array.List(copied)+", and each gets a copy that is trained apart; to keep one for all, import the file with the option tie")
	}
	if unnamed != nil {
		result.Notes = append(result.Notes, "constants with no name have become the parameters "+array.List(unnamed)+"; freeze any that should not be trained")
	}
	result.Model, err = model.WithSources(sources)
	return result, copied, err
}

func orIdentity(layers []flat.Layer) []flat.Layer {
	if len(layers) == 0 {
		return []flat.Layer{flat.Activate{}}
	}
	return layers
}

func isSum(v *value) bool {
	_, ok := v.layer.(flat.Residual)
	return ok
}

// layerOf calls a formula's inputs by those names.
func (a *assembler) layerOf(v *value, names ...string) flat.Layer {
	if a.weights = append(a.weights, v.weights...); v.code == "" {
		return v.layer
	}
	l := flat.Formula{Code: expand(v.code, func(i int) string { return names[i] }, func(i int) string { return fmt.Sprint("w", i+1) })}
	for i, w := range v.weights {
		l.Params = append(l.Params, flat.Param{Name: fmt.Sprint("w", i+1), Shape: w.dims})
	}
	return l
}

func (a *assembler) nest(values []*value) []flat.Layer {
	for _, v := range values[1:] {
		if a.crossed = len(v.inputs) != 1 && !isSum(v); a.crossed {
			return nil
		}
		fork, other := v.inputs[0], v.inputs[len(v.inputs)-1]
		for fork != other {
			if a.depth[fork] >= a.depth[other] {
				fork = a.parent[fork]
			} else {
				other = a.parent[other]
			}
		}
		a.parent[v], a.depth[v] = fork, a.depth[fork]+1
	}
	return a.path(values[0], values[len(values)-1])
}

func (a *assembler) path(from, to *value) (layers []flat.Layer) {
	const deepest = 16
	defer func() { a.blocks-- }()
	if a.blocks++; a.blocks > 1+deepest {
		a.crossed = true
	}
	var values []*value
	for v := to; v != from; v = a.parent[v] {
		values = append(values, v)
	}
	for _, v := range slices.Backward(values) {
		if a.crossed = a.crossed || a.emitted[v]; a.crossed {
			return nil
		}
		a.emitted[v] = true
		layer := a.layerOf(v, "x")
		if isSum(v) {
			body, shortcut := v.inputs[0], v.inputs[1]
			if a.depth[shortcut] > a.depth[body] {
				body, shortcut = shortcut, body
			}
			layer = flat.Residual{Layers: orIdentity(a.path(a.parent[v], body)), Shortcut: a.path(a.parent[v], shortcut)}
		}
		layers = appendLayer(layers, layer)
	}
	return layers
}

// list refers to layers by their default names.
func (a *assembler) list(values []*value, reads map[*value]int) (layers []flat.Layer) {
	names, counts := map[*value]string{values[0]: "input"}, map[string]int{}
	memories := map[int]*value{} // by layer
	for i, v := range values[1:] {
		var inputs []string
		for _, input := range v.inputs {
			if inputs = append(inputs, names[input]); input == values[i] {
				inputs[len(inputs)-1] = "x"
			}
		}
		layer, before := a.layerOf(v, inputs...), len(layers)
		switch {
		case isSum(v):
			layer = flat.Formula{Code: strings.Join(inputs, " + ")}
		case v.next != nil:
			memories[len(layers)] = v
		case v.code == "" && inputs[0] != "x":
			layer = changed(layer, func(l reflect.Value) { l.FieldByName("From").SetString(inputs[0]) })
		}
		if follows := len(inputs) > 0 && inputs[0] == "x"; follows && reads[values[i]] == 1 {
			layers = appendLayer(layers, layer)
		} else {
			layers = append(layers, layer)
		}
		if names[v] = names[values[i]]; len(layers) > before {
			kind := strings.Replace(strings.ToLower(reflect.TypeOf(layer).Name()), "activate", "activation", 1)
			counts[kind]++
			names[v] = fmt.Sprint(kind, counts[kind])
		}
	}
	for i, v := range memories {
		layers[i] = changed(layers[i], func(l reflect.Value) { l.FieldByName("Next").SetString(names[v.next]) })
	}
	return layers
}

// changed returns a copy of a layer, after an edit of the fields that every layer has.
func changed(layer flat.Layer, edit func(reflect.Value)) flat.Layer {
	l := reflect.New(reflect.TypeOf(layer)).Elem()
	l.Set(reflect.ValueOf(layer))
	edit(l)
	return l.Interface().(flat.Layer)
}

// appendLayer joins a layer to the one before it where a person would write them as one.
func appendLayer(layers []flat.Layer, layer flat.Layer) []flat.Layer {
	last := len(layers) - 1
	if last < 0 || !reflect.ValueOf(layers[last]).FieldByName("Act").IsZero() {
		return append(layers, layer)
	}
	before, centred := layers[last].(flat.Normalize)
	switch l := layer.(type) {
	case flat.Activate:
		return append(layers[:last], changed(layers[last], func(before reflect.Value) { before.FieldByName("Act").SetInt(int64(l.Act)) }))
	case flat.Normalize:
		if centred && before.Std == nil && l.Mean == nil {
			before.Std = l.Std
			return append(layers[:last], before)
		}
	}
	return append(layers, layer)
}
