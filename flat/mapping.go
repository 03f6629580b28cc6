package flat

import (
	"strings"

	"go.yaml.in/yaml/v4"

	"github.com/nograd-go/nograd/internal/spelling"
)

// An entry is a key and its value in a YAML mapping.
type entry struct {
	key, value *yaml.Node
	word       string // the key's text
}

// A mapping has the entries of a YAML mapping in order, and then those that it
// merges in with "<<". No two keys are spellings of one name.
type mapping []entry

// decodeMapping reads n, which must be a YAML mapping.
func decodeMapping(n *yaml.Node) (m mapping, err error) {
	err = m.merge(n, map[string]bool{}, spelling.Fold)
	return m, err
}

// decodeNames reads a mapping whose keys are users' own names, in which every letter counts.
func decodeNames(key string, n *yaml.Node, example string) (m mapping, err error) {
	if !isMapping(n) {
		return nil, mismatch(key, n, "a mapping such as "+example)
	}
	err = m.merge(n, map[string]bool{}, func(name string) string { return name })
	return m, err
}

// merge adds the entries of n whose keys are not yet taken.
func (m *mapping) merge(n *yaml.Node, taken map[string]bool, fold func(string) string) error {
	var sources []*yaml.Node
	lines := map[string]int{}
	for content := target(n).Content; len(content) >= 2; content = content[2:] {
		key, value := content[0], content[1]
		word, ok := textOf(key)
		if !ok {
			return mismatch("a key", key, "a word")
		}
		if strings.Contains(word, ":") {
			return errorAt(key, "%s is read as one word; put a space after the colon", spelling.Quote(word))
		}
		folded := fold(word)
		if first, twice := lines[folded]; twice {
			return errorAt(key, "duplicate key %s; it is first set on line %d", spelling.Quote(word), first)
		}
		lines[folded] = key.Line
		switch {
		case word == "<<" && isList(value):
			sources = target(value).Content
		case word == "<<":
			sources = []*yaml.Node{value}
		case !taken[folded]:
			taken[folded] = true
			*m = append(*m, entry{key, value, word})
		}
	}
	for _, source := range sources {
		if !isMapping(source) {
			return mismatch("<<", source, "a mapping to merge in")
		}
		if err := m.merge(source, taken, fold); err != nil {
			return err
		}
	}
	return nil
}

// get returns the value of a key, or nil.
func (m mapping) get(key string) *yaml.Node {
	for _, e := range m {
		if spelling.Fold(e.word) == spelling.Fold(key) {
			return e.value
		}
	}
	return nil
}

// allow returns an error for the first key that is not one of these.
func (m mapping) allow(noun string, keys ...string) error {
	for _, e := range m {
		if _, err := spelling.Lookup(noun, e.word, keys); err != nil {
			return &lineError{e.key.Line, err}
		}
	}
	return nil
}
