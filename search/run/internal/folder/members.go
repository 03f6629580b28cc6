package folder

import (
	"encoding/csv"
	"fmt"
	"io"
	"os"
	"strconv"
)

// A MemberTable is the losses and metrics of a front or an archive. Its file has a further first column, which numbers the members from 0.
type MemberTable struct {
	Names  []string
	Values []float64 // by member, then name
}

// Columns returns each name's values.
func (t MemberTable) Columns() map[string][]float64 {
	columns := map[string][]float64{}
	for i, v := range t.Values {
		name := t.Names[i%len(t.Names)]
		columns[name] = append(columns[name], v)
	}
	return columns
}

// Write keeps every digit.
func (t MemberTable) Write(w io.Writer) error {
	records := [][]string{append([]string{"member"}, t.Names...)}
	for i, v := range t.Values {
		if i%len(t.Names) == 0 {
			records = append(records, []string{strconv.Itoa(len(records) - 1)})
		}
		records[len(records)-1] = append(records[len(records)-1], strconv.FormatFloat(v, 'g', -1, 64))
	}
	return csv.NewWriter(w).WriteAll(records)
}

// ReadMemberTable refuses one whose rows have been sorted or left out, since they would no longer be those of the vectors.
func (d Dir) ReadMemberTable() (t MemberTable, err error) {
	file, err := os.Open(d.File(MemberTableFile))
	if err != nil {
		return t, err
	}
	defer file.Close() //nolint:errcheck // It is only read.
	changed := fmt.Errorf("%s: is not as the run wrote it; remove it, and resume the run to have it written again", file.Name())
	records, err := csv.NewReader(file).ReadAll()
	if err != nil || len(records) < 2 || len(records[0]) < 2 {
		return t, changed
	}
	t.Names = records[0][1:]
	for member, record := range records[1:] {
		for _, cell := range record[1:] {
			v, err := strconv.ParseFloat(cell, 64)
			if err != nil || record[0] != strconv.Itoa(member) {
				return MemberTable{}, changed
			}
			t.Values = append(t.Values, v)
		}
	}
	return t, nil
}
