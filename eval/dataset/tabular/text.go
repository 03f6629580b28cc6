package tabular

import (
	"bytes"
	"slices"
	"strings"
	"unicode"

	"golang.org/x/text/unicode/norm"
)

// text returns a cell with composed accents and plain spaces.
func text(cell []byte) string {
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

// isGap reports whether a cell stands for a value that is not known. It allocates nothing.
// "None" does not: it is a usual class, as in none, mild and severe.
func isGap(cell []byte) bool {
	if leadingDigits(cell) > 0 {
		return false
	}
	return isOneOf(cell, "", "?", ".", "na", "n/a", "<na>", "nan", "-nan", "null", `\n`, "#n/a", "#div/0!", "#value!", "#ref!", "#name?", "#num!", "#null!")
}

func isInfinity(cell []byte) bool { return isOneOf(cell, "inf", "-inf", "infinity", "-infinity") }

func isTruth(cell []byte) bool { return isOneOf(cell, "true", "false") }

// isAmount reports whether a cell is a number, perhaps with a currency, a per cent sign or brackets.
func isAmount(cell []byte) bool {
	return isInfinity(cell) || isNumber(bytes.TrimFunc(bytes.TrimLeft(cell, "-+"), func(r rune) bool { return strings.ContainsRune("%()", r) || unicode.In(r, unicode.Sc, unicode.Zs) }))
}

func isOneOf(cell []byte, words ...string) bool {
	return slices.ContainsFunc(words, func(word string) bool { return len(word) == len(cell) && strings.EqualFold(string(cell), word) })
}

// isMissing reports whether a cell can be neither a name in a header nor, unless it is listed, a class.
func isMissing(cell string) bool {
	return cell != "." && !strings.EqualFold(cell, "-nan") && isGap([]byte(cell)) || isInfinity([]byte(cell))
}
