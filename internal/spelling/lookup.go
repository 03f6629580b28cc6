package spelling

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// Lookup returns the index of the name that word spells. The noun says in an
// error what the names are.
func Lookup(noun, word string, names []string) (int, error) {
	folded := Fold(word)
	if i := slices.IndexFunc(names, func(name string) bool { return Fold(name) == folded }); i >= 0 {
		return i, nil
	}
	return 0, Unknown(noun, word, names)
}

// Unknown returns the error for a word that is none of the names.
func Unknown(noun, word string, names []string) error {
	const maxListed = 24
	advice := ""
	if name, ok := Nearest(word, names); ok {
		advice = fmt.Sprintf("; did you mean %q?", name)
	} else if len(names) > 0 && len(names) <= maxListed {
		advice = "; expected one of " + strings.Join(names, ", ")
	}
	return fmt.Errorf("unknown %s %s%s", noun, Quote(word), advice)
}

// Quote makes a user's text fit a one-line message.
func Quote(text string) string { return strconv.Quote(Clip(text, 40)) }

// Clip shortens text to about n characters.
func Clip(text string, n int) string {
	if short := fmt.Sprintf("%.*s", n, text); len(short) < len(text) {
		return short + "..."
	}
	return text
}
