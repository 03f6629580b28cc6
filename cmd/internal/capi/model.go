package capi

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"sync"

	"github.com/nograd-go/nograd/eval"
	"github.com/nograd-go/nograd/flat"
	"github.com/nograd-go/nograd/flat/onnx"
	"github.com/nograd-go/nograd/flat/weights"
	"github.com/nograd-go/nograd/internal/option"
	"github.com/nograd-go/nograd/search/run"
)

type modelOptions struct {
	File   string `help:"A model file."`
	Text   string `help:"The content of one."`
	Layout string `help:"The order of the host's vectors: flux, or none for ours."`
	Length int    `or:"0" help:"The length of the host's vectors, if the array order is given."`
}

type importOptions struct {
	ONNX       string   `help:"An ONNX file."`
	Loss       string   `help:"Its loss: a name, or an object as in a model file."`
	AllNamed   bool     `help:"Keep its named gains and shifts as parameters."`
	Whole      []string `help:"Its tensors that are to be one parameter each, however they are used."`
	Tie        bool     `help:"Add those that several layers use."`
	States     []string `help:"Its recurrent states, as IN=OUT, or none."`
	AllOutputs bool     `help:"Keep its outputs of integers too."`
	Weights    string   `help:"A safetensors file."`
}

type model struct {
	run.Model
	layout
	params []float32 // that came with it, or nil
	notes  []string

	policy               *flat.Model // nil if there are no layers
	input, output, state int
	actors               freeList[*actor]
}

type actor struct {
	*eval.Network
	buffer []float32
}

// A freeList has as many things as have ever been in use at once.
type freeList[T any] struct {
	sync.Mutex
	idle []T
}

// take returns the zero T if none is idle.
func (l *freeList[T]) take() (thing T) {
	l.Lock()
	defer l.Unlock()
	if last := len(l.idle) - 1; last >= 0 {
		thing, l.idle = l.idle[last], l.idle[:last]
	}
	return thing
}

func (l *freeList[T]) put(thing T) {
	l.Lock()
	defer l.Unlock()
	l.idle = append(l.idle, thing)
}

// NewModel reads a model file, its text, or an ONNX file.
func NewModel(r *Request) (object, error) {
	var o struct {
		modelOptions
		importOptions
	}
	if err := r.read(option.Of(&o), "order", "constants", "unused"); err != nil {
		return nil, err
	}
	m := new(model)
	var err error
	if o.ONNX != "" {
		err = m.importONNX(o.importOptions)
	} else if o.Loss != "" {
		err = errors.New("`loss` is for an ONNX file; any other model names its own")
	} else {
		m.Model, err = o.load(nil)
	}
	if err == nil && o.Weights != "" {
		var dict weights.StateDict
		dict, err = weights.Load(o.Weights, m.Model.Model, nil)
		m.Model.Model, m.params = dict.Model, dict.Params
	}
	if err != nil {
		return nil, err
	}
	return m, m.settle(o.modelOptions, r)
}

// load takes the source, if there is one, for an input that is auto.
func (o modelOptions) load(s *run.Source) (m run.Model, err error) {
	switch {
	case (o.File == "") == (o.Text == ""):
		return m, errors.New("expected a model's `file`, or its `text`")
	case o.File != "" && s != nil:
		return s.LoadModel(o.File, true)
	case o.File != "":
		return run.LoadModel(o.File)
	case s != nil:
		m.Model, err = flat.ParseFor([]byte(o.Text), func() (flat.Shape, error) { return s.SampleShape(true) })
	default:
		m.Model, err = flat.Parse([]byte(o.Text))
	}
	m.Name = "the model"
	return m, err
}

