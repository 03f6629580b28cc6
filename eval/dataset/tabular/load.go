package tabular

import (
	"errors"
	"io"
	"slices"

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

	Header  Header
	Decimal Decimal

	// Like is the schema of an earlier table. Its columns are found by name if
	// both tables have headers, and else by position. Its classes keep their numbers.
	Like *Schema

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

// Load reads a table, which may be gzipped, and may be a pipe.
func Load(path string, options Options) (*dataset.Set, *Schema, error) {
	switch {
	case !slices.Contains([]Header{"", WithHeader, NoHeader}, options.Header):
		return nil, nil, option.Errorf("{Header} is %q; expected %s or %s", options.Header, WithHeader, NoHeader)
	case !slices.Contains([]Decimal{"", Point, Comma}, options.Decimal):
		return nil, nil, option.Errorf("{Decimal} is %q; expected %s or %s", options.Decimal, Point, Comma)
	}
	var b *body
	err := array.ReadText(path, func(r io.Reader) (err error) {
		b, err = decode(r, options)
		return err
	})
	if err != nil {
		return nil, nil, err
	}
	inputs, labels := b.arrays(path)
	set, err := dataset.FromArrays(inputs, labels)
	if err != nil {
		return nil, nil, err
	}
	return set, b.schema, nil
}

func decode(r io.Reader, options Options) (*body, error) {
	rows := newRowReader(transform.NewReader(r, unicode.BOMOverride(transform.Nop)))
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
	b, err := newBody(layout, options, rows.separator)
	if err != nil {
		return nil, err
	}
	return b, b.read(rows)
}
