package tabular

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/nograd-go/nograd/internal/files/array"
	"github.com/nograd-go/nograd/internal/option"
)

// maxValues keeps a table within 4 GiB.
const maxValues = 1 << 30

// A body turns the rows of data into numbers.
type body struct {
	layout
	selection
	options Options
	schema  *Schema
	numbers numberReader
	kinds   []kind            // by column
	words   []*categoryReader // by column; nil unless it is an input of text
	dates   []*dateReader     // by column; nil unless it is an input of dates
	classes *classReader      // nil if the labels are numbers
	keep    []int

	rows, samples, gaps int    // rows that are passed over as empty do not count
	used                []bool // for each row, the empty ones too
	values, labels      blocks
	kept                [][]string
}

func newBody(l layout, options Options) (b *body, err error) {
	b = &body{layout: l, options: options, numbers: newNumberReader(options.Decimal)}
	chooser := newChooser(l)
	if b.selection, err = chooser.choose(options); err != nil {
		return nil, err
	}
	if b.keep, err = chooser.resolve("{Keep}", options.Keep, map[int]bool{}); err != nil {
		return nil, err
	}
	b.schema, b.kept = chooser.schema(b.selection), make([][]string, len(b.keep))
	names, free := options.Classes, true
	if like := options.Like; like != nil && len(like.Targets()) > 0 && len(names) == 0 {
		names, free = like.Classes, false
	}
	if b.schema.Classes = names; options.Unlabelled {
		b.targets = nil
	}
	switch {
	case len(names) > 0 && len(b.targets) > 1:
		err = fmt.Errorf("has %d targets; expected one, for classes with names", len(b.targets))
	case len(names) > 0 && len(b.targets) == 1:
		b.classes, err = newClassReader(names)
	case !free || len(b.targets) != 1:
	case l.frame != nil:
		if names := l.frame.classes(b.targets[0]); names != nil {
			b.classes, err = newClassReader(names)
		}
	case l.startsWithText(b.targets[0]):
		b.classes, err = newClassReader(nil)
	}
	return b, cmp.Or(err, b.findKinds(chooser))
}

// add takes a row with a cell for each column.
func (b *body) add(r row) error {
	b.rows++
	used := !b.leavesOut(r)
	b.note(r, used)
	if !used {
		return nil
	}
	if b.samples++; b.samples > maxValues/(len(b.inputs)+len(b.targets)) {
		return fmt.Errorf("%s takes the table beyond %d values, which is the limit; save it with numpy.save", b.place(r.line), maxValues)
	}
	if err := b.addValues(b.values.extend(len(b.inputs)), r, b.inputs); err != nil || len(b.targets) == 0 {
		return err
	}
	label := b.labels.extend(len(b.targets))
	if b.classes == nil {
		return b.addValues(label, r, b.targets)
	}
	class, err := b.classes.read(r.cells[b.targets[0]], r.line)
	if err != nil {
		return b.cellError(r, b.targets[0], err)
	}
	label[0] = float64(class)
	return nil
}

// note records a row, whether or not it becomes a sample, so that results can be lined up with the table.
func (b *body) note(r row, used bool) {
	b.used = append(b.used, used)
	for i, column := range b.keep {
		b.kept[i] = append(b.kept[i], text(r.cell(column)))
	}
}

// isGap lets NA be a category, if the options or training have made it one.
func (b *body) isGap(column int, cell []byte) bool {
	if !isGap(cell) {
		return false
	} else if c := b.words[column]; c != nil && len(cell) > 0 {
		_, known := c.exact[string(cell)]
		return c.trust == guessed && !known
	}
	return true
}

// leavesOut reports whether a row has a gap for which the options drop it.
func (b *body) leavesOut(r row) bool {
	hasGap := func(column int) bool { return b.isGap(column, r.cells[column]) }
	switch {
	case b.options.Missing == "":
		return false
	case slices.ContainsFunc(b.targets, hasGap) && (b.classes == nil || !b.classes.has(r.cells[b.targets[0]])):
		return true
	}
	return b.options.Missing == DropRows && slices.ContainsFunc(b.inputs, hasGap)
}

// addValues stores a category as its number, and a gap as NaN.
func (b *body) addValues(dst []float64, r row, columns []int) (err error) {
	for i, column := range columns {
		if dst[i], err = b.value(r, column); err != nil {
			return b.cellError(r, column, err)
		}
	}
	return nil
}

var errGap, errNoTruth = errors.New("expected a value"), errors.New("expected True or False, as in other rows")

