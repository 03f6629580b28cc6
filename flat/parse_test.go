package flat

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"
	"unicode/utf16"
)

const clean = `input: [2, 8, 8]
layers:
  - {type: normalize, mean: [1, 0.5], std: 1000}
  - type: conv
    out: 16
    kernel: 3
    stride: 1
    bias: false
    act: leaky-relu
  - {type: maxpool, kernel: 2}
  - {type: flatten}
  - {type: dense, out: 10}
loss: {type: cross-entropy, l2: 0.001}
`

func edit(oldNew ...string) string { return strings.NewReplacer(oldNew...).Replace(clean) }

func toUTF16(text string, order binary.AppendByteOrder) string {
	var data []byte
	for _, unit := range utf16.Encode([]rune(text)) {
		data = order.AppendUint16(data, unit)
	}
	return string(data)
}

var spellings = map[string]string{
	"clean":          clean,
	"Windows":        "\ufeff" + edit("\n", "\r\n"),
	"classic Mac":    edit("\n", "\r"),
	"UTF-16LE":       toUTF16("\ufeff# für\n"+clean, binary.LittleEndian),
	"UTF-16BE":       toUTF16("\ufeff"+clean, binary.BigEndian),
	"Latin-1":        "# f\xfcr \x96 2026\n" + clean,
	"no-break space": edit(" ", "\u00a0"),
	"capitals":       strings.ToUpper(clean),
	"separators":     edit("leaky-relu", "leaky_relu", "maxpool", "Max-Pool", "cross-entropy", "CrossEntropy"),
	"numbers":        edit("0.001", "1e-3", "1000", "1_000", "16", "16.0", "0.5", ".5", "out: 10", `out: "10"`),
	"YAML 1.1":       edit("false", "No"),
	"lists":          edit("kernel: 3", "kernel: [3, 3]", "1000", "[1000]"),
	"defaults":       edit("kernel: 2", "kernel: 2, stride: null, pad: 0, act: identity, name: maxpool1"),
	"type alone":     edit("{type: flatten}", "flatten"),
	"markers":        "---\n" + clean + "...\n---\n",
	"alias":          edit("[2, 8, 8]", "[&two 2, 8, 8]", "kernel: 2", "kernel: *two"),
	"merge":          edit("{type: dense, out: 10}", "{<<: [{type: dense}, {TYPE: conv, out: 7}], out: 10}"),
	"JSON": `{
	"loss":{"type":"cross-entropy","l2":1e-3},
	"input":[2,8,8],
	"layers":[
		{"type":"normalize","mean":[1,0.5],"std":1000},
		{"type":"conv","out":16,"kernel":3,"bias":false,"act":"leaky-relu"},
		{"type":"maxpool","kernel":2},{"type":"flatten"},{"type":"dense","out":10}]}`,
}

func TestParseAcceptsOrdinarySpellings(t *testing.T) {
	want, err := mustNew(t, Shape{2, 8, 8},
		Normalize{Mean: []float64{1, 0.5}, Std: []float64{1000}},
		Conv{Out: 16, Kernel: 3, NoBias: true, Act: LeakyReLU},
		MaxPool{Kernel: 2}, Flatten{}, Dense{Out: 10},
	).WithLoss(Loss{Kind: CrossEntropy, L2: 0.001})
	if err != nil {
		t.Fatal(err)
	}
	for name, text := range spellings {
		if got, err := Parse([]byte(text)); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%s: got %+v, %v\nwant %+v", name, got, err, want)
		}
	}
}

func TestLossIsOptional(t *testing.T) {
	m, err := Parse([]byte("input: 3\nlayers: [softmax]"))
	if err != nil || m.Loss().Kind != 0 {
		t.Errorf("got %+v, %v; want a model with the zero Loss", m, err)
	}
}

