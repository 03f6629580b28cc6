// Package spelling matches what a user has typed to a list of names, and spells text and numbers for messages.
package spelling

import "strings"

// maxBytes bounds the work on a word that is too long to be a name.
const maxBytes = 256

var separators = strings.NewReplacer("-", "", "_", "", " ", "")

// Fold maps the spellings of a name to one: LeakyReLU, leaky_relu, leaky-relu.
func Fold(name string) string { return separators.Replace(strings.ToLower(name)) }

// Nearest returns the name that word most likely stands for: one that is a few
// slips of the finger away, or else one that it extends, as "padding" does "pad".
func Nearest(word string, names []string) (best string, ok bool) {
	if len(word) > maxBytes {
		return "", false
	}
	word = Fold(word)
	least := max(1, len(word)/3) + 1
	for _, name := range names {
		if d := editDistance(word, Fold(name)); d < least {
			best, least = name, d
		}
	}
	if best != "" {
		return best, true
	}
	for _, name := range names {
		if strings.HasPrefix(word, Fold(name)) && len(name) > len(best) {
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
