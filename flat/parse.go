package flat

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"go.yaml.in/yaml/v4"

	"github.com/nograd-go/nograd/internal/engine/formula"
	"github.com/nograd-go/nograd/internal/spelling"
)

// Load reads a model file, which is YAML or JSON. A fault in the file is
// reported as "path:line: cause".
func Load(path string) (*Model, error) { return LoadFor(path, nil) }

// LoadFor is [Load] for a file that may say "input: auto". Only then does it call sample,
// which gives the shape of the data's samples, and to whose error it adds nothing.
func LoadFor(path string, sample func() (Shape, error)) (*Model, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	// One byte past the limit is enough for Parse to refuse the file.
	data, err := io.ReadAll(io.LimitReader(file, maxFileBytes+1))
	if err := errors.Join(err, file.Close()); err != nil {
		return nil, err
	}
	name := func(err error) error {
		if e, ok := errors.AsType[*lineError](err); ok {
			return fmt.Errorf("%s:%d: %w", path, e.line, e.cause)
		}
		return fmt.Errorf("%s: %w", path, err)
	}
	model, slip, err := AsWritten(ParseFor(data, sample))
	switch {
	case errors.As(err, new(dataError)):
		return nil, err
	case err != nil:
		return nil, name(err)
	}
	if s := model.simulation; s != nil { // Its code may yet meet data that it does not fit.
		locate := s.locate
		s.locate = func(err error) error { return name(locate(err)) }
	}
	if e, ok := errors.AsType[*SlipError](slip); ok {
		return nil, &SlipError{model, name(e.cause)}
	}
	return model, nil
}

// Parse is like [Load] for the contents of a model file. A fault in them is
// reported as "line N: cause".
func Parse(data []byte) (*Model, error) { return ParseFor(data, nil) }

// A dataError is no fault of the model file.
type dataError struct{ error }

func (e dataError) Unwrap() error { return e.error }

// ParseFor is [LoadFor] for the contents of a model file.
func ParseFor(data []byte, sample func() (Shape, error)) (*Model, error) {
	root, text, err := parseDocument(data)
	if err != nil {
		return nil, err
	}
	model, slip, err := AsWritten(decodeFile(root, sample))
	joined := joinedLines(root, strings.Split(string(text), "\n"))
	switch {
	case joined != nil && model != nil:
		return nil, &SlipError{model, joined}
	case joined != nil: // It may well be the cause of any other error.
		return nil, joined
	case err != nil || slip != nil:
		return nil, cmp.Or(err, slip)
	}
	if lost := model.checkSizes(); lost != nil {
		return nil, &SlipError{model, lost}
	}
	return model, nil
}

func decodeFile(root *yaml.Node, sample func() (Shape, error)) (*Model, error) {
	if !isMapping(root) {
		return nil, mismatch("the file", root, "a mapping with input and layers")
	}
	file, err := decodeMapping(root)
	if err != nil {
		return nil, err
	}
	if err := file.allow("key", "input", "layers", "loss", "simulator", metricsKey, "log_prior", "sources"); err != nil {
		return nil, err
	}
	model, slip, err := AsWritten(decodeParts(root, file, sample))
	if code := file.get(metricsKey); err == nil && code != nil {
		model, err = decodeTopLevelCode(metricsKey, code, model.WithMetrics)
	}
	if code := file.get("log_prior"); err == nil && code != nil {
		model, err = decodeTopLevelCode("log_prior", code, model.WithLogPrior)
	}
	if e, ok := errors.AsType[*SlipError](slip); ok && err == nil {
		return nil, &SlipError{model, e.cause}
	}
	return model, err
}

func decodeTopLevelCode(key string, n *yaml.Node, with func(code string) (*Model, error)) (*Model, error) {
	var code string
	if err := (codeValue{&code}).decode(key, n); err != nil {
		return nil, err
	}
	model, err := with(code)
	if e, ok := errors.AsType[*formula.Error](err); ok {
		return nil, &lineError{codeLine(n, e.Line), fmt.Errorf("%s: %w", key, e)}
	} else if err != nil {
		return nil, &lineError{n.Line, err}
	}
	return model, nil
}

// decodeParts reads all of a file but its metrics and its log_prior.
func decodeParts(root *yaml.Node, file mapping, sample func() (Shape, error)) (*Model, error) {
	input, layers, loss := file.get("input"), file.get("layers"), file.get("loss")
	simulator := file.get("simulator")
	if simulator != nil && loss != nil {
		return nil, &lineError{loss.Line, errSimulatorAndLoss}
	}
	if simulator != nil && input == nil && layers == nil {
		return decodeSimulator(&Model{tensors: map[string]Tensor{}}, simulator)
	}
	if input == nil {
		return nil, errorAt(root, "input is missing; expected the shape of a sample, such as input: [1, 28, 28]")
	}
	if layers == nil {
		return nil, errorAt(root, "layers is missing; expected a list of layers")
	}
	if simulator != nil { // Its input is the observation.
		sample = nil
	}
	model, err := decodeModel(input, layers, sample)
	if sources := file.get("sources"); err == nil && sources != nil {
		model, err = decodeSources(model, sources)
	}
	if err != nil {
		return nil, err
	}
	if simulator != nil {
		return decodeSimulator(model, simulator)
	}
	if loss == nil {
		return model, nil
	}
	return decodeLoss(model, loss)
}

