package weights

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/nograd-go/nograd/flat"
	"github.com/nograd-go/nograd/internal/testkit/cases"
	"github.com/nograd-go/nograd/internal/testkit/naive"
)

func parse(t cases.T, text string) *flat.Model { return cases.Must(flat.Parse([]byte(text)))(t) }

func encode(t cases.T, model *flat.Model, params []float32, names Names, dtype DType) []byte {
	var file bytes.Buffer
	cases.Must(0, Write(&file, model, params, names, dtype))(t)
	return file.Bytes()
}

func decode(file []byte, model *flat.Model, names Names) (StateDict, error) {
	return read(bytes.NewReader(file), int64(len(file)), model, names)
}

func TestRandomModelsRoundTrip(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		r := rand.New(rand.NewPCG(rapid.Uint64().Draw(t, "seed"), 0))
		model := naive.Model(r)
		params, numbered := naive.Params(r, model), Names{}
		for i, node := range model.AllNodes() {
			if len(node.Tensors) > 0 {
				numbered[node.Name] = fmt.Sprint("net.", 7+i)
			}
		}
		for dtype, tolerance := range map[DType]float64{F32: 0, F64: 0, F16: 1e-3, BF16: 1e-2} {
			for _, names := range []Names{nil, numbered} {
				dict := cases.Must(decode(encode(t, model, params, names, dtype), model, nil))(t)
				cases.Close(t, string(dtype), dict.Params, params, tolerance)
				if names != nil && !maps.Equal(dict.Names, names) || tolerance == 0 && dict.Model != model {
					t.Fatalf("the names are %v, or the model has changed", dict.Names)
				}
			}
		}
		if flux, err := ToFlux(model, params); err == nil {
			cases.Close(t, "Flux", cases.Must(FromFlux(model, flux))(t), params, 0)
		}
	})
}

func TestFluxOrder(t *testing.T) {
	model := parse(t, "{input: [1, 2, 3], layers: [{type: conv, out: 2, kernel: 2}, batchnorm, layernorm]}")
	params := make([]float32, model.Len())
	for i := range params {
		params[i] = float32(i)
	}
	cases.Close(t, "order", cases.Must(ToFlux(model, params))(t), []float32{3, 2, 1, 0, 7, 6, 5, 4, 8, 9, 12, 13, 10, 11, 14, 15, 16, 17}, 0)
}

func TestRunningStatisticsAreCarriedOver(t *testing.T) {
	const text = "{input: [2], loss: mae, layers: [{type: residual, layers: [{type: batchnorm%s}]}]}"
	trained, fresh := parse(t, fmt.Sprintf(text, ", mean: [0.1, 2], var: 3")), parse(t, fmt.Sprintf(text, ""))
	dict := cases.Must(decode(encode(t, trained, trained.Init(1), Names{"batchnorm1": "bn"}, ""), fresh, nil))(t)
	if got, want := cases.Must(dict.Model.MarshalText())(t), cases.Must(trained.MarshalText())(t); !bytes.Equal(got, want) {
		t.Errorf("the model is\n%s", got)
	}
}

func TestMissingStatisticsAreRefused(t *testing.T) {
	other, model := parse(t, "{input: [2], layers: [layernorm]}"), parse(t, "{input: [2], layers: [batchnorm]}")
	if _, err := decode(encode(t, other, other.Init(1), nil, ""), model, nil); err == nil || !strings.Contains(err.Error(), "running_mean") {
		t.Errorf("got %v", err)
	}
}

const square = "{input: [2], layers: [{type: dense, out: 2}, {type: dense, out: 2}]}"

func TestNamesThatProveNoOrderNeedAMap(t *testing.T) {
	model, names := parse(t, square), Names{"dense1": "encoder", "dense2": "decoder"}
	file := encode(t, model, model.Init(1), names, "")
	_, err := decode(file, model, nil)
	if e, ok := errors.AsType[*AmbiguousError](err); !ok || len(e.Draft) != 2 {
		t.Fatalf("got %v", err)
	}
	for _, given := range []Names{names, {"dense2": "decoder"}, {"dense1.weight": "encoder.weight", "dense1.bias": "encoder.bias"}} {
		cases.Close(t, "params", cases.Must(decode(file, model, given))(t).Params, model.Init(1), 0)
	}
}