var faults = []struct{ text, want string }{
	{"", "line 1: the file is empty"},
	{"# nothing\n---\n", "line 1: the file is empty"},
	{"\x93NUMPY\x01\x00", "line 1: found the control character U+0001"},
	{"a,b\n1,2\n", `line 1: the file is "a,b 1,2"; expected a mapping`},
	{"```yaml\n" + clean, "line 1: not valid YAML: found character that cannot start any token; the line is \"```yaml\""},
	{clean + "---\n" + clean, "line 14: a second YAML document"},
	{edit("    out", "\tout"), "indent with spaces"},
	{edit("8, 8]", "8, 8"), "that starts on line 1"},
	{edit("out: 16", "out: *n"), "line 5: not valid YAML: unknown anchor"},
	{edit("input: [2, 8, 8]\n", ""), "line 1: input is missing"},
	{"input: 1", "line 1: layers is missing"},
	{"input: 1\nlayers: []", "line 2: the model has no layers"},
	{"input: 1\nlayers: {type: flatten}", "line 2: layers is a mapping; expected a list"},
	{edit("[2, 8, 8]", "[4,096]"), "line 1: an entry of input is 096; expected a number with no leading zero"},
	{edit("[2, 8, 8]", "[]"), "line 1: input is an empty list"},
	{edit("[2, 8, 8]", "[65536, 65536, 65536, 65536]"), "line 1: input [65536, 65536, 65536, 65536] is too large"},
	{edit("layers", "layer"), `line 2: unknown key "layer"; did you mean "layers"?`},
	{edit("stride", "strdie"), `line 7: unknown conv key "strdie"; did you mean "stride"?`},
	{edit("stride", "padding"), `did you mean "pad"?`},
	{edit("out: 10", "units: 10"), `line 12: unknown dense key "units"; expected one of type, out, bias, act, name`},
	{edit("leaky-relu", "rleu"), `line 9: unknown activation "rleu"; did you mean "relu"?`},
	{edit("conv", "Conv2d"), `line 4: unknown layer "Conv2d"; did you mean "conv"?`},
	{edit("type: dense", "tpye: dense"), `line 12: unknown key "tpye"; did you mean "type"?`},
	{edit("type: dense, ", ""), "line 12: the layer has no type"},
	{edit("out: 10", "out:10"), `line 12: "out:10" is read as one word`},
	{edit(", out: 10", ""), "line 12: out is missing"},
	{edit("stride: 1", "OUT: 1"), `line 7: duplicate key "OUT"; it is first set on line 5`},
	{edit("out: 10", "[out]: 10"), "line 12: a key is a list"},
	{edit("out: 10", "<<: 10"), "line 12: << is 10; expected a mapping"},
	{edit("16", "3.7"), "line 5: out is 3.7; expected a whole number"},
	{edit("16", "-16"), "line 5: out is -16; expected 1 to"},
	{edit("16", "1,024"), `line 5: out is "1,024"`},
	{edit("16", "016"), "line 5: out is 016"},
	{edit("16", ""), "line 5: out is empty"},
	{edit("out: 10", "out: 2000000000"), "line 12: out is 2000000000; expected 1 to"},
	{edit("out: 10", "out: 20000000"), "line 12: layer 5 (dense1): its weight [20000000, 144] takes the model past"},
	{edit("stride: 1", "stride: 0"), "line 7: stride is 0"},
	{edit("kernel: 3", "kernel: 55"), "line 6: layer 2 (conv1): kernel 55 is larger than its input [2, 8, 8]"},
	{edit("kernel: 3", "kernel: [3]"), "line 4: layer 2 (conv1): its settings are 1-D"},
	{edit("kernel: 3", "kernel: [3, 3]", "stride: 1", "stride: [1]"), "line 7: stride is a list of 1; expected 2"},
	{edit("false", "0"), "line 8: bias is 0; expected true or false"},
	{edit("leaky-relu", ""), "line 9: act is empty"},
	{edit("stride: 1", "name: normalize1"), `line 7: layer 2: the name "normalize1" is taken`},
	{edit("stride: 1", "name: f\xfcr"), "line 7: layer 2: name is"},
	{edit("0.5", "0,5"), "line 3: layer 1 (normalize1): mean has 3 values"},
	{edit("1000", ".nan"), `line 3: std is ".nan"`},
	{edit("1000", "1e999"), "line 3: std is 1e999; expected a finite number"},
	{edit("cross-entropy", "cross-entorpy"), `line 13: unknown loss "cross-entorpy"; did you mean "cross-entropy"?`},
	{edit("l2: 0.001", "scale: 0"), "line 13: scale is 0; expected a positive number"},
	{edit("0.001", "-1"), "line 13: l2 is -1"},
	{edit("l2", "delta"), "line 13: delta is 0.001, but cross-entropy has none"},
	{"input: 1\nlayers: &a [*a]", "line 2: nested more than 64 deep"},
	{"input: 1\nlayers: [&a {<<: *a}]", "line 2: nested more than 64 deep"},
	{"input: [1, 3]\nlayers:\n- &pool {type: maxpool, kernel: 2}\n- *pool", "line 4: layer 2 (maxpool2): kernel 2"},
}

