package cli

import (
	"encoding/json"
	"fmt"
	"io"
	"strings"
	"text/tabwriter"

	"github.com/nograd-go/nograd/internal/option"
	"github.com/nograd-go/nograd/internal/spelling"
	"github.com/nograd-go/nograd/search/run"
)

func writeJSON(w io.Writer, value any) error {
	encoder := json.NewEncoder(w)
	encoder.SetIndent("", "  ")
	return encoder.Encode(value)
}

// A table is rows of text, to be written in aligned columns. An empty row starts the columns afresh.
type table []string

func (t *table) add(cells ...string) { *t = append(*t, strings.Join(cells, "\t")) }

func (t *table) addRate(evals int64, seconds float64) {
	rate := float64(evals) / max(seconds, 1e-6)
	t.add("evaluations", fmt.Sprintf("%s in %.1f s, %s a second", spelling.Count(evals), seconds, spelling.Count(int64(rate))))
}

func (t table) write(w io.Writer) error {
	aligned := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	for _, row := range t {
		if _, err := io.WriteString(aligned, row+"\n"); err != nil {
			return err
		}
	}
	return aligned.Flush()
}

func (t *table) addScore(s run.Score) {
	if s.TestLoss != nil {
		t.add("test loss", fmt.Sprintf("%.6g", *s.TestLoss))
	}
	if s.TestAccuracy != nil {
		t.add("test accuracy", fmt.Sprintf("%.1f%%", *s.TestAccuracy*100))
	}
}

// withFlags returns a library's message, with flags for the options in it.
func withFlags(err error) string {
	return option.Spell(err, func(name, value string) string {
		return strings.TrimSpace("--" + option.Flag(name) + " " + value)
	})
}
