package cli

import (
	"bufio"
	"bytes"
	"cmp"
	"io"
	"math"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/nograd-go/nograd/eval/dataset/tabular"
	"github.com/nograd-go/nograd/eval/ensemble"
	"github.com/nograd-go/nograd/flat"
	"github.com/nograd-go/nograd/search/run"
)

// separatorOf returns the separator that a file's name asks for, or 0 for an array.
func separatorOf(path string) byte {
	return map[string]byte{".csv": ',', ".tsv": '\t'}[strings.ToLower(filepath.Ext(path))]
}

// A predictionTable writes a row for each row of the inputs: its class, if the model chooses one, its values, any probabilities, and what is kept.
// A row that is no sample has only what is kept.
type predictionTable struct {
	separator byte
	header    []string                       // not yet as cells
	width     int                            // of a sample's prediction
	class     func(values []float32) float64 // NaN for no answer; nil for no such column
	classes   []string                       // as cells
	values    bool
	squash    func(dst, logits []float32) []float32 // appends probabilities; nil for none
}

// newPredictionTable takes a nil schema for data that has no names. Alone says that the values are one vector's outputs.
func newPredictionTable(separator byte, model run.Model, shape flat.Shape, vote, alone bool, schema *tabular.Schema) predictionTable {
	t := predictionTable{separator: separator, width: shape.Size(), values: true}
	kind := model.Loss().Kind
	schema = cmp.Or(schema, new(tabular.Schema))
	for _, name := range schema.Classes {
		t.classes = append(t.classes, textCell(name))
	}
	names, value, threshold := schema.Targets(), "output", float32(0)
	if kind == flat.CrossEntropy || kind == flat.BinaryCrossEntropy {
		if value = "logit"; !alone {
			value, threshold = "probability", 0.5
		}
	}
	axis, classifies := model.ClassAxis()
	classColumn := "class"
	if len(names) == 1 {
		classColumn = cmp.Or(names[0], classColumn)
	}
	switch {
	case vote && t.width == 1:
		t.values, t.class = false, func(values []float32) float64 { return float64(values[0]) }
	case vote:
		value = "class"
	case kind == flat.BinaryCrossEntropy && t.width == 1:
		t.class = func(values []float32) float64 { return largest([]float32{threshold, values[0]}) }
		names = schema.Classes[min(1, len(schema.Classes)):]
	case model.Output()[axis] == t.width && (classifies || schema.Classes != nil && (t.width > 1 || kind != flat.FormulaLoss)):
		t.class = largest
		if schema.Classes != nil || len(names) != t.width {
			names = schema.Classes
		}
	}
	if t.class != nil {
		t.header = append(t.header, classColumn)
	} else if len(names) != t.width {
		names = nil
	}
	for i := 0; t.values && i < t.width; i++ {
		name := value + "_" + strconv.Itoa(i)
		if i < len(names) && names[i] != "" {
			if name = names[i]; t.class != nil || value != "output" {
				name = value + "_" + name
			}
		} else if t.width == 1 {
			name = value
		}
		t.header = append(t.header, name)
	}
	if value == "logit" && t.values {
		t.squash = ensemble.Mean(model.Model).AppendProbabilities
		for _, name := range t.header[len(t.header)-t.width:] {
			t.header = append(t.header, "probability"+strings.TrimPrefix(name, value))
		}
	}
	return t
}

// largest returns the index of the first largest value, or NaN if there is a NaN.
func largest(values []float32) float64 {
	top := slices.Max(values)
	if math.IsNaN(float64(top)) {
		return math.NaN()
	}
	return float64(slices.Index(values, top))
}

func (t predictionTable) write(w io.Writer, prediction []float32, p run.Prediction) error {
	out, header, kept := bufio.NewWriter(w), slices.Clone(t.header), p.Inputs.Kept
	for _, column := range kept {
		name := column.Name
		for slices.Contains(header, name) {
			name += "_given"
		}
		header = append(header, name)
	}
	var line []byte
	var shares []float32
	for _, name := range header {
		line = append(append(line, textCell(name)...), t.separator)
	}
	for row := 0; ; row, prediction = row+1, prediction[t.width:] {
		if len(line) == 1 { // Most readers would pass over a blank line.
			line = append(line[:0], `"",`...)
		}
		line[len(line)-1] = '\n'
		if _, err := out.Write(line); err != nil {
			return err
		}
		if len(prediction) == 0 {
			return out.Flush()
		}
		if !p.Inputs.IsSample(row) {
			line = append(line[:0], bytes.Repeat([]byte{t.separator}, len(t.header))...)
		} else if line = t.appendRow(line[:0], prediction[:t.width]); t.squash != nil {
			shares = t.squash(shares[:0], prediction[:t.width])
			line = t.appendValues(line, shares)
		}
		for _, column := range kept {
			line = append(append(line, textCell(column.Cells[row])...), t.separator)
		}
	}
}

func (t predictionTable) appendRow(line []byte, values []float32) []byte {
	if t.class != nil {
		switch class := t.class(values); {
		case math.IsNaN(class) || class < 0:
			line = append(line, "NaN"...)
		case int(class) < len(t.classes):
			line = append(line, t.classes[int(class)]...)
		default:
			line = strconv.AppendInt(line, int64(class), 10)
		}
		line = append(line, t.separator)
	}
	if t.values {
		line = t.appendValues(line, values)
	}
	return line
}

func (t predictionTable) appendValues(line []byte, values []float32) []byte {
	for _, v := range values {
		line = append(strconv.AppendFloat(line, float64(v), 'g', -1, 32), t.separator)
	}
	return line
}

var (
	formulaStart = regexp.MustCompile(`^[\s\p{Z}]*[-+=@－＋＝＠]`)
	signedNumber = regexp.MustCompile(`^[-+](\d+([.,]\d+)?|\.\d+)([eE][-+]?\d+)?$`)
)

// textCell spells users' text so that a spreadsheet keeps it in one cell,
// whichever separator it expects, and never runs it as a formula.
func textCell(text string) string {
	if formulaStart.MatchString(text) && !signedNumber.MatchString(text) {
		text = "'" + text
	}
	if strings.ContainsAny(text, ",;\t\r\n\"") {
		return `"` + strings.ReplaceAll(text, `"`, `""`) + `"`
	}
	return text
}
