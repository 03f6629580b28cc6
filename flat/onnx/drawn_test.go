package onnx

import (
	"archive/zip"
	"flag"
	"fmt"
	"io/fs"
	"slices"
	"strings"
	"testing"

	"github.com/nograd-go/nograd/eval"
	"github.com/nograd-go/nograd/flat"
	"github.com/nograd-go/nograd/internal/memory"
	"github.com/nograd-go/nograd/internal/testkit/cases"
)

var drawnPath = flag.String("drawn", "testdata/drawn.zip", "an archive that testdata/drawn.py has written")

// drawn returns the graphs by name, and a reader of their inputs and outputs.
func drawn(t testing.TB) (files map[string][]byte, floats func(name string) []float32) {
	archive := cases.Must(zip.OpenReader(*drawnPath))(t)
	t.Cleanup(func() { cases.Must(0, archive.Close())(t) })
	files = map[string][]byte{}
	for _, name := range cases.Must(fs.Glob(archive, "*.onnx"))(t) {
		files[strings.TrimSuffix(name, ".onnx")] = cases.Must(fs.ReadFile(archive, name))(t)
	}
	return files, func(name string) []float32 { return memory.As[float32](cases.Must(fs.ReadFile(archive, name))(t)) }
}

func TestDrawnGraphsGiveONNXRuntimesOutputs(t *testing.T) {
	files, floats := drawn(t)
	for name, file := range files {
		t.Run(name, func(t *testing.T) {
			result, err := convert(file, nil, Options{})
			if op, refused := strings.CutPrefix(name, "refused-"); refused {
				if err == nil || !strings.Contains(err.Error(), op) {
					t.Errorf("got %v", err)
				}
				return
			}
			model := cases.Must(flat.Parse(cases.Must(cases.Must(result, err)(t).Model.MarshalText())(t)))(t)
			want := floats(name + ".y")
			got := make([]float32, len(want))
			cases.Must(eval.NewNetwork(model))(t).Forward(got, result.Params, floats(name+".x"))
			cases.Close(t, "outputs", got, want, 2e-4)
		})
	}
}

func TestALossDropsTheSquashingThatItAppliesItself(t *testing.T) {
	files, floats := drawn(t)
	for _, name := range []string{"two-classes", "linear-classifier", "softmax-of-one-pixel", "one-against-the-rest"} {
		result := cases.Must(convert(files[name], nil, Options{Loss: flat.Loss{Kind: flat.CrossEntropy}}))(t)
		var layers []flat.Layer
		for _, n := range result.Model.Nodes() {
			layers = append(layers, n.Layer)
		}
		want := floats(name + ".y")
		got, restored := make([]float32, len(want)), cases.Must(flat.New(result.Model.Input(), append(layers, flat.Softmax{})...))(t)
		cases.Must(eval.NewNetwork(restored))(t).Forward(got, result.Params, floats(name+".x"))
		if cases.Close(t, name, got, want, 1e-5); !strings.Contains(fmt.Sprint(result.Notes), "last Softmax") {
			t.Errorf("%s: the notes are %q", name, result.Notes)
		}
	}
}

func TestOnlyWhatWasLearntIsTrained(t *testing.T) {
	files, _ := drawn(t)
	result := cases.Must(convert(files["shared-and-masked"], nil, Options{}))(t)
	if mask := cases.Must(result.Model.Mask("source:cell"))(t); len(mask) != 18 || slices.Contains(mask, false) {
		t.Errorf("the module covers %v; want both copies of its tensor, and no other parameter", mask)
	}
	if notes := fmt.Sprint(result.Notes); !strings.Contains(notes, `use "cell.gain"`) || !strings.Contains(notes, `numbers of "gate"`) {
		t.Errorf("the notes are %s", notes)
	}
}

func TestTheStepsOfALoopShareTheirWeightsAndSoDoTiedLayers(t *testing.T) {
	files, floats := drawn(t)
	for name, want := range map[string]int{"loop-with-condition": 9, "scan-backwards": 9, "gru-reset-first": 84, "shared-and-masked": 9} {
		result := cases.Must(convert(files[name], nil, Options{Tie: name == "shared-and-masked"}))(t)
		cases.Close(t, name, stepped(t, result.Model, result.Params, floats(name+".x")), floats(name+".y"), 2e-4)
		if len(result.Params) != want {
			t.Errorf("%s has %d parameters; want %d", name, len(result.Params), want)
		}
	}
}
