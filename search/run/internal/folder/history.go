package folder

import (
	"bytes"
	"cmp"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"slices"
	"strconv"
	"strings"
)

// A History is a CSV file of numbers that grows during a run. Its first column
// counts the work done, and rises. An empty cell is NaN.
//
// Rows are not buffered, so a checkpoint never gets ahead of them.
type History struct {
	file       *os.File
	columns    []string
	metrics    int       // the last columns
	last       []float64 // the last row, or zeros
	start, end int64     // where that lies in the file
	line       []byte
}

// sinceVersion2 is the first column that a history of version 1 lacks. Such a one goes on without it.
const sinceVersion2 = "train_loss"

// OpenHistory keeps the rows up to the work that a checkpoint covers, and makes the file if there is none.
// Of any rows, one must start like known, which may be nil.
func (s *Store) OpenHistory(columns []string, done int64, known []float64) (*History, error) {
	file, err := s.open(HistoryFile, os.O_RDWR|os.O_CREATE)
	if err != nil {
		return nil, err
	}
	h := &History{file: file, columns: columns, last: make([]float64, len(columns))}
	rows, err := h.read(float64(done), known)
	if err != nil {
		err = fmt.Errorf("%s: %w; remove the file to go on without it", s.File(HistoryFile), err)
	} else if err = file.Truncate(h.end); err == nil && h.end == 0 {
		err = h.writeHeader()
	}
	if err != nil {
		_ = file.Close() // The first error is the cause.
		return nil, err
	}
	if len(rows) > 0 {
		h.last = rows[len(rows)-1]
	}
	return h, nil
}

// read returns the rows up to some work, and notes where the last of them lies.
func (h *History) read(done float64, known []float64) (rows [][]float64, err error) {
	text, err := io.ReadAll(io.NewSectionReader(h.file, 0, math.MaxInt64))
	if err != nil {
		return nil, err
	}
	header, _, whole := bytes.Cut(text, []byte("\n"))
	if i := slices.Index(h.columns, sinceVersion2); i >= 0 && whole && !bytes.Contains(header, []byte(sinceVersion2)) {
		h.columns = h.columns[:i]
	}
	if _, names, ok := bytes.Cut(bytes.TrimSpace(header), []byte(","+MetricPrefix)); ok && whole && h.metrics == 0 {
		h.addMetrics(strings.Split(string(names), ","+MetricPrefix))
	}
	if rows, h.end, err = parseHistory(text, h.columns, done); err != nil || len(rows) == 0 {
		return nil, err
	}
	h.start = int64(bytes.LastIndexByte(bytes.TrimRight(text[:h.end], "\r\n"), '\n') + 1)
	// A spreadsheet may have rounded the numbers.
	near := func(a, b float64) bool { return math.Abs(a-b) <= 1e-5*math.Abs(b) || cmp.Compare(a, b) == 0 }
	if known != nil && !slices.ContainsFunc(rows, func(row []float64) bool { return slices.EqualFunc(row[:min(len(row), len(known))], known, near) }) {
		return nil, errors.New("lacks the rows that the checkpoint counts, so it is cut short or of another run")
	}
	return rows, nil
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

// MetricPrefix starts the name of a metric's column.
const MetricPrefix = "metric_"

func (h *History) addMetrics(names []string) {
	for _, name := range names {
		h.columns, h.last = append(slices.Clip(h.columns), MetricPrefix+name), append(h.last, 0)
	}
	h.metrics = len(names)
}

// Metrics returns the number of their columns. A history with no rows and none of those first gets one for each name.
func (h *History) Metrics(names []string) (int, error) {
	if h.start > 0 || h.metrics > 0 || len(names) == 0 {
		return h.metrics, nil
	}
	h.addMetrics(names)
	h.end = 0
	return h.metrics, h.writeHeader()
}

func (h *History) writeHeader() error { return h.write([]byte(strings.Join(h.columns, ",") + "\n")) }

// Last returns the last row, or zeros. It must not be changed.
func (h *History) Last() []float64 { return h.last }

// Sync makes the rows so far safe, for a checkpoint to rely on.
func (h *History) Sync() error { return h.file.Sync() }

// IsDue spaces the rows 0.4% apart. That needs no total, so it also suits a
// run that stops early or is extended, and 10⁹ equal steps take about 4,000 rows.
func (h *History) IsDue(done int64) bool {
	slot := func(done float64) float64 { return math.Floor(250 * math.Log(done)) }
	return slot(float64(done)) > slot(h.last[0])
}

// Add appends a row, or replaces the last if that is for the same work. It allocates nothing.
func (h *History) Add(row ...float64) error {
	if h.start > 0 && row[0] == h.last[0] {
		if err := h.file.Truncate(h.start); err != nil {
			return err
		}
		h.end = h.start
	}
	h.line = h.line[:0]
	for _, v := range row[:len(h.columns)] {
		if v == math.Trunc(v) && math.Abs(v) <= 1e15 {
			h.line = strconv.AppendInt(h.line, int64(v), 10)
		} else if !math.IsNaN(v) {
			h.line = strconv.AppendFloat(h.line, v, 'g', -1, 64)
		}
		h.line = append(h.line, ',')
	}
	h.line[len(h.line)-1] = '\n'
	start := h.end
	if err := h.write(h.line); err != nil {
		return err
	}
	h.start = start
	copy(h.last, row)
	return nil
}

func (h *History) write(line []byte) error {
	if _, err := h.file.WriteAt(line, h.end); err != nil {
		_ = h.file.Truncate(h.end) // Failing that, the next reader ignores half a line.
		return err
	}
	h.end += int64(len(line))
	return nil
}

// Close returns all the rows, as a slice for each column.
func (h *History) Close() (columns map[string][]float64, err error) {
	rows, err := h.read(math.Inf(1), nil)
	if err != nil {
		err = fmt.Errorf("%s: %w", h.file.Name(), err)
	}
	if err = cmp.Or(h.file.Sync(), h.file.Close(), err); err != nil {
		return nil, err
	}
	columns = map[string][]float64{}
	for _, row := range rows {
		for i, v := range row {
			columns[h.columns[i]] = append(columns[h.columns[i]], v)
		}
	}
	return columns, nil
}
