package cli

import (
	"errors"
	"fmt"
	"slices"

	"github.com/alecthomas/kong"

	"github.com/nograd-go/nograd/eval/dataset"
	"github.com/nograd-go/nograd/eval/dataset/tabular"
	"github.com/nograd-go/nograd/flat"
	"github.com/nograd-go/nograd/internal/files/array"
)

// tableFlags say how to read a table.
type tableFlags struct {
	Target  nameList        `group:"Tables" xor:"labels" placeholder:"COLUMN,..." help:"The columns of labels: names, or positions from 1; -1 is the last."`
	Drop    nameList        `group:"Tables" placeholder:"COLUMN,..." help:"Columns to ignore."`
	Classes nameList        `group:"Tables" placeholder:"NAME,..." help:"The classes in the order of the model's outputs (default: sorted)."`
	Header  tabular.Header  `group:"Tables" placeholder:"yes|no" help:"Whether a row names the columns (default: judged from the file)."`
	Decimal tabular.Decimal `group:"Tables" placeholder:"point|comma" help:"The decimal mark, which also allows marks between thousands (default: judged from the file)."`
}

func (f tableFlags) given() bool {
	return f.Target != nil || f.Drop != nil || f.Classes != nil || f.Header != "" || f.Decimal != ""
}

// A nameList is separated by commas, with \, for a comma in a name. Its flag may be repeated.
type nameList []string

func (l *nameList) Decode(ctx *kong.DecodeContext) error {
	text, err := popSigned(ctx)
	*l = append(*l, kong.SplitEscaped(text, ',')...)
	return err
}

// open is the one reader of data files. It follows what p holds, and adds what
// it learns. An empty path of labels means those in the file, if any.
func (f inputFlags) open(model namedModel, p *preparation, labels string, labelled bool) (data *dataset.Set, err error) {
	if f.Data == "" {
		return nil, errors.New("--data is empty; expected a file")
	}
	if kind := array.KindOf(f.Data); kind == array.Text || kind == array.Unknown && (f.given() || p.Table != nil) {
		data, err = f.openTable(model, p, labels, labelled)
	} else if data, err = dataset.Load(f.Data, labels); err == nil && f.given() {
		err = fmt.Errorf("%s: is an array, not a table; expected no --target, --drop, --classes, --header or --decimal", f.Data)
	}
	if err == nil && !labelled && data.HasLabels() {
		data, err = dataset.FromArrays(data.Inputs(), dataset.Array{})
	}
	if err != nil {
		return nil, err
	}
	if f.Limit > 0 {
		data = data.Head(int(f.Limit))
	}
	if shape := data.Inputs().Shape[1:]; f.ChannelsLast || p.ChannelsLast != nil && slices.Equal(shape, p.ChannelsLast) {
		p.ChannelsLast = shape
		return data.ChannelsFirst(model.Input())
	}
	p.ChannelsLast = nil
	if err := data.CheckInput(model.Input()); err != nil {
		return nil, fmt.Errorf("%w (model %s)", err, model.name)
	}
	return data, nil
}

func (f inputFlags) openTable(model namedModel, p *preparation, labels string, labelled bool) (*dataset.Set, error) {
	if p.Table != nil && p.Table.Classes != nil && f.Classes != nil && !slices.Equal(p.Table.Classes, f.Classes) {
		return nil, fmt.Errorf("--classes differs from the run's, which are %s; leave it out, or add --run none", array.List(p.Table.Classes))
	}
	known := f.Classes != nil || p.Table != nil && p.Table.Classes != nil
	data, schema, err := tabular.Load(f.Data, tabular.Options{
		Targets: f.Target, Drop: f.Drop, Classes: f.Classes, Header: p.Header, Decimal: p.Decimal,
		Like: p.Table, Unlabelled: !labelled || labels != "",
	})
	if err != nil {
		return nil, err
	}
	if !labelled && p.Table != nil { // A table to predict for may lack the targets, whose names the output needs.
		if schema.Columns = p.Table.Columns; schema.Classes == nil {
			schema.Classes = p.Table.Classes
		}
	}
	p.Table = schema
	if labels != "" {
		y, err := array.Map(labels)
		if err == nil {
			data, err = dataset.FromArrays(data.Inputs(), y)
		}
		if err != nil {
			return nil, err
		}
	}
	if want := model.Input().Size(); data.Inputs().Width() != want {
		names := ""
		if inputs := schema.Inputs(); inputs[0] != "" {
			names = " (" + array.List(inputs) + ")"
		}
		return nil, fmt.Errorf("%s: has %d input columns%s; expected %d, the input of %s, so check --target and --drop",
			f.Data, data.Inputs().Width(), names, want, model.name)
	}
	return data, checkClasses(f.Data, schema.Classes, known, model)
}

// checkClasses wants an output for each class. Names that were not known
// before must also fill the outputs, or an absent one would shift the others.
func checkClasses(path string, names []string, known bool, model namedModel) error {
	axis, classifies := model.ClassAxis()
	kind, outputs := model.Loss().Kind, model.Output()[axis]
	switch {
	case names == nil, isBinary(model) && len(names) == 2:
		return nil
	case isBinary(model):
		return fmt.Errorf("%s: has the classes %s; expected two, for the one logit of %s", path, array.List(names), model.name)
	case kind == flat.FormulaLoss && !classifies && len(names) == 2 && model.Output().Size() == 1:
		return nil
	case kind == flat.FormulaLoss && !classifies:
		return fmt.Errorf("%s: has text for labels (%s); expected numbers, or else targets: classes in the loss of %s", path, array.List(names), model.name)
	case kind != 0 && !classifies:
		return fmt.Errorf("%s: has text for labels (%s); expected numbers for the loss %s of %s, or else cross-entropy", path, array.List(names), kind, model.name)
	case len(names) > outputs:
		return fmt.Errorf("%s: has %d classes (%s); expected at most %d, the outputs of %s", path, len(names), array.List(names), outputs, model.name)
	case len(names) < outputs && !known:
		return fmt.Errorf("%s: has %d classes (%s) for the %d outputs of %s, so their numbers are in doubt; list all with --classes",
			path, len(names), array.List(names), outputs, model.name)
	}
	return nil
}

// isBinary reports whether a model's output is one logit, for class 1 against class 0.
func isBinary(model namedModel) bool {
	return model.Loss().Kind == flat.BinaryCrossEntropy && model.Output().Size() == 1
}
