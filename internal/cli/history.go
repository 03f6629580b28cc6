package cli

import (
	"bytes"
	"cmp"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math"
	"os"
	"slices"
	"strconv"
	"strings"
)

// A history is a CSV file of numbers that grows during a run. Its first column
// counts the work done, and rises. An empty cell is NaN.
//
// Rows are not buffered, so a checkpoint never gets ahead of them.
type history struct {
	file       *os.File
	columns    []string
	last       []float64 // the last row, or zeros
	start, end int64     // where that lies in the file
	line       []byte
}

// openHistory keeps the rows up to the work that a checkpoint covers, and makes the file if there is none.
func openHistory(path string, columns []string, done int64) (*history, error) {
	text, err := os.ReadFile(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	rows, end, err := parseHistory(text, columns, float64(done))
	if err != nil {
		return nil, fmt.Errorf("%s: %w; remove the file to go on without it", path, err)
	}
	h := &history{columns: columns, last: make([]float64, len(columns)), end: end}
	if len(rows) > 0 {
		h.last = rows[len(rows)-1]
	}
	if h.file, err = os.OpenFile(path, os.O_WRONLY|os.O_CREATE, 0o666); err != nil {
		return nil, err
	}
	if err = h.file.Truncate(end); err == nil && end == 0 {
		err = h.write([]byte(strings.Join(columns, ",") + "\n"))
	}
	if err != nil {
		_ = h.file.Close() // The first error is the cause.
		return nil, err
	}
	return h, nil
}

// parseHistory returns the rows up to some work, and where they end in the
// text. A last line with no end was cut short by a kill, and is ignored.
func parseHistory(text []byte, columns []string, done float64) (rows [][]float64, end int64, err error) {
	whole := bytes.LastIndexByte(text, '\n') + 1
	if bytes.ContainsRune(text[whole:], '\r') {
		return nil, 0, errors.New("lines end with a carriage return alone; expected a line feed")
	}
	text = text[:whole]
	body := bytes.TrimPrefix(text, []byte("\ufeff"))
	reader := csv.NewReader(bytes.NewReader(body))
	for {
		cells, err := reader.Read()
		if errors.Is(err, io.EOF) {
			return rows, end, nil
		} else if err != nil {
			return nil, 0, err
		}
		line, _ := reader.FieldPos(0)
		if end == 0 && !slices.Equal(cells, columns) {
			return nil, 0, fmt.Errorf("line %d is not the header %s", line, strings.Join(columns, ","))
		}
		if end > 0 {
			row := make([]float64, len(cells))
			for i, cell := range cells {
				if row[i], err = strconv.ParseFloat(cmp.Or(cell, "NaN"), 64); err != nil || i == 0 && !(row[0] >= 0) {
					return nil, 0, fmt.Errorf("line %d has %.40q for %s; expected a number", line, cell, columns[i])
				}
			}
			if row[0] > done {
				return rows, end, nil
			}
			rows = append(rows, row)
		}
		end = int64(len(text)-len(body)) + reader.InputOffset()
	}
}

// isDue spaces the rows 0.4% apart. That needs no total, so it also suits a
// run that stops early or is extended, and 10⁹ equal steps take about 4,000 rows.
func (h *history) isDue(done int64) bool {
	slot := func(done float64) float64 { return math.Floor(250 * math.Log(done)) }
	return slot(float64(done)) > slot(h.last[0])
}

// add appends a row, or replaces the one just added if that is for the same work. It allocates nothing.
func (h *history) add(row ...float64) error {
	if h.start > 0 && row[0] == h.last[0] {
		if err := h.file.Truncate(h.start); err != nil {
			return err
		}
		h.end = h.start
	}
	h.line = h.line[:0]
	for _, v := range row {
		if v == math.Trunc(v) && math.Abs(v) <= 1e15 {
			h.line = strconv.AppendInt(h.line, int64(v), 10)
		} else if !math.IsNaN(v) {
			h.line = strconv.AppendFloat(h.line, v, 'g', -1, 64)
		}
		h.line = append(h.line, ',')
	}
	h.line[len(h.line)-1] = '\n'
	h.start = h.end
	copy(h.last, row)
	return h.write(h.line)
}

func (h *history) write(line []byte) error {
	if _, err := h.file.WriteAt(line, h.end); err != nil {
		_ = h.file.Truncate(h.end) // Failing that, the next reader ignores half a line.
		return err
	}
	h.end += int64(len(line))
	return nil
}

// close returns all the rows, as a slice for each column.
func (h *history) close() (columns [][]float64, err error) {
	if err := cmp.Or(h.file.Sync(), h.file.Close()); err != nil {
		return nil, err
	}
	text, err := os.ReadFile(h.file.Name())
	if err != nil {
		return nil, err
	}
	rows, _, err := parseHistory(text, h.columns, math.Inf(1))
	if err != nil {
		return nil, fmt.Errorf("%s: %w", h.file.Name(), err)
	}
	columns = make([][]float64, len(h.columns))
	for _, row := range rows {
		for i, v := range row {
			columns[i] = append(columns[i], v)
		}
	}
	return columns, nil
}
