package tabular

import (
	"bytes"
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/nograd-go/nograd/internal/files/array"
	"github.com/nograd-go/nograd/internal/option"
)

// maxValues keeps a table within 4 GiB.
const maxValues = 1 << 30

// A body turns the rows of data into numbers.
type body struct {
	layout
	selection
	schema    *Schema
	separator byte
	numbers   numberReader
	classes   *classReader // nil if the labels are numbers

	samples        int
	values, labels blocks
}

func newBody(l layout, options Options, separator byte) (b *body, err error) {
	b = &body{layout: l, separator: separator, numbers: newNumberReader(options.Decimal)}
	chooser := newChooser(l)
	if b.selection, err = chooser.choose(options); err != nil {
		return nil, err
	}
	b.schema = chooser.schema(b.selection)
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
	case free && len(b.targets) == 1 && !isNumber(l.data[0].cell(b.targets[0])):
		b.classes, err = newClassReader(nil)
	}
	return b, err
}

func (b *body) read(rows *rowReader) error {
	rows.keep, b.data = false, nil // The sample is overwritten from here on.
	var blank int
	var totals totalsWatch
	for {
		switch err := rows.next(); {
		case err == io.EOF:
			return cmp.Or(totals.finish(b.samples), b.numbers.finish(b.separator))
		case err != nil:
			return err
		case rows.line < b.first:
		case rows.width() == 0:
			blank = rows.line
		case blank > 0 && b.width == 1:
			return fmt.Errorf("line %d is blank, which in a table of one column may be a missing value; fill it in or remove it", blank)
		default:
			if err := b.add(rows.row); err != nil {
				return err
			}
			totals.see(rows.row, b.samples)
		}
	}
}

func (b *body) add(r row) error {
	// Empty cells beyond the table are harmless only if they are usual: else a stray separator may have shifted the row.
	if n := len(r.cells); n != b.width && (n < b.width || n != b.cells || r.width() > b.width) {
		return b.raggedError(r)
	}
	if b.samples++; b.samples > maxValues/(len(b.inputs)+len(b.targets)) {
		return fmt.Errorf("line %d takes the table beyond %d values, which is the limit; save it with numpy.save", r.line, maxValues)
	}
	if err := b.addNumbers(b.values.extend(len(b.inputs)), r, b.inputs); err != nil || len(b.targets) == 0 {
		return err
	}
	label := b.labels.extend(len(b.targets))
	if b.classes == nil {
		return b.addNumbers(label, r, b.targets)
	}
	class, err := b.classes.read(r.cells[b.targets[0]], r.line)
	if err != nil {
		return b.cellError(r, b.targets[0], err)
	}
	label[0] = float32(class)
	return nil
}

func (b *body) addNumbers(dst []float32, r row, columns []int) (err error) {
	for i, column := range columns {
		if dst[i], err = b.numbers.read(r.cells[column], r.line, column+1); err != nil {
			return b.cellError(r, column, err)
		}
	}
	return nil
}

func (b *body) raggedError(r row) error {
	source, hint := "other rows have", ""
	if b.names != nil {
		source = "the header has"
	}
	if len(r.cells) > b.width {
		hint = fmt.Sprintf(", so name every column, and put quotes around a cell that holds %q", b.separator)
	}
	return fmt.Errorf("line %d has %.60q; expected %d cells, as %s, not %d%s", r.line, bytes.Join(r.cells, []byte{b.separator}), b.width, source, len(r.cells), hint)
}

func (b *body) cellError(r row, column int, cause error) error {
	cell, fix := r.cells[column], ""
	found := fmt.Sprintf("has %.40q", text(cell))
	if len(cell) == 0 {
		found = "is empty"
	}
	switch {
	case cause != errNoNumber:
	case b.names == nil && b.samples == 1:
		fix = "; if this line is a header, add {Header yes}"
	case slices.Contains(b.targets, column) && !isMissing(text(cell)):
		fix = ", as in other labels; classes with names need a single {Targets}, and {Classes} if some are numbers"
	case slices.Contains(b.targets, column):
		fix = ", so fill it in or remove the row"
	default:
		fix = ", so correct it, remove the row, or name the column in {Drop}"
	}
	return option.Errorf("line %d, %s %s; %w"+fix, r.line, b.describe(column), found, cause)
}

// arrays is called once, after read.
func (b *body) arrays(name string) (inputs, labels array.Array) {
	inputs = array.Array{Name: name, Shape: []int{b.samples, len(b.inputs)}, Floats: slices.Concat(b.values...)}
	if len(b.targets) > 0 {
		labels = array.Array{Name: name, Shape: []int{b.samples, len(b.targets)}, Floats: slices.Concat(b.labels...)}
	}
	if b.classes != nil {
		b.schema.Classes = b.classes.finish(labels.Floats)
	}
	return inputs, labels
}

// blocks hold values of unknown number. Unlike one growing slice, they are copied only once.
type blocks [][]float32

// extend returns room for n more values.
func (b *blocks) extend(n int) []float32 {
	if last := len(*b) - 1; last < 0 || len((*b)[last])+n > cap((*b)[last]) {
		*b = append(*b, make([]float32, 0, n*max(1, 1<<16/n)))
	}
	block := &(*b)[len(*b)-1]
	*block = (*block)[:len(*block)+n]
	return (*block)[len(*block)-n:]
}

// A totalsWatch notices last rows of totals, which can pass for samples if their first cells are not inputs.
type totalsWatch struct {
	word                string
	count, line, sample int
}

func (w *totalsWatch) see(r row, sample int) {
	cell := bytes.TrimSuffix(r.cells[0], []byte(":"))
	if len(cell) == 0 || cell[0] < 'A' {
		return
	}
	for _, word := range [...]string{"total", "totals", "grand total", "sum", "mean", "average", "summe", "gesamt"} {
		if len(cell) == len(word) && strings.EqualFold(string(cell), word) {
			if w.count++; w.count == 1 {
				w.word, w.line, w.sample = word, r.line, sample
			}
		}
	}
}

func (w *totalsWatch) finish(samples int) error {
	if w.count > 0 && w.sample > 1 && w.sample+w.count-1 == samples {
		return fmt.Errorf("line %d starts with %q, and no ordinary row follows; expected only samples, so remove it, or move it up if it is one", w.line, w.word)
	}
	return nil
}
