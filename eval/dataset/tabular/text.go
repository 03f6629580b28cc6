package tabular

import (
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/unicode/norm"
)

// text returns a cell with composed accents and plain spaces. What is not UTF-8 is taken for Windows-1252.
func text(cell []byte) string {
	if !utf8.Valid(cell) {
		cell, _ = charmap.Windows1252.NewDecoder().Bytes(cell) // Every byte decodes.
	}
	return strings.TrimSpace(strings.ReplaceAll(norm.NFC.String(string(cell)), "\u00a0", " "))
}

// foldName returns what is left of a column's name without letter case, and the way its words are joined.
func foldName(name string) string {
	words := strings.FieldsFunc(strings.ToLower(norm.NFKC.String(name)), func(r rune) bool { return unicode.IsSpace(r) || r == '_' })
	return strings.Join(words, " ")
}

var typography = strings.NewReplacer("’", "'", "–", "-")

// foldClass returns what two spellings of one class are likely to share.
func foldClass(name string) string {
	return strings.TrimSuffix(typography.Replace(foldName(name)), ".")
}

// isMissing reports whether a cell is one of the usual ways to write no value.
// "None" is not among them: it is a usual class, as in none, mild and severe.
func isMissing(cell string) bool {
	switch strings.ToLower(cell) {
	case "", "?", "na", "n/a", "<na>", "nan", "null", `\n`, "inf", "-inf", "infinity", "-infinity",
		"#n/a", "#div/0!", "#value!", "#ref!", "#name?", "#num!", "#null!":
		return true
	}
	return false
}
