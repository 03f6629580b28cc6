package source

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/nograd-go/nograd/eval/dataset"
	"github.com/nograd-go/nograd/eval/dataset/tabular"
	"github.com/nograd-go/nograd/flat"
	"github.com/nograd-go/nograd/internal/files/array"
	"github.com/nograd-go/nograd/internal/option"
	"github.com/nograd-go/nograd/internal/spelling"
)

func (s Source) openTable(p Preparation, labelled bool) (f *file, err error) {
	if p.Table != nil && p.Table.Classes != nil && s.Classes != nil && !slices.Equal(p.Table.Classes, s.Classes) {
		return nil, option.Errorf("{Classes} differs from the run's, which are %s; leave it out, or set {Like none}", array.List(p.Table.Classes))
	}
	options := tabular.Options{
		Targets: s.Targets, Drop: s.Drop, Classes: s.Classes, Categorical: s.Categorical, Keep: s.Keep,
		Header: p.Header, Decimal: p.Decimal, Missing: p.Missing, Encoding: p.Encoding, Series: p.Series && !p.hasFirstRules(),
		Like: p.Table, Unlabelled: !labelled || s.Labels != "",
	}
	f = &file{name: s.Data}
	hasLabels := s.Labels != ""
	if s.Frame != nil {
		f.name, hasLabels = s.Frame.Name, hasLabels || s.Frame.Labels.Shape != nil
		f.table, err = tabular.FromFrame(s.Frame, options)
	} else if f.table, err = tabular.Read(s.Data, options); err != nil {
		f.table, f.guessed, err = s.readGuessed(p, options, err)
	}
	switch {
	case err != nil && s.Frame == nil && s.Encoding == "" && s.Like.Encoding != "" && p.Encoding != "":
		return nil, option.Errorf("%w; it was read as %s, as the run's table was, and {Encoding} names another", err, p.Encoding)
	case err != nil:
		return nil, err
	case f.table.LeftOut > 0 && p.Series:
		return nil, option.Errorf("%s: has gaps, and leaving out their rows would shift the later steps of the {Series}; expected {Missing skip} or {Missing mean}", f.name)
	case f.table.LeftOut > 0 && hasLabels:
		return nil, option.Errorf("%s: has gaps, and leaving out their rows would shift the others against {Labels}; expected {Missing mean}", f.name)
	}
	return f, nil
}

// fitTable makes a table's set, and checks it against the model.
func (s Source) fitTable(f *file, model Model, p *Preparation, labelled bool) (err error) {
	schema, earlier := f.table.Schema, p.Table
	f.notes = f.tableNotes(*p, earlier == nil, labelled)
	if f.guessed != "" && !p.hasFirstRules() {
		p.Encoding, f.notes = f.guessed, append(f.notes, guessNote(f.name, f.guessed))
	}
	if f.set, f.scaled, err = s.tableSet(f.table, p); err != nil {
		return err
	}
	if !labelled && earlier != nil { // A table to predict for may lack the targets, whose names the output needs.
		if schema.Columns = earlier.Columns; schema.Classes == nil {
			schema.Classes = earlier.Classes
		}
	}
	if p.Table = schema; s.Labels != "" {
		y, err := array.MapSamples(s.Labels)
		s.mapped.add(y)
		if err == nil {
			f.set, err = dataset.FromArrays(f.set.Inputs(), y)
		}
		if err != nil {
			return err
		}
	}
	if model.IsSimulator() {
		return nil
	}
	if want := model.Input().Size(); f.table.Width() != want {
		names := ""
		if inputs := schema.Inputs(); inputs[0] != "" {
			names = " (" + array.List(inputs) + ")"
		}
		return option.Errorf("%s: has %d input columns%s; expected %d, the input of %s, so check {Targets} and {Drop}, or write input: auto",
			f.name, f.table.Width(), names, want, model.Name)
	}
	return checkClasses(f.name, schema.Classes, s.Classes != nil || earlier != nil && earlier.Classes != nil, model)
}

// tableSet learns what p lacks from the rows for training, and reports whether it has scaled the set.
func (s Source) tableSet(t *tabular.Table, p *Preparation) (_ *dataset.Set, scaled bool, err error) {
	// Scaling follows the order of the model's inputs, which images with their channels last do not have yet.
	learnsScaling := s.Standardize && p.Scaling == nil && !s.ChannelsLast && p.ChannelsLast == nil
	if learnsScaling || p.Table == nil {
		held, n := dataset.HeldOut(min(t.Len(), cmp.Or(s.Limit, t.Len())), p.Holdout.Share, p.Holdout.Seed)
		marks := make([]bool, t.Len())
		for i := range held {
			marks[i] = !held[i] || n == len(held) // The split will refuse the second.
		}
		scaling, err := t.Fit(marks)
		if err != nil {
			return nil, false, err
		}
		if learnsScaling {
			p.Scaling, p.ScalesFirst = &scaling, true
		}
	}
	if !p.ScalesFirst || s.ChannelsLast || p.ChannelsLast != nil {
		set, err := t.Set(nil)
		return set, false, err
	}
	set, err := t.Set(p.Scaling)
	return set, true, err
}

// tableNotes leaves the rows that are left out of a prediction to [ReadInputs].
func (f *file) tableNotes(p Preparation, learnt, labelled bool) (notes []error) {
	t := f.table
	var parts []string
	if t.LeftOut > 0 && labelled {
		parts = append(parts, fmt.Sprintf("left out %s of %s rows for their gaps", spelling.Count(t.LeftOut), spelling.Count(t.LeftOut+t.Len())))
	}
	verb := "filled"
	if p.Missing == tabular.SkipGaps {
		verb = "skips"
	}
	if t.Gaps == 1 {
		parts = append(parts, verb+" 1 gap")
	} else if t.Gaps > 0 {
		parts = append(parts, fmt.Sprintf("%s %s gaps", verb, spelling.Count(t.Gaps)))
	}
	var words []string
	for i, c := range t.Schema.Columns {
		if origin, ok := t.Schema.Dates[c.Index]; learnt && c.Role == tabular.Input && ok {
			parts = append(parts, fmt.Sprintf("takes %s as days since %s", spelling.Clip(cmp.Or(c.Name, fmt.Sprint("column ", i+1)), 40),
				strings.TrimSuffix(time.Unix(int64(origin), 0).UTC().Format(time.DateTime), " 00:00:00")))
		}
		if n := len(t.Schema.Categories[c.Index]); learnt && c.Role == tabular.Input && n > 0 {
			words = append(words, fmt.Sprintf("%d for %s", n, spelling.Clip(cmp.Or(c.Name, fmt.Sprint("column ", i+1)), 40)))
		}
	}
	if words != nil {
		parts = append(parts, fmt.Sprintf("has %d inputs, with one-hot text (%s)", t.Width(), spelling.Clip(strings.Join(words, ", "), 200)))
	}
	if parts != nil {
		notes = append(notes, fmt.Errorf("%s: %s", f.name, strings.Join(parts, "; ")))
	}
	return notes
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
