package flat

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
)

var separators = strings.NewReplacer("-", "", "_", "", " ", "")

// fold maps the spellings of a name to one: LeakyReLU, leaky_relu, leaky-relu.
func fold(name string) string { return separators.Replace(strings.ToLower(name)) }

// lookup returns the index of the name that word spells. The noun says in an
// error what the names are.
func lookup(noun, word string, names []string) (int, error) {
	folded := fold(word)
	if i := slices.IndexFunc(names, func(name string) bool { return fold(name) == folded }); i >= 0 {
		return i, nil
	}
	return 0, unknown(noun, word, names)
}

// unknown returns the error for a word that is none of the names.
func unknown(noun, word string, names []string) error {
	const maxListed = 24
	advice := ""
	if name, ok := nearest(word, names); ok {
		advice = fmt.Sprintf("; did you mean %q?", name)
	} else if len(names) > 0 && len(names) <= maxListed {
		advice = "; expected one of " + strings.Join(names, ", ")
	}
	return fmt.Errorf("unknown %s %s%s", noun, quote(word), advice)
}

// nearest returns the name that word most likely stands for: one that is a few
// slips of the finger away, or else one that it extends, as "padding" does "pad".
func nearest(word string, names []string) (best string, ok bool) {
	if len(word) > 2*maxNameBytes {
		return "", false
	}
	word = fold(word)
	least := max(1, len(word)/3) + 1
	for _, name := range names {
		if d := editDistance(word, fold(name)); d < least {
			best, least = name, d
		}
	}
	if best != "" {
		return best, true
	}
	for _, name := range names {
		if strings.HasPrefix(word, fold(name)) && len(name) > len(best) {
			best = name
		}
	}
	return best, best != ""
}

// editDistance is the optimal string alignment distance. Unlike Levenshtein's
// it counts a swap of neighbours once, so "rleu" is nearer "relu" than "elu".
func editDistance(a, b string) int {
	d := make([][]int, len(a)+1)
	for i := range d {
		d[i] = make([]int, len(b)+1)
		for j := range d[i] {
			switch {
			case i == 0 || j == 0:
				d[i][j] = i + j
			case a[i-1] == b[j-1]:
				d[i][j] = d[i-1][j-1]
			case i > 1 && j > 1 && a[i-1] == b[j-2] && a[i-2] == b[j-1]:
				d[i][j] = 1 + min(d[i-1][j], d[i][j-1], d[i-2][j-2])
			default:
				d[i][j] = 1 + min(d[i-1][j], d[i][j-1], d[i-1][j-1])
			}
		}
	}
	return d[len(a)][len(b)]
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
