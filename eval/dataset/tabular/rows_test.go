package tabular

import (
	"encoding/csv"
	"slices"
	"strings"
	"testing"
)

// FuzzRows compares with encoding/csv, on the text that it accepts. The buffer starts at one byte, so it ends in many places.
func FuzzRows(f *testing.F) {
	for _, seed := range []string{"a,b\r\n1,2\r\n", "\"a\"\"\",\"b,\nc\"\n\n,\"\"", " a , b \nlong enough to grow,\"\"\"\"\n"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, content string) {
		rows := &rowReader{source: strings.NewReader(content), buffer: make([]byte, 0, 1), separator: ','}
		oracle := csv.NewReader(strings.NewReader(content))
		oracle.FieldsPerRecord = -1
		noLoneCR := strings.Count(content, "\r") == strings.Count(content, "\r\n")
		for {
			want, oracleErr := oracle.Read()
			if oracleErr != nil || !noLoneCR {
				for rows.next() == nil {
				}
				return
			}
			line, _ := oracle.FieldPos(0)
			err := rows.next()
			for err == nil && rows.line < line && rows.width() == 0 {
				err = rows.next()
			}
			same := func(cell []byte, field string) bool {
				return strings.ReplaceAll(string(cell), "\r\n", "\n") == strings.TrimSpace(field)
			}
			if err != nil || rows.line != line || !slices.EqualFunc(rows.cells, want, same) {
				t.Fatalf("got %q on line %d, and %v; want %q on line %d", rows.cells, rows.line, err, want, line)
			}
		}
	})
}
