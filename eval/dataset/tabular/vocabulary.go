package tabular

import "slices"

const maxNameBytes = 1 << 10

// A vocabulary numbers the names in a column.
type vocabulary struct {
	names     []string
	fixed     bool           // the names were given
	spellings map[string]int // of cells as they stand in the file
	exact     map[string]int
	folded    map[string][]int
	lines     []int // where each name was first found
}

func newVocabulary(fixed bool) vocabulary {
	return vocabulary{fixed: fixed, spellings: map[string]int{}, exact: map[string]int{}, folded: map[string][]int{}}
}

func (v *vocabulary) add(name string, line int) int {
	n := len(v.names)
	v.names, v.lines = append(v.names, name), append(v.lines, line)
	v.exact[name], v.folded[foldClass(name)] = n, append(v.folded[foldClass(name)], n)
	return n
}

// find returns a name's number, or else those of the names that are spelt much like it. Given names may be spelt loosely.
func (v *vocabulary) find(name string) (n int, similar []int, ok bool) {
	if n, ok := v.exact[name]; ok {
		return n, nil, true
	}
	if similar = v.folded[foldClass(name)]; v.fixed && len(similar) == 1 {
		return similar[0], nil, true
	}
	return 0, similar, false
}

// sorted puts names that were learnt in order, and returns each one's new number.
func (v *vocabulary) sorted() (names []string, numbers []int) {
	if names = slices.Clone(v.names); !v.fixed {
		slices.Sort(names)
	}
	numbers = make([]int, len(names))
	for n, name := range names {
		numbers[v.exact[name]] = n
	}
	return names, numbers
}
