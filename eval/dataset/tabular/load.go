package tabular

import (
	"errors"
	"io"
	"slices"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/htmlindex"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/nograd-go/nograd/eval/dataset"
	"github.com/nograd-go/nograd/internal/files/array"
	"github.com/nograd-go/nograd/internal/option"
)

// Options say how to read a table. With none, every column is an input.
type Options struct {
	// Targets are the columns of labels, and Drop those to ignore. Each is a
	// name in any letter case, or a position: 1 is the first, and -1 the last.
	Targets, Drop []string

	// Classes lists the classes of one target in the order of their numbers.
	// By default, text is numbered in sorted order, and numbers stay as they are.
	Classes []string

	// Categorical are input columns to take as categories, whatever they hold. Those of text need no listing.
	Categorical []string

	// Keep are columns whose text is wanted as [Table.Kept], whatever their role.
	Keep []string

	Header  Header
	Decimal Decimal
	Missing Missing

	// Encoding is a name such as "windows-1251" or "shift_jis", as on the web. A byte-order mark
	// overrides it. By default the text must be UTF-8.
	Encoding string

	// Like is the schema of an earlier table. Its columns are found by name if
	// both tables have headers, and else by position. Its classes and categories keep their numbers.
	Like *Schema

	// Series says that the rows are steps in time. A row of empty cells is then a row of gaps, and is not passed over.
	Series bool

	// Unlabelled leaves the targets unread. Those of Like may then be absent.
	Unlabelled bool
}

// A Header says whether a table names its columns. The zero value leaves that to [Load].
type Header string

const (
	WithHeader Header = "yes"
	NoHeader   Header = "no"
)

// A Decimal is the mark before a number's fraction. The zero value leaves it to
// [Load]. Digits may be grouped in thousands only if the mark is given.
type Decimal string

const (
	Point Decimal = "point"
	Comma Decimal = "comma"
)

// Missing says what becomes of gaps: cells that are empty, or hold NA or the like. The zero value refuses them.
type Missing string

const (
	// DropRows leaves out each row with a gap in a column in use.
	DropRows Missing = "drop"
	// FillMean fills a gap with the training mean or, in text, makes it a category. It leaves out a row that lacks its label.
	FillMean Missing = "mean"
	// SkipGaps leaves a gap as NaN, for a simulator that skips it; see [dataset.WithGaps]. The table must have no targets.
	SkipGaps Missing = "skip"
)

// Load reads a table, which may be gzipped, and may be a pipe.
func Load(path string, options Options) (*dataset.Set, *Schema, error) {
	t, err := Read(path, options)
	if err != nil {
		return nil, nil, err
	}
	set, err := t.Set(nil)
	if err != nil {
		return nil, nil, err
	}
	return set, t.Schema, nil
}

// Read is [Load] without the rounding to float32. If the text is not UTF-8 and
// the options name no encoding, the error wraps [encoding.ErrInvalidUTF8].
func Read(path string, options Options) (t *Table, err error) {
	if err := options.check(); err != nil {
		return nil, err
	}
	decoder := transform.Transformer(transform.Nop)
	if options.Encoding != "" {
		named, err := htmlindex.Get(options.Encoding)
		if err != nil {
			return nil, option.Errorf("{Encoding} is %q; expected a name such as utf-8, latin1, windows-1251, gbk or shift_jis", options.Encoding)
		}
		decoder = named.NewDecoder()
	}
	if decoder = unicode.BOMOverride(decoder); options.Encoding == "" {
		decoder = transform.Chain(decoder, encoding.UTF8Validator)
	}
	err = array.ReadText(path, options.Encoding != "", func(r io.Reader) (err error) {
		t, err = decode(transform.NewReader(r, decoder), path, options)
		return err
	})
	return t, err
}

func (o Options) check() error {
	switch {
	case !slices.Contains([]Header{"", WithHeader, NoHeader}, o.Header):
		return option.Errorf("{Header} is %q; expected %s or %s", o.Header, WithHeader, NoHeader)
	case !slices.Contains([]Decimal{"", Point, Comma}, o.Decimal):
		return option.Errorf("{Decimal} is %q; expected %s or %s", o.Decimal, Point, Comma)
	case !slices.Contains([]Missing{"", DropRows, FillMean, SkipGaps}, o.Missing):
		return option.Errorf("{Missing} is %q; expected %s, %s or %s", o.Missing, DropRows, FillMean, SkipGaps)
	case o.Missing == SkipGaps && o.Targets != nil:
		return option.Errorf("{Missing skip} is for a simulator, which has no {Targets}; expected {Missing drop} or {Missing mean}")
	}
	return nil
}

func decode(r io.Reader, name string, options Options) (*Table, error) {
	rows := newRowReader(r)
	sample, err := rows.chooseSeparator()
	if err != nil {
		return nil, err
	}
	if len(sample) == 0 {
		return nil, errors.New("has only blank lines; expected a table")
	}
	layout, err := findLayout(sample, options)
	if err != nil {
		return nil, err
	}
	b, err := newBody(layout, options)
	if err == nil {
		err = b.readText(rows)
	}
	if err != nil {
		return nil, err
	}
	return b.table(name)
}
