package weights

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"

	"github.com/nograd-go/nograd/flat"
	"github.com/nograd-go/nograd/internal/check"
	"github.com/nograd-go/nograd/internal/files/floats"
)

// The names of what a batch norm keeps beside its parameters.
const (
	runningMean = "running_mean"
	runningVar  = "running_var"
	batchCount  = "num_batches_tracked" // of use only in training
)

// Names maps the names of a model's layers, or of single tensors, to those in a
// file: {"dense1": "encoder", "dense2.bias": "offset"}. It need not be complete.
type Names map[string]string

// of returns the file's name for a layer's tensor, if the map has it.
func (n Names) of(layer, leaf string) (string, bool) {
	if name, ok := n[layer+"."+leaf]; ok {
		return name, true
	}
	prefix, ok := n[layer]
	return join(prefix, leaf), ok
}

func join(prefix, leaf string) string {
	if prefix == "" {
		return leaf
	}
	return prefix + "." + leaf
}

// A StateDict is the contents of a safetensors file, fitted to a model.
type StateDict struct {
	Params []float32

	// Model is the given model itself, or a copy if the file's running statistics
	// differ from those of its batch norms. Params gives the right answers with this one.
	Model *flat.Model

	// Names says where each layer was found. With it, [Write] gives the file's names again.
	Names Names
}

// Load reads a safetensors file of F32, F64, F16 or BF16 tensors. Layers that
// names leaves out are found by their own names, or else by their shapes and the
// natural order of the file's names. Where that proves nothing, the error is an
// [*AmbiguousError]. A tensor that is left over is an error too.
func Load(path string, model *flat.Model, names Names) (StateDict, error) {
	file, err := os.Open(path)
	if err != nil {
		return StateDict{}, err
	}
	var dict StateDict
	size, err := file.Seek(0, io.SeekEnd)
	if err == nil {
		dict, err = read(file, size, model, names)
	}
	if err = errors.Join(err, file.Close()); err != nil {
		return StateDict{}, fmt.Errorf("%s: %w", path, err)
	}
	return dict, nil
}

func read(r io.ReaderAt, size int64, model *flat.Model, names Names) (StateDict, error) {
	file, err := openSafetensors(r, size)
	if err != nil {
		return StateDict{}, err
	}
	if names, err = match(model, file.entries, names); err != nil {
		return StateDict{}, err
	}
	dict, norms := StateDict{make([]float32, model.Len()), model, names}, map[string]flat.BatchNorm{}
	for _, node := range model.AllNodes() {
		for _, t := range node.Tensors {
			name, _ := names.of(node.Name, leafOf(node, t))
			if err := file.read(model.View(dict.Params, t.Name), name); err != nil {
				return dict, err
			}
		}
		norm, ok := node.Layer.(flat.BatchNorm)
		if !ok {
			continue
		}
		for leaf, statistics := range map[string][]float64{runningMean: norm.Mean, runningVar: norm.Var} {
			name, _ := names.of(node.Name, leaf)
			if _, present := file.entries[name]; !present {
				continue
			}
			values := make([]float32, len(statistics))
			if err := file.read(values, name); err != nil {
				return dict, err
			}
			for i, v := range values {
				if float32(statistics[i]) != v {
					statistics[i], norms[node.Name] = floats.Shortest(v), norm
				}
			}
		}
	}
	if len(norms) > 0 {
		dict.Model, err = withNorms(model, norms)
	}
	return dict, err
}

func leafOf(node flat.Node, t flat.Tensor) string { return t.Name[len(node.Name)+1:] }

func withNorms(model *flat.Model, norms map[string]flat.BatchNorm) (*flat.Model, error) {
	var layers func(nodes []flat.Node) []flat.Layer
	layers = func(nodes []flat.Node) (list []flat.Layer) {
		for _, node := range nodes {
			if norm, ok := norms[node.Name]; ok {
				node.Layer = norm
			}
			switch l := node.Layer.(type) {
			case flat.Repeat:
				l.Layers = layers(node.Body)
				node.Layer = l
			case flat.Residual:
				l.Layers, l.Shortcut = layers(node.Body), layers(node.Shortcut)
				node.Layer = l
			}
			list = append(list, node.Layer)
		}
		return list
	}
	changed, err := flat.New(model.Input(), layers(model.Nodes())...)
	if s, ok := model.Simulator(); ok && err == nil {
		changed, _, err = flat.AsWritten(changed.WithSimulator(s)) // Its code is that of a model which was accepted.
	} else if model.Loss().Kind != 0 && err == nil {
		changed, err = changed.WithLoss(model.Loss())
	}
	if err == nil {
		changed, err = changed.WithMetrics(model.Metrics())
	}
	if err == nil {
		changed, err = changed.WithLogPrior(model.LogPrior())
	}
	if err != nil {
		return nil, err
	}
	return changed.WithSources(model.Sources())
}

// A DType is how a file stores its numbers. The zero value means F32.
type DType string

// The types, by their names in a safetensors file.
const (
	F32  DType = "F32"
	F64  DType = "F64"
	F16  DType = "F16"
	BF16 DType = "BF16"
)

// Write writes a safetensors file. Tensors that names leaves out keep the model's
// names; with no map at all, they get those of [flat.Model.Sources]. Each batch norm's statistics are written too, as running_mean and running_var.
func Write(w io.Writer, model *flat.Model, params []float32, names Names, dtype DType) error {
	check.Length("params", len(params), model.Len())
	if err := names.check(model); err != nil {
		return err
	}
	if len(names) == 0 {
		names = sourceNames(model)
	}
	tensors := map[string]tensor{}
	for _, node := range model.AllNodes() {
		leaves := map[string]tensor{}
		for _, t := range node.Tensors {
			leaves[leafOf(node, t)] = tensor{t.Shape, model.View(params, t.Name)}
		}
		if norm, ok := node.Layer.(flat.BatchNorm); ok {
			leaves[runningMean], leaves[runningVar] = narrow(norm.Mean), narrow(norm.Var)
		}
		for leaf, t := range leaves {
			name, ok := names.of(node.Name, leaf)
			if !ok {
				name = join(node.Name, leaf)
			}
			if _, twice := tensors[name]; twice {
				return fmt.Errorf("the name map gives two tensors the name %.80q", name)
			}
			tensors[name] = t
		}
	}
	return writeSafetensors(w, tensors, string(cmp.Or(dtype, F32)))
}

func narrow(x []float64) tensor {
	t := tensor{shape: flat.Shape{len(x)}}
	for _, v := range x {
		t.values = append(t.values, float32(v))
	}
	return t
}

func (n Names) check(model *flat.Model) error {
	known := map[string]bool{}
	for _, node := range model.AllNodes() {
		for leaf := range shapesOf(node) {
			known[node.Name], known[join(node.Name, leaf)] = true, true
		}
	}
	for _, name := range slices.Sorted(maps.Keys(n)) {
		if !known[name] {
			return fmt.Errorf("the name map has the key %.80q; expected the name of one of the model's tensors, or of a layer that has some", name)
		}
	}
	return nil
}
