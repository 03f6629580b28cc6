package cli

import (
	"encoding/json"
	"fmt"
	"io"
	"math"
	"strconv"
	"strings"
	"text/tabwriter"
)

// A jsonFloat is null in JSON unless it is finite, since JSON has no NaN or infinity.
type jsonFloat float64

func (f jsonFloat) MarshalJSON() ([]byte, error) {
	if math.IsNaN(float64(f)) || math.IsInf(float64(f), 0) {
		return []byte("null"), nil
	}
	return json.Marshal(float64(f))
}

func (f *jsonFloat) UnmarshalJSON(text []byte) error {
	*f = jsonFloat(math.NaN()) // which null leaves as it is
	return json.Unmarshal(text, (*float64)(f))
}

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
	t.add("evaluations", fmt.Sprintf("%s in %.1f s, %s a second", grouped(evals), seconds, grouped(int64(rate))))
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

// roughSize spells a number of bytes to three digits.
func roughSize(bytes float64) string {
	units := []string{"bytes", "kB", "MB", "GB", "TB", "PB", "EB"}
	for ; bytes >= 999.5 && len(units) > 1; units = units[1:] {
		bytes /= 1000
	}
	return fmt.Sprintf("%.3g %s", bytes, units[0])
}

// grouped spells a number that is not negative with commas between the thousands.
func grouped[N int | int64 | uint64](n N) string {
	s := strconv.FormatUint(uint64(n), 10)
	for i := len(s) - 3; i > 0; i -= 3 {
		s = s[:i] + "," + s[i:]
	}
	return s
}
