package tabular

import (
	"bytes"
	"math"
	"strconv"

	"github.com/nograd-go/nograd/internal/files/array"
)

// parseNumber reads a decimal number, and returns its decimal mark, or 0. The
// value is rounded to float64 and then to float32, as if it had come through
// NumPy. It is infinite if the number is too large.
func parseNumber(cell []byte) (value float32, mark byte, ok bool) {
	const full = 1e18 // Later digits would overflow, and hardly matter.
	var mantissa uint64
	i, exponent := 0, 0
	if len(cell) > 0 && (cell[0] == '-' || cell[0] == '+') {
		i++
	}
	start := i
	for ; i < len(cell) && cell[i]-'0' <= 9; i++ {
		if mantissa < full {
			mantissa = mantissa*10 + uint64(cell[i]-'0')
		} else {
			exponent++
		}
	}
	digits := i - start
	if i < len(cell) && (cell[i] == '.' || cell[i] == ',') {
		mark = cell[i]
		i++
		for start = i; i < len(cell) && cell[i]-'0' <= 9; i++ {
			if mantissa < full {
				mantissa = mantissa*10 + uint64(cell[i]-'0')
				exponent--
			}
		}
		if mark == ',' && i == start {
			return 0, 0, false
		}
		digits += i - start
	}
	if digits == 0 {
		return 0, 0, false
	}
	if i == len(cell) && mark == 0 && mantissa < 1<<24 && cell[0] != '-' { // exact as it is
		return float32(int32(mantissa)), 0, true
	}
	if i < len(cell) {
		power, ok := parseExponent(cell[i:])
		if !ok {
			return 0, 0, false
		}
		exponent += power
	}

	v := float64(mantissa)
	if exponent < 0 {
		v /= math.Pow10(-exponent)
	} else {
		v *= math.Pow10(exponent)
	}
	// v is off by a few units in its last place at most. That changes its
	// float32 only if the 29 bits that are rounded away are next to a half.
	const half, margin = 1 << 28, 16
	if dropped := math.Float64bits(v) & (2*half - 1); dropped-(half-margin) <= 2*margin || !(v >= 0x1p-126 && v <= 0x1p127 || mantissa == 0 && v == 0) {
		return parseExactly(cell, mark), mark, true
	}
	if cell[0] == '-' {
		v = -v
	}
	return float32(v), mark, true
}

// parseExponent reads text such as "e-5".
func parseExponent(text []byte) (power int, ok bool) {
	if len(text) < 2 || text[0]|0x20 != 'e' {
		return 0, false
	}
	digits := text[1:]
	if digits[0] == '-' || digits[0] == '+' {
		digits = digits[1:]
	}
	for _, c := range digits {
		if c-'0' > 9 {
			return 0, false
		}
		power = min(power*10+int(c-'0'), 4*maxRowBytes) // beyond what a row's digits can offset
	}
	if text[1] == '-' {
		power = -power
	}
	return power, len(digits) > 0
}

// parseExactly takes a cell that is known to be a number.
func parseExactly(cell []byte, mark byte) float32 {
	if mark == ',' {
		cell = append(make([]byte, 0, 32), cell...)
		cell[bytes.IndexByte(cell, ',')] = '.'
	}
	v, _ := strconv.ParseFloat(string(cell), 64) // The only error comes with an infinity.
	if array.Overflows(v) {
		v = math.Copysign(math.Inf(1), v)
	}
	return float32(v)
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
