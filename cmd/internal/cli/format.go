package cli

import (
	"encoding/json"
	"io"
	"strings"
	"text/tabwriter"
)

func writeJSON(w io.Writer, value any) error {
	encoder := json.NewEncoder(w)
	encoder.SetIndent("", "  ")
	return encoder.Encode(value)
}

// A table is rows of text, to be written in aligned columns. An empty row starts the columns afresh.
type table []string

func (t *table) add(cells ...string) { *t = append(*t, strings.Join(cells, "\t")) }

func (t table) write(w io.Writer) error {
	aligned := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	for _, row := range t {
		if _, err := io.WriteString(aligned, row+"\n"); err != nil {
			return err
		}
	}
	return aligned.Flush()
}
