package tabular

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/nograd-go/nograd/internal/option"
)

// A layout says where a table lies in its file.
type layout struct {
	names []string // nil without a header
	top   int      // the first line that may be a row of empty cells
	first int      // the first line that holds data
	width int      // columns, without empty ones at the end
	cells int      // in a usual row, with those
	data  []row    // the first rows of data

	frame *Frame // nil for a file; it has no top, first or data
}

// place names a row, for a message. Those of a frame count from 0.
func (l layout) place(line int) string {
	if l.frame != nil {
		return fmt.Sprint("row ", line)
	}
	return fmt.Sprint("line ", line)
}

// A survey is the first rows of a file, and which columns hold mostly numbers.
type survey struct {
	rows    []row
	numeric []int
}

func newSurvey(rows []row) survey {
	s, withNumbers := survey{rows: rows}, 0
	var counts []int
	for _, row := range rows {
		counts = append(counts, make([]int, max(0, len(row.cells)-len(counts)))...)
		found := 0
		for i, cell := range row.cells {
			if isNumber(cell) {
				counts[i]++
				found = 1
			}
		}
		withNumbers += found
	}
	for i, n := range counts {
		if n > 0 && 2*n >= withNumbers {
			s.numeric = append(s.numeric, i)
		}
	}
	return s
}

// count returns how many numbers and words a row has in the numeric columns.
func (s survey) count(r row) (numbers, words int) {
	for _, i := range s.numeric {
		if cell := r.cell(i); isNumber(cell) {
			numbers++
		} else if !isMissing(text(cell)) {
			words++
		}
	}
	return numbers, words
}

func findLayout(rows []row, options Options) (layout, error) {
	s := newSurvey(rows)
	header := -1
	if options.Header != NoHeader {
		header = s.rowNaming(options)
	}
	first := header + 1
	if header < 0 {
		var err error
		if header, first, err = s.guess(options.Header); err != nil {
			return layout{}, err
		}
	}
	if first == len(rows) {
		return layout{}, errors.New("has no rows of data; expected at least one below the header")
	}
	l := layout{top: rows[first].line, first: rows[first].line, data: rows[first:], cells: usualCells(rows[first:])}
	for _, above := range rows[:max(header, 0)] {
		if numbers, _ := s.count(above); len(above.cells) == l.cells && 2*numbers > len(s.numeric) {
			return layout{}, fmt.Errorf("line %d looks like data, but line %d like the header; expected only titles above a header, so remove one of them",
				above.line, rows[header].line)
		}
	}
	if header >= 0 {
		l.top, l.width = rows[header].line+1, rows[header].width()
		for _, cell := range rows[header].cells[:l.width] {
			l.names = append(l.names, text(cell))
		}
		l.names[0] = strings.TrimPrefix(l.names[0], "# ") // as numpy.savetxt writes
		return l, nil
	}
	for _, row := range l.data {
		if len(row.cells) == l.cells {
			l.width = max(l.width, row.width())
		}
	}
	if first == 0 {
		l.top = 1
	}
	return l, nil
}

// rowNaming returns the first and widest of the rows with most of the names that the options know, or -1.
func (s survey) rowNaming(options Options) int {
	names := slices.Concat(options.Targets, options.Drop, options.Categorical, options.Keep)
	if options.Like != nil {
		names = slices.Concat(names, options.Like.names(Input), options.Like.Targets())
	}
	wanted := make(map[string]bool)
	for _, name := range names {
		wanted[foldName(name)] = name != "" && !isNumber([]byte(name))
	}
	best, bestScore := -1, []int{0, maxColumns}
	for i, row := range s.rows {
		score := []int{0, row.width()}
		for _, cell := range row.cells {
			if !isNumber(cell) && wanted[foldName(strings.TrimPrefix(text(cell), "# "))] {
				score[0]++
			}
		}
		if slices.Compare(score, bestScore) > 0 {
			best, bestScore = i, score
		}
	}
	return best
}

// guess finds the header, or -1, and the first row of data, by where numbers
// begin. A row that may be damaged data counts as data, and so is refused later.
func (s survey) guess(stated Header) (header, first int, err error) {
	if len(s.numeric) == 0 {
		header = max(0, slices.IndexFunc(s.rows, func(r row) bool { return r.filled() > 1 }))
		if stated == NoHeader {
			return -1, header, nil
		}
		if stated == "" && s.recurs(header) {
			return 0, 0, option.Errorf("line %d may be data or a header, since the table has no numbers, and its words recur below; add {Header no} or {Header yes}", s.rows[header].line)
		}
		return header, header + 1, nil
	}
	most := 0
	for i, row := range s.rows {
		if numbers, _ := s.count(row); numbers > most {
			first, most = i, numbers
		}
	}
	for ; first > 0; first-- {
		above := s.rows[first-1]
		numbers, words := s.count(above)
		if numbers == 0 && above.width() == 1 && s.rows[first].width() > 1 && !isMissing(text(above.cells[0])) {
			break // a title
		}
		if numbers == 0 && words > 0 && stated != NoHeader {
			return first - 1, first, nil
		}
	}
	top := s.rows[first]
	_, words := s.count(top)
	switch counts := s.countsUp(top); {
	case stated == WithHeader, stated == "" && counts && len(top.cells[0]) == 0 && len(top.cells[1]) == 1 && top.cells[1][0] == '0':
		return first, first + 1, nil // The second is how pandas writes a frame with no names.
	case stated == "" && counts:
		return 0, 0, option.Errorf("line %d, which starts %.20q, %.20q, may be data or a header of numbers; add {Header no} or {Header yes}",
			top.line, top.cells[0], top.cells[1])
	case stated == "" && words > 0:
		return 0, 0, option.Errorf("line %d has a word where the lines below have numbers; correct it, or if this line is a header, add {Header yes}", top.line)
	}
	return -1, first, nil
}

// recurs reports whether a cell of a row comes again in its column, or is a date above dates.
func (s survey) recurs(first int) bool {
	for _, r := range s.rows[first+1:] {
		for i, cell := range r.cells {
			if above := s.rows[first].cell(i); len(cell) > 0 && bytes.Equal(cell, above) || isDate(above) && isDate(cell) {
				return true
			}
		}
	}
	return false
}

// countsUp reports whether a row's numbers are like 0, 1, 2 or 1990, 2000, 2010.
func (s survey) countsUp(r row) bool {
	var values []int
	for _, i := range s.numeric {
		if v, err := strconv.Atoi(string(r.cell(i))); err == nil {
			values = append(values, v)
		} else if isNumber(r.cell(i)) {
			return false
		}
	}
	if len(values) < 2 || len(values) == 2 && values[1] != values[0]+1 {
		return false
	}
	step := values[1] - values[0]
	for i := range values[1:] {
		if values[i+1]-values[i] != step {
			return false
		}
	}
	return step > 0
}

// usualCells returns the commonest length of a row.
func usualCells(rows []row) (usual int) {
	counts := make(map[int]int)
	for _, row := range rows {
		if counts[len(row.cells)]++; counts[len(row.cells)] > counts[usual] {
			usual = len(row.cells)
		}
	}
	return usual
}

// describe names a column, counted from 0, for a message.
func (l layout) describe(column int) string {
	if l.names == nil || l.names[column] == "" {
		return fmt.Sprintf("column %d", column+1)
	}
	return fmt.Sprintf("column %d (%.40q)", column+1, l.names[column])
}
