package spelling

import "github.com/hbollon/go-edlib"

// Mistyped reports whether a word is a name with a slip of the finger that seldom makes another word: another case,
// two neighbours swapped, a letter doubled or, in a long name, an inner letter left out.
func Mistyped(word, name string) bool {
	const longName = 6
	word, name = Fold(word), Fold(name)
	same := 0
	for same < min(len(word), len(name)) && word[same] == name[same] {
		same++
	}
	w, n := word[same:], name[same:]
	switch len(w) - len(n) {
	case 0:
		return w == "" || len(w) > 1 && w[0] == n[1] && w[1] == n[0] && w[2:] == n[2:]
	case 1:
		return same > 0 && w[0] == word[same-1] && w[1:] == n
	case -1:
		return same > 0 && w != "" && w == n[1:] && len(name) >= longName
	}
	return false
}

// OneApart reports whether two words differ by at most one letter, or by the order of two neighbours.
func OneApart(a, b string) bool {
	return max(len(a), len(b)) <= maxBytes && edlib.OSADamerauLevenshteinDistance(Fold(a), Fold(b)) <= 1
}
