package onnx

import (
	"errors"
	"fmt"
	"hash/crc32"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/nograd-go/nograd/flat"
	"github.com/nograd-go/nograd/flat/onnx/internal/pb"
	"github.com/nograd-go/nograd/internal/files/array"
	"github.com/nograd-go/nograd/internal/memory"
	"github.com/nograd-go/nograd/internal/testkit/cases"
	"github.com/nograd-go/nograd/internal/testkit/naive"
)

func exports(t testing.TB) []string { return cases.Must(filepath.Glob("testdata/*-*.onnx"))(t) }

func TestExportsGivePyTorchsOutputs(t *testing.T) {
	for _, path := range exports(t) {
		t.Run(filepath.Base(path), func(t *testing.T) {
			model, params, err := Import(path)
			if err != nil {
				t.Fatal(err)
			}
			model = cases.Must(flat.Parse(cases.Must(model.MarshalText())(t)))(t)
			name, _, _ := strings.Cut(path, "-")
			x, y := cases.Must(array.Read(name+"-x.npy"))(t), cases.Must(array.Read(name+"-y.npy"))(t)
			cases.Close(t, "outputs", naive.Forward(model, params, x.Floats), y.Floats, 1e-5)
			if model.Output().String() != flat.Shape(y.Shape[1:]).String() || model.Len() != len(params) {
				t.Errorf("the output is %v, and there are %d parameters for %d", model.Output(), len(params), model.Len())
			}
		})
	}
}

// testdata/layouts.txt holds each file's layers and vector, as the first release imported them.
func TestImportsKeepTheirLayouts(t *testing.T) {
	recorded := string(cases.Must(os.ReadFile("testdata/layouts.txt"))(t))
	for _, path := range exports(t) {
		model, params, err := Import(path)
		line := filepath.Base(path)
		for _, tensor := range cases.Must(model, err)(t).Tensors() {
			line += " " + tensor.Name
		}
		if line += fmt.Sprintf(" %08x", crc32.ChecksumIEEE(memory.Bytes(params))); !strings.Contains(recorded, line) {
			t.Errorf("%s is not recorded", line)
		}
	}
}

func TestTensorsKeepTheirSourcesNames(t *testing.T) {
	for _, path := range []string{"testdata/tokens-13.onnx", "testdata/tokens-unoptimized.onnx"} {
		model, _, err := Import(path)
		if sources := cases.Must(model, err)(t).Sources(); sources["dense2.weight"] != "0.parts.0.3.weight" || len(sources) != len(model.Tensors()) {
			t.Errorf("%s: got %v", path, sources)
		}
	}
}

func TestAllThatIsLackingIsListed(t *testing.T) {
	_, _, err := Import("testdata/lacking.onnx")
	want := "lacks: ConvTranspose; Softmax along the batch's axis"
	if err == nil || !strings.HasSuffix(err.Error(), want) {
		t.Errorf("got %v", err)
	}
}

func TestAFileThatTheExporterSpoiltIsRefused(t *testing.T) {
	if _, _, err := Import("testdata/spoilt.onnx"); err == nil || !strings.Contains(err.Error(), "optimize=False") {
		t.Errorf("got %v", err)
	}
}

func TestExternalDataComesOnlyFromBesideTheModel(t *testing.T) {
	outer := t.TempDir()
	dir := filepath.Join(outer, "model")
	if err := errors.Join(os.Mkdir(dir, 0o700), os.WriteFile(filepath.Join(outer, "other"), []byte("abcd"), 0o600), os.WriteFile(filepath.Join(dir, "own"), []byte("abcd"), 0o600)); err != nil {
		t.Fatal(err)
	}
	if data, err := readExternal(dir, "own", 1, 2); string(data) != "bc" {
		t.Errorf("got %q, %v", data, err)
	}
	for location, size := range map[string]int64{"../other": 1, filepath.Join(outer, "other"): 1, "own": 1 << 40} {
		if _, err := readExternal(dir, location, 0, size); err == nil {
			t.Errorf("%d bytes of %s are read", size, location)
		}
	}
}

func TestAnExportersSignatureIsReadInEachOfItsForms(t *testing.T) {
	for text, want := range map[string]string{
		"p_a: PARAMETER target='a'\nb_m: BUFFER target='m' persistent=True":                                     "map[a:PARAMETER m:BUFFER]",
		"InputSpec(kind=<InputKind.PARAMETER: 2>, arg=TensorArgument(name='p_a'), target='a', persistent=None)": "map[a:PARAMETER]",
		"another form": "map[]",
	} {
		entry := &pb.StringStringEntryProto{Key: new("pkg.torch.export.ExportedProgram.graph_signature"), Value: &text}
		if roles := rolesOf(&pb.GraphProto{MetadataProps: []*pb.StringStringEntryProto{entry}}); fmt.Sprint(roles) != want || len(roles) == 0 && roles != nil {
			t.Errorf("%s: got %v", text, roles)
		}
	}
}
