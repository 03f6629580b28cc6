// Package spelling matches what a user has typed to a list of names, and spells text and numbers for messages.
package spelling

import (
	"strings"

	"github.com/hbollon/go-edlib"
)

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
		// Unlike Levenshtein's, this distance counts a swap of neighbours once, so "rleu" is nearer "relu" than "elu".
		if d := edlib.OSADamerauLevenshteinDistance(word, Fold(name)); d < least {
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
