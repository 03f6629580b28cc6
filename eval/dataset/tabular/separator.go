package tabular

import (
	"io"
	"slices"
)

// The sample that a table's form is judged by. It has minSampleRows even if those exceed sampleBytes.
const (
	sampleRows    = 200
	minSampleRows = 4
	sampleBytes   = 1 << 20
)

// chooseSeparator takes the separator that sets most numbers apart. It returns
// the first rows that are not blank, and leaves r at the start of the text.
func (r *rowReader) chooseSeparator() (sample []row, err error) {
	type score struct{ numbers, cells int }
	best, chosen := score{-1, -1}, byte(0)
	// A comma loses ties, since it may be a decimal mark. A space is the last resort, since text holds spaces.
	for _, r.separator = range []byte("\t;|, ") {
		if r.separator == ' ' && best.numbers > 0 {
			break
		}
		rows, failure := r.sample()
		var s score
		for _, row := range rows {
			for _, cell := range row.cells {
				if isNumber(cell) {
					s.numbers++
				}
			}
			s.cells += len(row.cells)
		}
		if s.numbers > best.numbers || best.numbers == 0 && r.separator != ' ' && s.cells > best.cells {
			best, chosen, sample, err = s, r.separator, rows, failure
		}
	}
	r.rewind()
	r.separator = chosen
	return sample, err
}

func (r *rowReader) sample() (rows []row, err error) {
	r.rewind()
	for len(rows) < sampleRows && (r.offset < sampleBytes || len(rows) < minSampleRows && r.offset < maxRowBytes) {
		if err := r.next(); err == io.EOF {
			break
		} else if err != nil {
			return rows, err
		}
		if r.width() > 0 {
			rows = append(rows, row{line: r.line, cells: slices.Clone(r.cells)})
		}
	}
	return rows, nil
}
