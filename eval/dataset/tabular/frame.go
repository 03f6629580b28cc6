package tabular

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"time"

	"github.com/nograd-go/nograd/eval/dataset"
	"github.com/nograd-go/nograd/internal/files/array"
)

// A Frame is a table in memory whose columns have types, such as a data frame of pandas.
type Frame struct {
	Name    string // what messages call it
	Columns []FrameColumn
	Values  []float64 // row after row; NaN is a gap

	// Labels, unless it is the zero Array, has a label for each row, in place of any targets.
	Labels dataset.Array
}

// A FrameColumn says what the values of a column stand for. By default they are numbers.
type FrameColumn struct {
	Name string `json:"name"`

	// Words, if not nil, make each value an index into them. They stay words, whatever they look like,
	// unless all are dates, or all are True or False.
	Words []string `json:"words"`

	// Categorical says that the words are categories without doubt, however many or alike they are.
	Categorical bool `json:"categorical"`

	// Dates says that the values are Unix times.
	Dates bool `json:"dates"`
}

// FromFrame is [Read] for a frame, of which it keeps only the labels. Its messages count rows from 0.
// A name that is a number, such as "2", is the column with that name if there is one.
func FromFrame(f *Frame, options Options) (*Table, error) {
	t, err := f.table(options)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", f.Name, err)
	}
	return t, nil
}

func (f *Frame) table(options Options) (*Table, error) {
	if err := cmp.Or(options.check(), f.check()); err != nil {
		return nil, err
	}
	l := layout{width: len(f.Columns), frame: f}
	for _, column := range f.Columns {
		l.names = append(l.names, text([]byte(column.Name)))
	}
	labelled := f.Labels.Shape != nil
	options.Unlabelled = options.Unlabelled || labelled
	b, err := newBody(l, options)
	if err == nil {
		err = b.readFrame()
	}
	if err != nil {
		return nil, err
	}
	t, err := b.table(f.Name)
	if err == nil && labelled {
		t.labels = f.Labels
	}
	return t, err
}

func (f *Frame) check() error {
	if len(f.Columns) == 0 || len(f.Values) == 0 {
		return errors.New("is empty; expected at least one row and one column")
	}
	if len(f.Values)%len(f.Columns) != 0 {
		return fmt.Errorf("has %d values; expected whole rows of %d columns", len(f.Values), len(f.Columns))
	}
	for i, v := range f.Values {
		if c := &f.Columns[i%len(f.Columns)]; c.Words != nil && !math.IsNaN(v) && (v < 0 || v >= float64(len(c.Words)) || v != math.Trunc(v)) {
			return fmt.Errorf("row %d has %v in the column %.40q; expected an index into its %d words", i/len(f.Columns), v, c.Name, len(c.Words))
		}
	}
	return nil
}

func (c FrameColumn) kind() kind {
	all := func(is func([]byte) bool) bool {
		return !slices.ContainsFunc(c.Words, func(word string) bool { return word != "" && !is([]byte(word)) })
	}
	switch {
	case c.Dates:
		return dates
	case c.Words == nil:
		return numbers
	case all(isTruth):
		return truths
	case !c.Categorical && all(isDate):
		return dates
	}
	return words
}

func (c FrameColumn) trust() trust {
	if c.Categorical {
		return declared
	}
	return typed
}

// classes returns the words that a column uses, in order, or nil if it holds no words. Numbers go by their values.
func (f *Frame) classes(column int) (names []string) {
	words := f.Columns[column].Words
	seen := make([]bool, len(words))
	for i := column; words != nil && i < len(f.Values); i += len(f.Columns) {
		if v := f.Values[i]; !math.IsNaN(v) && !seen[int(v)] {
			seen[int(v)] = true
			names = append(names, text([]byte(words[int(v)])))
		}
	}
	slices.Sort(names)
	names = slices.DeleteFunc(slices.Compact(names), func(name string) bool { return name == "" })
	if !slices.ContainsFunc(names, func(name string) bool { return !isNumber([]byte(name)) }) {
		slices.SortStableFunc(names, func(a, b string) int {
			x, _, _ := parseNumber([]byte(a))
			y, _, _ := parseNumber([]byte(b))
			return cmp.Compare(x, y)
		})
	}
	return names
}

// appendCell appends a value as a file would have it.
func (c FrameColumn) appendCell(cell []byte, v float64) []byte {
	switch {
	case math.IsNaN(v):
		return cell
	case c.Words != nil:
		return append(cell, c.Words[int(v)]...)
	case c.Dates && math.Mod(v, secondsPerDay) == 0:
		return time.Unix(int64(v), 0).UTC().AppendFormat(cell, time.DateOnly)
	case c.Dates:
		return time.UnixMicro(int64(math.Round(v*1e6))).UTC().AppendFormat(cell, "2006-01-02 15:04:05.999999")
	case math.Abs(v) < 1e21:
		return strconv.AppendFloat(cell, v, 'f', -1, 64)
	}
	return strconv.AppendFloat(cell, v, 'g', -1, 64)
}

// readFrame passes on numbers and dates as they are, unless they are wanted as something else.
func (b *body) readFrame() error {
	columns := b.frame.Columns
	direct := make([]bool, b.width)
	for i, c := range columns {
		isClass := b.classes != nil && i == b.targets[0]
		direct[i] = c.Words == nil && c.kind() == b.kinds[i] && !isClass && !slices.Contains(b.keep, i)
	}
	r, inUse := row{cells: make([][]byte, b.width), numbers: make([]float64, b.width)}, slices.Concat(b.inputs, b.targets, b.keep)
	for values := range slices.Chunk(b.frame.Values, b.width) {
		for _, i := range inUse {
			if v := values[i]; direct[i] && math.Abs(v) <= math.MaxFloat64 && !array.Overflows(v) {
				r.cells[i], r.numbers[i] = append(r.cells[i][:0], '0'), v // The cell only says that this is no gap.
			} else {
				r.cells[i], r.numbers[i] = bytes.TrimSpace(columns[i].appendCell(r.cells[i][:0], v)), math.NaN()
			}
		}
		if err := b.add(r); err != nil {
			return err
		}
		r.line++
	}
	return cmp.Or(b.numbers.finish(0), b.checkCategories())
}