func decodeInput(input *yaml.Node, sample func() (Shape, error)) (Shape, error) {
	if !strings.EqualFold(target(input).Value, "auto") {
		return decodeInts("input", input, 1)
	}
	if sample == nil {
		return nil, errorAt(input, "input is auto, but there are no samples to take it from; write their shape, or use the model.yaml of a run, which has it")
	}
	shape, err := sample()
	if err != nil {
		return nil, dataError{err}
	}
	return shape, nil
}

func decodeModel(input, layers *yaml.Node, sample func() (Shape, error)) (*Model, error) {
	shape, err := decodeInput(input, sample)
	if err != nil {
		return nil, err
	}
	b, err := newBuilder(shape)
	if err != nil {
		return nil, &lineError{input.Line, err}
	}
	list, err := decodeLayers("layers", layers)
	if err != nil {
		return nil, err
	}
	model, err := b.build(list)
	if err != nil {
		return nil, typed{node: layers}.locate(err)
	}
	return model, nil
}

// A located layer knows its place in a file.
type located struct {
	Layer
	source typed
}

func decodeLayers(key string, list *yaml.Node) (layers []Layer, err error) {
	if !isList(list) {
		return nil, mismatch(key, list, `a list, with "- " before each layer`)
	}
	var kinds []string
	for _, layer := range layerTypes {
		kinds = append(kinds, layer.form().kind)
	}
	for _, n := range target(list).Content {
		t, err := decodeTyped(n, "layer", kinds)
		if err != nil {
			return nil, err
		}
		f := layerTypes[t.kind].form()
		if err := t.decode(f.kind, f.fileSettings()); err != nil {
			return nil, err
		}
		if layers = append(layers, located{f.layer, t}); len(layers) > maxLayers {
			break // The builder refuses them.
		}
	}
	return layers, nil
}

// decodeLoss returns the model with the loss.
func decodeLoss(model *Model, n *yaml.Node) (*Model, error) {
	t, err := decodeTyped(n, "loss", lossNames[MSE:])
	if err != nil {
		return nil, err
	}
	loss := Loss{Kind: MSE + LossKind(t.kind)}
	if err := t.decode("loss", loss.fileSettings()); err != nil {
		return nil, err
	}
	if model, err = model.WithLoss(loss); err != nil {
		return nil, t.locate(err)
	}
	return model, nil
}

// A typed is a layer or a loss in a file: a mapping with a type and its
// settings, or the name of a type alone.
type typed struct {
	node    *yaml.Node
	kind    int // an index into the names of the types
	entries mapping
}

func decodeTyped(n *yaml.Node, noun string, kinds []string) (t typed, err error) {
	t.node = n
	if !isMapping(n) {
		t.kind, err = decodeName("the "+noun, n, noun, kinds)
		return t, err
	}
	if t.entries, err = decodeMapping(n); err != nil {
		return t, err
	}
	if kind := t.entries.get("type"); kind != nil {
		t.kind, err = decodeName("type", kind, noun, kinds)
		return t, err
	}
	for _, e := range t.entries {
		if _, ok := spelling.Nearest(e.word, []string{"type"}); ok {
			return t, &lineError{e.key.Line, spelling.Unknown("key", e.word, []string{"type"})}
		}
	}
	return t, errorAt(n, "the %s has no type; expected type: and one of %s", noun, strings.Join(kinds, ", "))
}

// decode fills the settings of the named owner from the entries.
func (t typed) decode(owner string, settings []setting) error {
	keys := []string{"type"}
	for _, s := range settings {
		keys = append(keys, s.key)
	}
	if err := t.entries.allow(owner+" key", keys...); err != nil {
		if code := t.entries.get("code"); code != nil && target(t.node).Style == yaml.FlowStyle && strings.Count(code.Value, "(") > strings.Count(code.Value, ")") {
			return errorAt(code, "YAML ends the code at its first comma, after %s; put quotes around it", spelling.Quote(code.Value))
		}
		return err
	}
	for _, s := range settings {
		n := t.entries.get(s.key)
		if n == nil && s.required {
			return errorAt(t.node, "%s is missing; every %s layer needs it", s.key, owner)
		}
		if n == nil || s.nullable && isNull(n) {
			continue
		}
		if err := s.value.decode(s.key, n); err != nil {
			return err
		}
	}
	return nil
}

// locate gives err the line of the setting that it blames, or else that of t.
// A setting from an earlier anchor is blamed where t uses it.
func (t typed) locate(err error) error {
	if e, ok := errors.AsType[*lineError](err); ok {
		return e
	}
	blamed, _ := errors.AsType[settingError](err)
	code := t.entries.get(cmp.Or(blamed.key, "code"))
	if e, ok := errors.AsType[*formula.Error](err); ok && code != nil {
		return &lineError{codeLine(code, e.Line), err}
	}
	line := t.node.Line
	if blamed.key != "" && code != nil {
		line = max(line, code.Line)
	}
	return &lineError{line, err}
}
