package source

import (
	"fmt"
	"iter"

	"github.com/nograd-go/nograd/eval/dataset"
	"github.com/nograd-go/nograd/eval/dataset/tabular"
	"github.com/nograd-go/nograd/internal/spelling"
)

// Inputs are samples without labels, for a prediction.
type Inputs struct {
	*dataset.Set
	Preparation Preparation
	Kept        []tabular.Kept // with a cell for each row
	Notes       []error        // as a [Task]'s

	// Rows counts the samples, and the rows of a table that are empty or left out. A prediction has all of them.
	Rows int

	used   []bool // for each row of a table
	mapped *mappings
}

// ReadInputs reads a source's Data without labels.
func ReadInputs(s Source, model Model) (in Inputs, err error) {
	s.Labels, s.Holdout, s.mapped = "", 0, new(mappings)
	in.Preparation, in.mapped = s.preparation(), s.mapped
	f, err := s.read(model, &in.Preparation, false)
	if err == nil {
		in.Set, err = f.standardize(f.set, in.Preparation)
	}
	if err != nil {
		s.mapped.release()
		return Inputs{}, err
	}
	if in.Notes, in.Rows = f.notes, in.Len(); f.table == nil {
		return in, nil
	}
	in.used, in.Rows = f.table.Used, len(f.table.Used)
	if in.Len() < f.table.Len() { // The limit ends the table at a sample.
		for _, row := range in.SampleRows() {
			in.Rows = row + 1
		}
	}
	for _, kept := range f.table.Kept {
		in.Kept = append(in.Kept, tabular.Kept{Name: kept.Name, Cells: kept.Cells[:in.Rows]})
	}
	if unused := in.Rows - in.Len(); unused > 0 {
		in.Notes = append(in.Notes, fmt.Errorf("%s: there is no prediction for %s of %s rows, which are empty or have gaps; they keep their places",
			in.Inputs().Name, spelling.Count(unused), spelling.Count(in.Rows)))
	}
	return in, nil
}

// IsSample reports whether a row became a sample.
func (in Inputs) IsSample(row int) bool { return in.used == nil || in.used[row] }

// SampleRows yields each sample's number, with that of its row.
func (in Inputs) SampleRows() iter.Seq2[int, int] {
	return func(yield func(sample, row int) bool) {
		for sample, row := 0, 0; sample < in.Len(); row++ {
			if !in.IsSample(row) {
				continue
			}
			if !yield(sample, row) {
				return
			}
			sample++
		}
	}
}

// UnmapInputs is [Task.Unmap] for inputs.
func UnmapInputs(in Inputs) { in.mapped.release() }