// importONNX takes a loss as a model file spells it.
func (m *model) importONNX(o importOptions) (err error) {
	options, isObject := onnx.Options{AllNamed: o.AllNamed, Whole: o.Whole, Tie: o.Tie, States: o.States, AllOutputs: o.AllOutputs}, strings.HasPrefix(o.Loss, "{")
	if o.Loss != "" && !isObject {
		if options.Loss.Kind, err = flat.ParseLossKind(o.Loss); err != nil {
			return err
		}
	}
	result, err := options.Import(o.ONNX)
	if err != nil {
		return err
	}
	m.Model, m.params, m.notes = run.Model{Model: result.Model, Name: "the model"}, result.Params, result.Notes
	if isObject {
		text, _ := m.MarshalText() // Without it, the next line fails.
		m.Model.Model, err = flat.Parse(fmt.Appendf(text, "loss: %s\n", o.Loss))
	}
	return err
}

func (m *model) settle(o modelOptions, r *Request) (err error) {
	if m.policy = m.Policy(); m.policy != nil {
		m.input, m.output, m.state = m.policy.Input().Size(), m.policy.Output().Size(), m.StateSize()
	}
	m.layout, err = newLayout(m.Model.Model, o, r)
	return err
}

func (m *model) close() error { return nil }

func (m *model) describe() any {
	type tensor struct {
		Name   string `json:"name"`
		Shape  []int  `json:"shape"`
		Offset int    `json:"offset"`
	}
	tensors := []tensor{}
	for _, t := range m.Tensors() {
		tensors = append(tensors, tensor{t.Name, t.Shape, t.Offset})
	}
	return map[string]any{
		"length": m.length, "input": append([]int{}, m.Input()...), "output": append([]int{}, m.Output()...),
		"state": m.state, "tensors": tensors, "notes": append([]string{}, m.notes...),
	}
}

func (m *model) array(name string) (Array, error) {
	switch digits, isInit := strings.CutPrefix(name, "init:"); {
	case isInit:
		seed, err := strconv.ParseUint(digits, 10, 64)
		if err != nil {
			return Array{}, fmt.Errorf("the seed is %.40s; expected a whole number that is not negative", digits)
		}
		return floatArray(m.out(m.Init(seed), nil), m.length), nil
	case name == "params" && m.params != nil:
		return floatArray(m.out(m.params, nil), m.length), nil
	case name == "text":
		text, err := m.MarshalText()
		return textArray(string(text)), err
	}
	return Array{}, nil
}

// Act stores the outputs of one vector for all rows of inputs, or of each vector for its own. It
// replaces each row's state with the next, which has no values unless the model is recurrent.
func Act(h Handle, vectors, inputs, outputs, states Matrix) error {
	m, err := find[*model](h, "a model")
	switch {
	case err != nil:
		return err
	case m.policy == nil:
		return errors.New("the model has no layers")
	case states.Width == 0 && m.state > 0:
		return errors.New("the model is recurrent, and would start from zeros at every call; hand its `state` from call to call")
	case states.Width != m.state:
		return fmt.Errorf("each state has %d values; expected %d", states.Width, m.state)
	case vectors.Rows != 1 && vectors.Rows != inputs.Rows:
		return fmt.Errorf("there are %d vectors and %d inputs; expected one vector, or one for each", vectors.Rows, inputs.Rows)
	case inputs.Width != m.input:
		return fmt.Errorf("each input has %d values; expected %d", inputs.Width, m.input)
	case outputs.Width != m.output:
		return fmt.Errorf("each output has room for %d values; expected %d", outputs.Width, m.output)
	}
	if err := m.check(vectors.Width); err != nil || inputs.Rows == 0 {
		return err
	}
	a := m.actors.take()
	if a == nil {
		a = &actor{buffer: make([]float32, len(m.order))}
		if a.Network, err = eval.NewNetwork(m.policy); err != nil {
			return err
		}
	}
	each := inputs.Rows / vectors.Rows
	for i := range vectors.Rows {
		params := m.in(a.buffer, vectors.row(i))[:m.policy.Len()]
		a.Step(outputs.rows(i*each, each), states.rows(i*each, each), params, inputs.rows(i*each, each))
	}
	m.actors.put(a)
	return nil
}
