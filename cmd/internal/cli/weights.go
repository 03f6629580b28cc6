package cli

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"go.yaml.in/yaml/v4"

	"github.com/nograd-go/nograd/eval"
	"github.com/nograd-go/nograd/flat"
	"github.com/nograd-go/nograd/flat/weights"
	"github.com/nograd-go/nograd/search/run"
)

const maxNamesBytes = 4 << 20

// weightsFlags say how parameters from another tool are to be read.
type weightsFlags struct {
	Layout layout `placeholder:"torch|flux" help:"The order of a vector that is read: PyTorch's (the default), or that of Flux.destructure."`
	Names  string `placeholder:"MAP.yaml" help:"Which tensors of a safetensors file are which layer's, where their names do not say."`
}

// A layout is whether a vector is in Flux's order.
type layout struct{ flux bool }

func (l *layout) UnmarshalText(text []byte) error {
	name := strings.ToLower(string(text))
	if l.flux = name == "flux"; !l.flux && name != "torch" {
		return fmt.Errorf("got %q; expected torch or flux", text)
	}
	return nil
}

func hasExtension(path, extension string) bool {
	return strings.EqualFold(filepath.Ext(path), extension)
}

// isSafetensors goes by the name, or else by the brace that opens the header.
func isSafetensors(path string) bool {
	if info, err := os.Stat(path); hasExtension(path, ".safetensors") || err != nil || !info.Mode().IsRegular() {
		return hasExtension(path, ".safetensors")
	}
	start, err := readAtMost(path, 10)
	return err == nil && len(start) == 10 && string(start[4:]) == "\x00\x00\x00\x00{\""
}

func readAtMost(path string, limit int64) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	data, err := io.ReadAll(io.LimitReader(file, limit))
	return data, errors.Join(err, file.Close())
}

func (f weightsFlags) readNames() (names weights.Names, err error) {
	if f.Names == "" {
		return nil, nil
	}
	text, err := readAtMost(f.Names, maxNamesBytes+1)
	if err != nil {
		return nil, err
	}
	if len(text) > maxNamesBytes {
		return nil, fmt.Errorf("%s: is too large for a name map; the limit is %d bytes", f.Names, maxNamesBytes)
	}
	decoder := yaml.NewDecoder(bytes.NewReader(bytes.ReplaceAll(text, []byte("\u00a0"), []byte(" "))))
	if err = decoder.Decode(&names); err == nil && !errors.Is(decoder.Decode(new(any)), io.EOF) {
		err = errors.New("a second YAML document follows")
	}
	if err != nil {
		return nil, fmt.Errorf("%s: expected lines such as `dense1: encoder`: %.200s", f.Names, strings.Join(strings.Fields(err.Error()), " "))
	}
	return names, nil
}

func (f weightsFlags) readStateDict(path string, model run.Model) (weights.StateDict, error) {
	if f.Layout.flux {
		return weights.StateDict{}, fmt.Errorf("%s: is a safetensors file, and --layout flux is for flat vectors", path)
	}
	names, err := f.readNames()
	if err != nil {
		return weights.StateDict{}, err
	}
	dict, err := weights.Load(path, model.Model, names)
	if ambiguous, ok := errors.AsType[*weights.AmbiguousError](err); ok {
		draft, _ := json.Marshal(ambiguous.Draft) // Strings always marshal.
		err = fmt.Errorf("%w: check this draft, save it, and give it as --names: %s", err, draft)
	}
	return dict, err
}

// checkStatistics refuses a vector from a run that had other running statistics than the model has.
func checkStatistics(path string, model run.Model) error {
	folder, _ := run.Find(path) // What is wrong with it is said where it matters.
	if folder == nil {
		return nil
	}
	own, err := run.LoadModel(folder.File(run.ModelFile))
	if err != nil {
		return nil // There is nothing to compare with.
	}
	norms := func(m *flat.Model) (statistics []float64) {
		for _, node := range m.AllNodes() {
			if norm, ok := node.Layer.(flat.BatchNorm); ok {
				statistics = slices.Concat(statistics, norm.Mean, norm.Var)
			}
		}
		return statistics
	}
	if a, b := norms(own.Model), norms(model.Model); len(a) == len(b) && !slices.Equal(a, b) {
		return fmt.Errorf("%s: comes from a run whose batch norms have other statistics than %s; use %s", path, model.Name, folder.File(run.ModelFile))
	}
	return nil
}

// reorder returns vectors in our order, without changing those given.
func (f weightsFlags) reorder(rows *eval.Rows, model run.Model) (*eval.Rows, error) {
	if !f.Layout.flux {
		return rows, nil
	}
	return mapRows(rows, func(row []float32) ([]float32, error) { return weights.FromFlux(model.Model, row) })
}

func mapRows(rows *eval.Rows, f func([]float32) ([]float32, error)) (*eval.Rows, error) {
	mapped := eval.NewRows(rows.Len(), rows.Dim(), nil)
	for i := range rows.Len() {
		row, err := f(rows.Row(i))
		if err != nil {
			return nil, err
		}
		copy(mapped.Row(i), row)
	}
	return mapped, nil
}
