package tabular

import (
	"fmt"
	"iter"
	"math"
	"slices"

	"github.com/nograd-go/nograd/eval/dataset"
	"github.com/nograd-go/nograd/internal/files/array"
	"github.com/nograd-go/nograd/internal/option"
)

// A Table is samples as they were read, with all their digits.
type Table struct {
	Schema *Schema
	Kept   []Kept

	LeftOut int // rows, for their gaps
	Gaps    int // cells of the samples

	// Used says of each row whether it is a sample. The others are left out, or are rows of empty cells inside the table.
	Used []bool

	name           string
	samples, width int
	values         blocks  // one for each input column
	places         []place // likewise
	labels         array.Array
	learns         bool // the means are its own, not an earlier table's
	keepsGaps      bool
}

// Kept is a column's text, with a cell for each row of [Table.Used].
type Kept struct {
	Name  string
	Cells []string
}

// A place says where a column goes in a sample.
type place struct {
	first      int
	categories []int // from first; nil for a number
	gap        int   // the category of gaps, or -1
}

// Len returns the number of samples.
func (t *Table) Len() int { return t.samples }

// Width returns the number of values in each sample's inputs.
func (t *Table) Width() int { return t.width }

// rows yields the inputs of each sample, with NaN for gaps, in one slice.
func (t *Table) rows() iter.Seq2[int, []float64] {
	return func(yield func(int, []float64) bool) {
		sample, row := 0, make([]float64, t.width)
		for _, block := range t.values {
			for cells := range slices.Chunk(block, len(t.places)) {
				if t.Schema.Categories != nil {
					cells = t.expand(row, cells)
				}
				if !yield(sample, cells) {
					return
				}
				sample++
			}
		}
	}
}

func (t *Table) expand(row, cells []float64) []float64 {
	clear(row)
	for i, p := range t.places {
		switch v := cells[i]; {
		case p.categories == nil:
			row[p.first] = v
		case !math.IsNaN(v):
			row[p.first+p.categories[int(v)]] = 1
		case p.gap >= 0:
			row[p.first+p.gap] = 1
		default:
			for k := range p.categories {
				row[p.first+k] = v
			}
		}
	}
	return row
}

func (t *Table) takeMeans(like *Schema) (err error) {
	switch t.learns = like == nil; {
	case t.learns:
		_, err = t.measure(nil)
	case len(like.Means) == t.width:
		t.Schema.Means = like.Means
	case t.Gaps > 0 && !t.keepsGaps:
		err = option.Errorf("has gaps, and training kept no means to fill them with; expected {Missing drop}")
	}
	return err
}

// Fit takes marks on the samples that are for training, and returns their scaling. Their means fill
// the gaps from then on, unless the table is like an earlier one. Until then all samples count.
func (t *Table) Fit(marks []bool) (dataset.Scaling, error) {
	scaling, err := t.measure(marks)
	if err != nil {
		err = fmt.Errorf("%s: %w", t.name, err)
	}
	return scaling, err
}

// measure is [dataset.Set.Scaling] for the samples with their gaps filled.
func (t *Table) measure(marks []bool) (dataset.Scaling, error) {
	mean, std, counts, samples := make([]float64, t.width), make([]float64, t.width), make([]float64, t.width), 0.0
	for sample, row := range t.rows() {
		if marks != nil && !marks[sample] {
			continue
		}
		samples++
		for i, v := range row {
			if !math.IsNaN(v) {
				counts[i]++
				step := v - mean[i]
				mean[i] += step / counts[i]
				std[i] += float64(step * (v - mean[i]))
			}
		}
	}
	for i, squares := range std {
		if counts[i] == 0 {
			return dataset.Scaling{}, option.Errorf("%s has only gaps in the rows for training; name the column in {Drop}", t.describe(i))
		}
		if std[i] = math.Sqrt(squares / samples); std[i] == 0 {
			std[i] = 1
		}
	}
	if t.learns {
		t.Schema.Means = slices.Clone(mean)
	}
	return dataset.Scaling{Mean: mean, Std: std}, nil
}

// describe names a value of a sample, for a message.
func (t *Table) describe(i int) string {
	if name := t.Schema.Inputs()[i]; name != "" {
		return fmt.Sprintf("the input %.40q", name)
	}
	return fmt.Sprint("input ", i+1)
}

// Set returns the samples as float32. A scaling, if there is one, comes before the rounding, so that
// numbers such as Unix times, which differ only after their seventh digit, stay apart.
func (t *Table) Set(scaling *dataset.Scaling) (*dataset.Set, error) {
	if scaling != nil && (len(scaling.Mean) != t.width || len(scaling.Std) != t.width) {
		return nil, fmt.Errorf("%s: has %d inputs; expected one for each of %d means and %d deviations", t.name, t.width, len(scaling.Mean), len(scaling.Std))
	}
	inputs := array.Array{Name: t.name, Shape: []int{t.samples, t.width}, Floats: make([]float32, 0, t.samples*t.width)}
	for sample, row := range t.rows() {
		for i, v := range row {
			if v = t.fill(i, v); scaling != nil {
				if v = (v - scaling.Mean[i]) / scaling.Std[i]; array.Overflows(v) {
					return nil, fmt.Errorf("%s: sample %d has %v for %s, which standardizes to %v; expected a number within float32's range", t.name, sample, row[i], t.describe(i), v)
				}
			}
			inputs.Floats = append(inputs.Floats, float32(v))
		}
	}
	if scaling == nil {
		inputs.Unrounded = array.Unrounded(inputs, t.all)
	}
	if t.keepsGaps {
		return dataset.WithGaps(inputs)
	}
	return dataset.FromArrays(inputs, t.labels)
}

// fill returns input i of a sample, with the mean in place of a gap unless gaps are kept.
func (t *Table) fill(i int, v float64) float64 {
	if math.IsNaN(v) && !t.keepsGaps {
		return t.Schema.Means[i]
	}
	return v
}

// all yields the inputs of all samples, one value after another.
func (t *Table) all(yield func(float64) bool) {
	for _, row := range t.rows() {
		for i, v := range row {
			if !yield(t.fill(i, v)) {
				return
			}
		}
	}
}
