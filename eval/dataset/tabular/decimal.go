package tabular

import (
	"bytes"
	"errors"
	"fmt"
	"math"

	"github.com/nograd-go/nograd/internal/files/array"
	"github.com/nograd-go/nograd/internal/option"
)

// A numberReader reads the numbers of one table, which must agree on the decimal mark.
type numberReader struct {
	stated  byte   // by the options, or 0
	proven  byte   // by a number that can be read in only one way, or 0
	seen    byte   // in the first number with a mark, or 0
	witness string // that number, with its place
	plain   []byte
}

func newNumberReader(decimal Decimal) numberReader {
	mark := map[Decimal]byte{Point: '.', Comma: ','}[decimal]
	return numberReader{stated: mark, proven: mark}
}

var errNoNumber = errors.New("expected a number")

// read takes the cell's place, from 1, for later messages. Its errors do not name this cell.
func (n *numberReader) read(cell []byte, line, column int) (float64, error) {
	v, mark, ok := parseNumber(cell)
	if !ok || n.stated != 0 && mark != 0 && mark != n.stated {
		n.plain = appendPlain(n.plain[:0], cell, n.stated)
		v, mark, ok = parseNumber(n.plain)
	}
	switch {
	case ok && (array.Overflows(v) || math.IsInf(v, 0)):
		return 0, errors.New("expected at most 3.4e+38 in magnitude, the range of float32")
	case ok && (mark == 0 || mark == n.proven):
		return v, nil
	case !ok && !isNumber(cell):
		return 0, errNoNumber
	case n.stated != 0:
		return 0, option.Errorf("expected the decimal mark %q, as {Decimal} says", n.stated)
	case !ok:
		return 0, option.Errorf("expected no marks between thousands, or else {Decimal point} or {Decimal comma}")
	case n.seen == 0:
		n.seen, n.witness = mark, fmt.Sprintf("line %d, column %d has %.40q", line, column, cell)
	case n.seen != mark:
		return 0, option.Errorf("expected one decimal mark, but %s; if the other is between thousands, add {Decimal point} or {Decimal comma}", n.witness)
	}
	if !mayBeThousands(cell, mark) {
		n.proven = mark
	}
	return v, nil
}

// mayBeThousands reports whether a number is like 1,234 or 12.500.
func mayBeThousands(number []byte, mark byte) bool {
	whole, fraction, _ := bytes.Cut(bytes.TrimLeft(number, "+-−"), []byte{mark})
	return len(whole) >= 1 && len(whole) <= 3 && whole[0] != '0' && len(fraction) == 3 && leadingDigits(fraction) == 3
}

// finish refuses a table whose marks may all lie between thousands. Those who
// put points there separate cells by semicolons or tabs. The separator is 0 if the table has none.
func (n *numberReader) finish(separator byte) error {
	if n.seen == 0 || n.proven != 0 || n.seen == '.' && separator != ';' && separator != '\t' {
		return nil
	}
	return option.Errorf("%s, and no number shows whether %q starts a fraction or lies between thousands; add {Decimal point} or {Decimal comma}", n.witness, n.seen)
}
