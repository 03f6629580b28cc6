package run

import (
	"fmt"
	"slices"

	"github.com/nograd-go/nograd/eval/dataset"
	"github.com/nograd-go/nograd/eval/dataset/tabular"
	"github.com/nograd-go/nograd/flat"
	"github.com/nograd-go/nograd/internal/files/array"
	"github.com/nograd-go/nograd/internal/option"
)

func (s Source) readTable(model Model, p *Preparation, labelled bool) (*dataset.Set, error) {
	if p.Table != nil && p.Table.Classes != nil && s.Classes != nil && !slices.Equal(p.Table.Classes, s.Classes) {
		return nil, option.Errorf("{Classes} differs from the run's, which are %s; leave it out, or set {Like none}", array.List(p.Table.Classes))
	}
	known := s.Classes != nil || p.Table != nil && p.Table.Classes != nil
	data, schema, err := tabular.Load(s.Data, tabular.Options{
		Targets: s.Targets, Drop: s.Drop, Classes: s.Classes, Header: p.Header, Decimal: p.Decimal,
		Like: p.Table, Unlabelled: !labelled || s.Labels != "",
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
	if s.Labels != "" {
		y, err := array.Map(s.Labels)
		if err == nil {
			data, err = dataset.FromArrays(data.Inputs(), y)
		}
		if err != nil {
			return nil, err
		}
	}
	if _, simulates := model.Simulator(); simulates {
		return data, nil
	}
	if want := model.Input().Size(); data.Inputs().Width() != want {
		names := ""
		if inputs := schema.Inputs(); inputs[0] != "" {
			names = " (" + array.List(inputs) + ")"
		}
		return nil, option.Errorf("%s: has %d input columns%s; expected %d, the input of %s, so check {Targets} and {Drop}",
			s.Data, data.Inputs().Width(), names, want, model.Name)
	}
	return data, checkClasses(s.Data, schema.Classes, known, model)
}

// checkClasses wants an output for each class. Names that were not known
// before must also fill the outputs, or an absent one would shift the others.
func checkClasses(path string, names []string, known bool, model Model) error {
	axis, classifies := model.ClassAxis()
	kind, outputs := model.Loss().Kind, model.Output()[axis]
	binary := kind == flat.BinaryCrossEntropy && model.Output().Size() == 1
	switch {
	case names == nil, binary && len(names) == 2:
		return nil
	case binary:
		return fmt.Errorf("%s: has the classes %s; expected two, for the one logit of %s", path, array.List(names), model.Name)
	case kind == flat.FormulaLoss && !classifies && len(names) == 2 && model.Output().Size() == 1:
		return nil
	case kind == flat.FormulaLoss && !classifies:
		return fmt.Errorf("%s: has text for labels (%s); expected numbers, or else targets: classes in the loss of %s", path, array.List(names), model.Name)
	case kind != 0 && !classifies:
		return fmt.Errorf("%s: has text for labels (%s); expected numbers for the loss %s of %s, or else cross-entropy", path, array.List(names), kind, model.Name)
	case len(names) > outputs:
		return fmt.Errorf("%s: has %d classes (%s); expected at most %d, the outputs of %s", path, len(names), array.List(names), outputs, model.Name)
	case len(names) < outputs && !known:
		return option.Errorf("%s: has %d classes (%s) for the %d outputs of %s, so their numbers are in doubt; list all with {Classes}",
			path, len(names), array.List(names), outputs, model.Name)
	}
	return nil
}