func TestRefusals(t *testing.T) {
	model := parse(t, "{input: [2], layers: [{type: dense, out: 3}, {type: dense, out: 2}]}")
	file := encode(t, model, model.Init(1), Names{"dense1": "0", "dense2": "2"}, "")
	for want, c := range map[string]struct {
		file  []byte
		model *flat.Model
		names Names
	}{
		"is cut short":                {file[:len(file)-1], model, nil},
		"torch.save":                  {[]byte("PK\x03\x04 and so on"), model, nil},
		"not a safetensors":           {nil, model, nil},
		"has the type":                {bytes.ReplaceAll(file, []byte("F32"), []byte("I32")), model, nil},
		"has two tensors":             {bytes.ReplaceAll(file, []byte(`"2.bias`), []byte(`"0.bias`)), model, nil},
		"nothing of the shapes":       {file, parse(t, square), nil},
		`"2.bias" [2] has no place`:   {file, parse(t, "{input: [2], layers: [{type: dense, out: 3}]}"), nil},
		`only if "2" comes before`:    {file, parse(t, "{input: [3], layers: [{type: dense, out: 2}, {type: dense, out: 3}]}"), nil},
		"has the shape [2]; expected": {file, model, Names{"dense1": "2"}},
		`the key "dense9"`:            {file, model, Names{"dense9": "2"}},
	} {
		if _, err := decode(c.file, c.model, c.names); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestNaturalOrder(t *testing.T) {
	if names := []string{"2", "10", "a.2.b", "a.010.a", "b"}; !slices.IsSortedFunc(names, compareNatural) {
		t.Error(slices.SortedFunc(slices.Values(names), compareNatural))
	}
}

func FuzzRead(f *testing.F) {
	model := parse(f, "{input: [2], layers: [{type: dense, out: 2}, batchnorm]}")
	f.Add(encode(f, model, model.Init(1), nil, "F16"))
	f.Fuzz(func(t *testing.T, file []byte) {
		if dict, err := decode(file, model, nil); err == nil && len(dict.Params) != dict.Model.Len() {
			t.Errorf("%d parameters", len(dict.Params))
		}
	})
}

func TestPyTorchsModulesThatAreNotOneLayer(t *testing.T) {
	model := parse(t, "{input: [3, 2], layers: [{type: lstm, out: 2}, {type: lstm, out: 2}, attention, {type: gru, out: 2}]}")
	params, names := naive.Params(rand.New(rand.NewPCG(1, 17)), model), Names{"lstm1": "deep", "attention1": "mix"}
	for _, leaf := range []string{"weight_ih", "weight_hh", "bias_ih", "bias_hh"} {
		names["lstm2."+leaf+"_l0"], names["gru1."+leaf+"_l0"] = "deep."+leaf+"_l1", "cell."+leaf
	}
	file := encode(t, model, params, names, F32)
	dict := cases.Must(decode(file, model, nil))(t)
	if !bytes.Equal(encode(t, model, dict.Params, dict.Names, F32), file) {
		t.Errorf("the file does not come back with the names %v", dict.Names)
	}
	cases.Close(t, "params", dict.Params, params, 0)
}

func TestTiedTensorsAreFoundInTheMetadata(t *testing.T) {
	const header = `{"__metadata__":{"1.weight":"0.weight","format":"pt"},"0.weight":{"dtype":"F32","shape":[1,1],"data_offsets":[0,4]}}`
	file := append([]byte{byte(len(header)), 0, 0, 0, 0, 0, 0, 0}, header+"\x00\x00\x00\x40"...)
	for layers, want := range map[int][]float32{1: {2}, 2: {2, 2}} {
		model := cases.Must(flat.New(flat.Shape{1}, flat.Repeat{Times: layers, Layers: []flat.Layer{flat.Dense{Out: 1, NoBias: true}}}))(t)
		cases.Close(t, "params", cases.Must(decode(file, model, nil))(t).Params, want, 0)
	}
}

func TestSourcesNameTensorsInBothDirections(t *testing.T) {
	model := parse(t, "{input: 1, layers: [{type: dense, out: 1, bias: false}, {type: dense, out: 1, bias: false}], sources: {dense1.weight: z.in.weight, dense2.weight: a.weight}}")
	file := encode(t, model, []float32{1, 2}, nil, F32)
	if mask := cases.Must(model.Mask("z"))(t); !bytes.Contains(file, []byte(`"z.in.weight"`)) || !mask[0] || mask[1] {
		t.Errorf("got the file %q, and the mask %v", file, mask)
	}
	cases.Close(t, "params", cases.Must(decode(file, model, nil))(t).Params, []float32{1, 2}, 0)
}
