package tabular

import (
	"bytes"
	"cmp"
	"fmt"
	"io"
	"slices"

	"github.com/nograd-go/nograd/internal/option"
)

// A lineReader gives a body the rows of a text file.
type lineReader struct {
	*body
	separator byte

	// Since the latest row of data there have been so many rows of empty cells, and so many lines with no cells at all.
	empty, blank         int
	emptyLine, blankLine int // the first of the former, and the last of the latter
	written              int // the empty rows up to the last that has separators or quotes, and so is no stray line
	spacing              int // the blank lines before the second row
}

func (b *body) readText(rows *rowReader) error {
	rows.keep, b.data = false, nil // The sample is overwritten from here on.
	l := lineReader{body: b, separator: rows.separator}
	var totals totalsWatch
	for {
		switch err := rows.next(); {
		case err == io.EOF:
			return cmp.Or(totals.finish(b.rows), l.finish())
		case err != nil:
			return err
		case rows.line < b.top, l.leadsIn(rows):
		case rows.width() > 0:
			if err := l.addLine(rows.row); err != nil {
				return err
			}
			totals.see(rows.row, b.rows)
		case len(rows.cells) > 1 || b.width == 1:
			l.addEmpty(rows)
		default:
			l.blank, l.blankLine = l.blank+1, rows.line
		}
	}
}

// leadsIn reports whether the latest row is a blank line above a single column, where no option says that there are gaps.
func (l *lineReader) leadsIn(rows *rowReader) bool {
	mayBeGap := rows.quoted || l.options.Missing != "" || l.options.Series && l.names != nil
	return rows.line < l.first && l.width == 1 && !mayBeGap
}

func (l *lineReader) addEmpty(rows *rowReader) {
	if l.empty == 0 {
		l.emptyLine = rows.line
	}
	l.empty++
	if rows.quoted || len(rows.cells) > 1 {
		l.written = l.empty
	}
}

func (l *lineReader) addLine(r row) error {
	if err := l.checkSpacing(); err != nil {
		return err
	}
	if err := l.addEmptyRows(); err != nil {
		return err
	}
	// Empty cells beyond the table are harmless only if they are usual: else a stray separator may have shifted the row.
	if n := len(r.cells); n != l.width && (n < l.width || n != l.cells || r.width() > l.width) {
		return l.raggedError(r)
	}
	for column := 0; l.options.Encoding != "" && column < l.width; column++ {
		if bytes.Contains(r.cells[column], []byte("\uFFFD")) && slices.Contains(slices.Concat(l.inputs, l.targets, l.keep), column) {
			return option.Errorf("line %d, %s is not %s; expected another {Encoding}", r.line, l.describe(column), l.options.Encoding)
		}
	}
	return l.add(r)
}

// checkSpacing refuses a blank line in a series, since it may stand for a step, unless all rows are spaced alike.
func (l *lineReader) checkSpacing() error {
	each := l.blank / (1 + l.empty)
	l.blank = 0
	// Where steps may be missing, the first one may be too, so the lines above it count.
	first := 1
	if l.options.Missing == SkipGaps && (l.names != nil || l.rows == 0 && each > 0 || l.spacing > 0) {
		first = 0
	}
	if l.rows == first {
		l.spacing = each
	}
	if l.options.Series && l.rows > first && each != l.spacing {
		return option.Errorf("line %d is blank, which in a {Series} may be a step; remove it, or write NA in each column and add {Missing skip}", l.blankLine)
	}
	return nil
}

// addEmptyRows takes them for rows of gaps where they may be samples, and else passes over them.
func (l *lineReader) addEmptyRows() error {
	mayBeSamples := l.options.Series || l.width == 1
	switch {
	case l.empty == 0:
		return nil
	case l.width == 1 && l.options.Missing == "":
		return option.Errorf("line %d is blank, which in a table of one column may be a missing value; fill it in, remove it, or say what it is with {Missing}", l.emptyLine)
	case len(l.used)+l.empty > maxValues:
		return fmt.Errorf("line %d starts empty rows that take the table beyond %d rows, which is the limit", l.emptyLine, maxValues)
	}
	l.written = 0
	r := row{line: l.emptyLine, cells: make([][]byte, l.width)}
	for ; l.empty > 0; l.empty-- {
		if !mayBeSamples {
			l.note(r, false)
		} else if err := l.add(r); err != nil {
			return err
		}
	}
	return nil
}

func (l *lineReader) finish() error {
	switch {
	case l.options.Missing == SkipGaps && l.options.Series: // The last steps too may not have been observed.
	case l.options.Series:
		l.empty = 0
	default:
		l.empty = l.written
	}
	if err := l.addEmptyRows(); err != nil {
		return err
	}
	if l.cells == 1 {
		l.separator = 0
	}
	return cmp.Or(l.numbers.finish(l.separator), l.checkCategories())
}

func (l *lineReader) raggedError(r row) error {
	source, hint := "other rows have", ""
	if l.names != nil {
		source = "the header has"
	}
	if len(r.cells) > l.width {
		hint = fmt.Sprintf(", so name every column, and put quotes around a cell that holds %q", l.separator)
	}
	return fmt.Errorf("line %d has %.60q; expected %d cells, as %s, not %d%s", r.line, bytes.Join(r.cells, []byte{l.separator}), l.width, source, len(r.cells), hint)
}