func TestParseRefuses(t *testing.T) {
	for _, c := range faults {
		_, err := Parse([]byte(c.text))
		wantError(t, err, c.want)
	}
}

func TestParseLimits(t *testing.T) {
	doubling := "a0: &a0 [dense, dense]\n"
	for i := range 50 {
		doubling += fmt.Sprintf("a%d: &a%d [*a%d, *a%d]\n", i+1, i+1, i, i)
	}
	for want, text := range map[string]string{
		"aliases expand the file": doubling,
		"too many layers":         "input: 1\nlayers:\n" + strings.Repeat("- flatten\n", maxLayers+1),
		"nested more than":        strings.Repeat("[", 100) + strings.Repeat("]", 100),
		"not valid YAML":          strings.Repeat("[", 100_000),
		`"xxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxx..."; expected`: edit("conv", strings.Repeat("x", 100_000)),
	} {
		_, err := Parse([]byte(text))
		wantError(t, err, want)
	}
}

func TestMarshalTextRefusesWhatParseWould(t *testing.T) {
	mean := make([]float64, maxFileBytes/16)
	for i := range mean {
		mean[i] = 1 / float64(i+3)
	}
	_, err := mustNew(t, Shape{len(mean)}, Normalize{Mean: mean}).MarshalText()
	wantError(t, err, "the limit is 4194304")
}

func TestLoadNamesTheFile(t *testing.T) {
	path := filepath.Join(t.TempDir(), "model.yaml")
	if _, err := Load(path); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("error is %v, want fs.ErrNotExist", err)
	}
	for want, text := range map[string]string{
		path + ":5: out is 3.7": edit("16", "3.7"),
		path + ": too large":    clean + strings.Repeat("\n", maxFileBytes),
	} {
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		_, err := Load(path)
		wantError(t, err, want)
	}
}

func TestCasesHavePyTorchsShapes(t *testing.T) {
	paths, err := filepath.Glob("../testdata/cases/*/model.yaml")
	if err != nil || len(paths) == 0 {
		t.Fatalf("found no cases: %v", err)
	}
	for _, path := range paths {
		dir := filepath.Dir(path)
		t.Run(filepath.Base(dir), func(t *testing.T) {
			m, err := Load(path)
			if err != nil {
				t.Fatal(err)
			}
			for name, got := range map[string]Shape{"x.npy": m.Input(), "output.npy": m.Output(), "params.npy": {m.Len()}} {
				if want := rowShape(t, filepath.Join(dir, name)); got.String() != want {
					t.Errorf("a row of %s is %s, but the model has %v", name, want, got)
				}
			}
			roundTrip(t, m)
		})
	}
}

// rowShape returns the shape in an .npy header, less its first axis.
func rowShape(t *testing.T, path string) string {
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	match := regexp.MustCompile(`'shape': \(\d+, (.*?)\)`).FindSubmatch(data)
	if match == nil {
		t.Fatalf("%s has no shape", path)
	}
	return "[" + string(match[1]) + "]"
}

func TestManualExamplesParse(t *testing.T) {
	var manual []byte
	for _, page := range []string{"model-file", "formulas", "simulators"} {
		text, err := os.ReadFile("../docs/" + page + ".md")
		if err != nil {
			t.Fatal(err)
		}
		manual = append(manual, text...)
	}
	examples := regexp.MustCompile("(?s)```yaml(.*?)```").FindAllSubmatch(manual, -1)
	if len(examples) == 0 {
		t.Fatal("found no examples")
	}
	for _, example := range examples {
		if _, err := Parse(example[1]); err != nil {
			t.Errorf("%v in%s", err, example[1])
		}
	}
}

func FuzzParse(f *testing.F) {
	for _, text := range spellings {
		f.Add([]byte(text))
	}
	f.Add([]byte(nested))
	f.Add([]byte(formulas))
	f.Add([]byte(simulated))
	f.Add(repeats(3, 2))
	for _, c := range slices.Concat(faults, nestedFaults, formulaFaults, simulatorFaults) {
		f.Add([]byte(c.text))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		m, err := Parse(data)
		if err == nil {
			roundTrip(t, m)
			return
		}
		if message := err.Error(); !strings.HasPrefix(message, "line ") || strings.ContainsAny(message, "\r\n") || len(message) > 1000 {
			t.Errorf("the error is not one short line with a place: %q", message)
		}
	})
}
