package tabular

import (
	"bytes"
	"fmt"
	"strings"
)

// A totalsWatch notices last rows of totals, which can pass for samples if their first cells are not inputs.
type totalsWatch struct {
	word                string
	count, line, sample int
}

func (w *totalsWatch) see(r row, sample int) {
	cell := bytes.TrimSuffix(r.cells[0], []byte(":"))
	if len(cell) == 0 || cell[0] < 'A' {
		return
	}
	for _, word := range [...]string{"total", "totals", "grand total", "sum", "mean", "average", "summe", "gesamt"} {
		if len(cell) == len(word) && strings.EqualFold(string(cell), word) {
			if w.count++; w.count == 1 {
				w.word, w.line, w.sample = word, r.line, sample
			}
		}
	}
}

func (w *totalsWatch) finish(samples int) error {
	if w.count > 0 && w.sample > 1 && w.sample+w.count-1 == samples {
		return fmt.Errorf("line %d starts with %q, and no ordinary row follows; expected only samples, so remove it, or move it up if it is one", w.line, w.word)
	}
	return nil
}
