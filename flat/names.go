package flat

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/nograd-go/nograd/internal/spelling"
)

// lookup returns the index of the name that word spells. The noun says in an
// error what the names are.
func lookup(noun, word string, names []string) (int, error) {
	folded := spelling.Fold(word)
	if i := slices.IndexFunc(names, func(name string) bool { return spelling.Fold(name) == folded }); i >= 0 {
		return i, nil
	}
	return 0, unknown(noun, word, names)
}

// unknown returns the error for a word that is none of the names.
func unknown(noun, word string, names []string) error {
	const maxListed = 24
	advice := ""
	if name, ok := spelling.Nearest(word, names); ok {
		advice = fmt.Sprintf("; did you mean %q?", name)
	} else if len(names) > 0 && len(names) <= maxListed {
		advice = "; expected one of " + strings.Join(names, ", ")
	}
	return fmt.Errorf("unknown %s %s%s", noun, quote(word), advice)
}

// quote makes a user's text fit a one-line message.
func quote(text string) string { return strconv.Quote(clip(text, 40)) }

// clip shortens text to about n characters.
func clip(text string, n int) string {
	if short := fmt.Sprintf("%.*s", n, text); len(short) < len(text) {
		return short + "..."
	}
	return text
}
