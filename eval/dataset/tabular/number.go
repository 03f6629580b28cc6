package tabular

import (
	"bytes"
	"errors"
	"strconv"
)

// parseNumber reads a decimal number, and returns its decimal mark, or 0. The value is infinite if the number is too large.
func parseNumber(cell []byte) (value float64, mark byte, ok bool) {
	at := 0
	for i, c := range cell { // This keeps out what else strconv takes, such as inf and 0x10.
		switch {
		case c-'0' <= 9, c == '-', c == '+', c|0x20 == 'e':
		case c == '.', c == ',' && leadingDigits(cell[i+1:]) > 0:
			mark, at = c, i
		default:
			return 0, 0, false
		}
	}
	if mark == ',' {
		cell = append(make([]byte, 0, 32), cell...)
		cell[at] = '.'
	}
	if len(cell) == 0 {
		return 0, 0, false
	}
	value, err := strconv.ParseFloat(string(cell), 64)
	return value, mark, err == nil || errors.Is(err, strconv.ErrRange)
}

// isNumber reports whether a cell is a number in any convention.
func isNumber(cell []byte) bool {
	_, _, ok := parseNumber(cell)
	for _, mark := range []byte(".,") {
		if !ok && len(cell) > 1 {
			_, _, ok = parseNumber(appendPlain(make([]byte, 0, 32), cell, mark))
		}
	}
	return ok
}

// groupMarks are what people put between thousands.
var groupMarks = []string{",", ".", " ", "\u00a0", "\u202f", "'", "’"}

// appendPlain appends a cell with an ASCII minus sign and, unless the decimal
// mark is 0, without the marks between groups of three digits.
func appendPlain(dst, cell []byte, mark byte) []byte {
	if rest, ok := bytes.CutPrefix(cell, []byte("−")); ok {
		dst, cell = append(dst, '-'), rest
	} else if len(cell) > 0 && (cell[0] == '-' || cell[0] == '+') {
		dst, cell = append(dst, cell[0]), cell[1:]
	}
	n := leadingDigits(cell)
	if mark == 0 || n < 1 || n > 3 || cell[0] == '0' {
		return append(dst, cell...)
	}
	dst, cell = append(dst, cell[:n]...), cell[n:]
	for _, group := range groupMarks {
		if group[0] == mark || !bytes.HasPrefix(cell, []byte(group)) {
			continue
		}
		for bytes.HasPrefix(cell, []byte(group)) && leadingDigits(cell[len(group):]) == 3 {
			dst, cell = append(dst, cell[len(group):][:3]...), cell[len(group)+3:]
		}
		break
	}
	return append(dst, cell...)
}

func leadingDigits(text []byte) (n int) {
	for n < len(text) && text[n]-'0' <= 9 {
		n++
	}
	return n
}
