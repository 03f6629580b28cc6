package tabular

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"
	"unicode/utf8"

	"golang.org/x/text/encoding"

	"github.com/nograd-go/nograd/internal/option"
)

const (
	maxRowBytes = 16 << 20
	maxColumns  = 1 << 20
)

// errShort says that the buffer ends inside a row.
var errShort = errors.New("short buffer")

// A row's cells have lost their quotes and the space around them.
type row struct {
	line  int
	cells [][]byte

	// numbers has those of a frame's row, which stand in for their cells, and NaN for all other cells. It is nil for text.
	numbers []float64
}

// filled returns the number of cells that are not empty.
func (r row) filled() (n int) {
	for _, cell := range r.cells {
		if len(cell) > 0 {
			n++
		}
	}
	return n
}

// width returns the number of cells up to the last that is not empty.
func (r row) width() int {
	n := len(r.cells)
	for n > 0 && len(r.cells[n-1]) == 0 {
		n--
	}
	return n
}

// cell returns nil beyond the end of the row.
func (r row) cell(i int) []byte {
	if i < len(r.cells) {
		return r.cells[i]
	}
	return nil
}

// A rowReader splits text as RFC 4180 says, and also takes padding around
// quotes, a lone CR as a line end, and quotes inside a cell that has none
// around it. Package encoding/csv allocates for each row, and cannot rewind.
type rowReader struct {
	row            // the latest, valid until the next
	separator byte // a space stands for any run of spaces
	quoted    bool // a cell of the latest row had quotes
	keep      bool // earlier rows stay valid, and rewind works
	source    io.Reader
	err       error // of source
	buffer    []byte
	offset    int // of the next row in buffer
	lines     int // before offset
	unquoted  []byte
}

func newRowReader(source io.Reader) *rowReader {
	return &rowReader{source: source, buffer: make([]byte, 0, 64<<10), keep: true}
}

func (r *rowReader) rewind() { r.offset, r.lines = 0, 0 }

// next reads a row, or returns io.EOF.
func (r *rowReader) next() error {
	r.line = r.lines + 1
	for {
		text := r.buffer[r.offset:]
		if len(text) == 0 && r.err != nil {
			return r.failure()
		}
		size, lines, err := r.split(text)
		switch {
		case size > maxRowBytes || err == errShort && len(text) > maxRowBytes:
			return fmt.Errorf("line %d starts a row of more than %d MiB, which is the limit; a quote may be unclosed", r.line, maxRowBytes>>20)
		case err != errShort:
			r.offset, r.lines = r.offset+size, r.lines+lines
			return err
		case r.err != nil:
			return r.failure()
		}
		r.fill()
	}
}

// failure returns the error of the source.
func (r *rowReader) failure() error {
	if errors.Is(r.err, encoding.ErrInvalidUTF8) {
		line := r.line + countLineEnds(r.buffer[r.offset:])
		return notUTF8{option.Errorf("line %d is not UTF-8; save the table as UTF-8, or name its encoding, as in {Encoding windows-1252}", line)}
	}
	return r.err
}

// notUTF8 is [encoding.ErrInvalidUTF8] in other words.
type notUTF8 struct{ error }

func (e notUTF8) Unwrap() error   { return e.error }
func (notUTF8) Is(err error) bool { return err == encoding.ErrInvalidUTF8 }

// fill at least doubles the text after offset, so that splitting a long row again and again takes linear time.
func (r *rowReader) fill() {
	if !r.keep {
		r.buffer, r.offset = r.buffer[:copy(r.buffer, r.buffer[r.offset:])], 0
	}
	r.buffer = slices.Grow(r.buffer, len(r.buffer))
	for len(r.buffer) < cap(r.buffer) && r.err == nil {
		var n int
		n, r.err = r.source.Read(r.buffer[len(r.buffer):cap(r.buffer)])
		r.buffer = r.buffer[:len(r.buffer)+n]
	}
}

// split sets the cells from the first row of text, and returns its size in bytes and lines.
func (r *rowReader) split(text []byte) (size, lines int, err error) {
	separator, final, cells := r.separator, r.err == io.EOF, r.cells[:0]
	r.quoted = false
	if !r.keep {
		r.unquoted = r.unquoted[:0]
	}
	for i := 0; ; i++ {
		i = r.skipPadding(text, i)
		var cell []byte
		end := -1
		if i < len(text) && text[i] == '"' {
			if cell, end, err = r.splitQuoted(text, i); err != nil {
				return 0, 0, err
			}
			lines += countLineEnds(cell)
			r.quoted = true
		}
		if end < 0 {
			for end = i; end < len(text); end++ {
				if c := text[end]; c == separator || c <= '\r' && (c == '\n' || c == '\r') {
					break
				}
			}
			cell = text[i:end]
		}
		if n := len(cell); n > 0 && (mayBeSpace(cell[0]) || mayBeSpace(cell[n-1])) {
			cell = bytes.TrimSpace(cell)
		}
		if len(cells) == maxColumns {
			return 0, 0, fmt.Errorf("line %d has more than %d cells, which is the limit", r.line, maxColumns)
		}
		if separator != ' ' || end > i {
			cells = append(cells, cell)
		}
		if i = end; i < len(text) && text[i] == separator {
			continue
		}
		r.cells = cells
		switch rest := text[i:]; {
		case len(rest) < 2 && !final:
			return 0, 0, errShort
		case bytes.HasPrefix(rest, []byte("\r\n")):
			return i + 2, lines + 1, nil
		}
		return min(i+1, len(text)), lines + 1, nil
	}
}

func mayBeSpace(c byte) bool { return c <= ' ' || c >= utf8.RuneSelf }

func (r *rowReader) skipPadding(text []byte, i int) int {
	for i < len(text) && (text[i] == ' ' || text[i] == '\t' && r.separator != '\t') {
		i++
	}
	return i
}

// splitQuoted returns the cell whose quote opens at start, and where it ends.
// The end is -1 if the quotes are only part of a cell, as in `"Iris" data`.
func (r *rowReader) splitQuoted(text []byte, start int) (cell []byte, end int, err error) {
	doubled := false
	for end = start + 1; ; end++ {
		n := bytes.IndexByte(text[end:], '"')
		if n < 0 && r.err == io.EOF {
			return nil, 0, fmt.Errorf("line %d opens a quote at %.20q and never closes it", r.line, text[start+1:])
		} else if n < 0 {
			return nil, 0, errShort
		}
		if end += n + 1; end == len(text) || text[end] != '"' {
			break
		}
		doubled = true
	}
	cell = text[start+1 : end-1]
	if r.separator != ' ' {
		end = r.skipPadding(text, end)
	}
	if end < len(text) && text[end] != r.separator && text[end] != '\n' && text[end] != '\r' {
		if countLineEnds(cell) > 0 || bytes.IndexByte(cell, r.separator) >= 0 {
			return nil, 0, fmt.Errorf("line %d opens a quote at %.20q that closes inside a later cell; expected a quote at each end of one cell", r.line, cell)
		}
		return nil, -1, nil
	}
	if !doubled {
		return cell, end, nil
	}
	first := len(r.unquoted)
	for i := 0; i < len(cell); i++ {
		if r.unquoted = append(r.unquoted, cell[i]); cell[i] == '"' {
			i++
		}
	}
	return r.unquoted[first:], end, nil
}

func countLineEnds(text []byte) (n int) {
	for i, c := range text {
		if c == '\r' || c == '\n' && (i == 0 || text[i-1] != '\r') {
			n++
		}
	}
	return n
}