func (b *body) value(r row, column int) (float64, error) {
	if r.numbers != nil && !math.IsNaN(r.numbers[column]) {
		if d := b.dates[column]; d != nil {
			return d.days(r.numbers[column]), nil
		}
		return r.numbers[column], nil
	}
	cell := r.cells[column]
	if b.kinds[column] == numbers {
		if v, err := b.numbers.read(cell, r.line, column+1); err == nil || !isGap(cell) {
			return v, err
		}
	}
	switch gap := b.isGap(column, cell); {
	case gap && b.options.Missing == "":
		return 0, errGap
	case gap:
		b.gaps++
		return math.NaN(), nil
	case b.kinds[column] == unknown:
		b.setKind(column, kindOf(cell))
		return b.value(r, column)
	case b.kinds[column] == words:
		category, err := b.words[column].read(cell, r.line)
		return float64(category), err
	case b.kinds[column] == dates:
		return b.dates[column].read(cell)
	case !isTruth(cell):
		return 0, errNoTruth
	case len(cell) == len("true"):
		return 1, nil
	}
	return 0, nil
}

func (b *body) cellError(r row, column int, cause error) error {
	cell, fix := r.cells[column], ""
	found := fmt.Sprintf("has %.40q", text(cell))
	if len(cell) == 0 {
		found = "is empty"
	}
	switch target := slices.Contains(b.targets, column); {
	case cause == errGap && target:
		fix = ", so fill it in, or add {Missing drop}"
	case cause == errGap && b.options.Series:
		fix = ", so fill it in, or add {Missing skip} if that step was not observed"
	case cause == errGap:
		fix = ", so fill it in, add {Missing drop} or {Missing mean}, or name the column in {Drop}"
	case cause != errNoNumber && cause != errNoTruth && cause != errNoDate:
	case b.names == nil && b.samples == 1:
		fix = "; if this line is a header, add {Header yes}"
	case target:
		fix = ", as in other labels; classes with names need a single {Targets}, and {Classes} if some are numbers"
	case b.options.Like != nil:
		fix = ", as in training"
	default:
		fix = ", so correct it, or name the column in {Drop} or {Categorical}"
	}
	return option.Errorf("%s, %s %s; %w"+fix, b.place(r.line), b.describe(column), found, cause)
}

// table is called once, after read.
func (b *body) table(name string) (*Table, error) {
	if b.samples == 0 {
		return nil, option.Errorf("has a gap in each of its %d rows, so none is left; name the emptiest columns in {Drop}", b.rows)
	}
	t := &Table{Schema: b.schema, LeftOut: b.rows - b.samples, Gaps: b.gaps, Used: b.used, keepsGaps: b.options.Missing == SkipGaps, name: name, samples: b.samples, values: b.values}
	for i, column := range b.keep {
		kept := Kept{fmt.Sprint("column ", column+1), b.kept[i]}
		if b.names != nil {
			kept.Name = cmp.Or(b.names[column], kept.Name)
		}
		t.Kept = append(t.Kept, kept)
	}
	if len(b.targets) > 0 {
		labels := slices.Concat(b.labels...)
		b.labels = nil
		if b.classes != nil {
			b.schema.Classes = b.classes.finish(labels)
		}
		var err error
		if t.labels, err = array.Round(name, []int{b.samples, len(b.targets)}, labels); err != nil {
			return nil, err
		}
	}
	for i, column := range b.inputs {
		t.places, t.width = append(t.places, place{first: t.width}), t.width+1
		if d := b.dates[column]; d != nil {
			if t.Schema.Dates == nil {
				t.Schema.Dates = map[int]float64{}
			}
			t.Schema.Dates[i] = d.origin
		}
		if words := b.words[column]; words != nil {
			if t.Schema.Categories == nil {
				t.Schema.Categories = map[int][]string{}
			}
			t.Schema.Categories[i], t.places[i].categories, t.places[i].gap = words.finish(words.cells < b.samples && !t.keepsGaps)
			t.width += len(t.Schema.Categories[i]) - 1
		}
	}
	if t.width > maxValues/t.samples {
		return nil, option.Errorf("has %d inputs with its categories, which takes it beyond %d values, the limit; name a column of text in {Drop}", t.width, maxValues)
	}
	return t, t.takeMeans(b.options.Like)
}

// blocks hold values of unknown number. Unlike one growing slice, they are never copied.
type blocks [][]float64

// extend returns room for n more values.
func (b *blocks) extend(n int) []float64 {
	if last := len(*b) - 1; last < 0 || len((*b)[last])+n > cap((*b)[last]) {
		*b = append(*b, make([]float64, 0, n*max(1, 1<<16/n)))
	}
	block := &(*b)[len(*b)-1]
	*block = (*block)[:len(*block)+n]
	return (*block)[len(*block)-n:]
}
