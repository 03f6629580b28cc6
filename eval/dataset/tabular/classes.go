package tabular

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode"

	"github.com/nograd-go/nograd/internal/files/array"
	"github.com/nograd-go/nograd/internal/option"
)

const (
	maxClasses    = 1 << 16
	maxClassBytes = 1 << 10
)

// A classReader numbers text labels.
type classReader struct {
	names     []string
	fixed     bool           // the names were given
	spellings map[string]int // of cells as they stand in the file
	exact     map[string]int
	folded    map[string][]int
	lines     []int // where each name was first found
}

// newClassReader takes nil to learn the names from the table.
func newClassReader(names []string) (*classReader, error) {
	c := &classReader{fixed: names != nil, spellings: map[string]int{}, exact: map[string]int{}, folded: map[string][]int{}}
	for _, name := range names {
		name = text([]byte(name))
		if _, twice := c.exact[name]; twice || name == "" {
			return nil, option.Errorf("{Classes} has %s; expected different names, and none empty", array.List(names))
		}
		c.add(name, 0)
	}
	return c, nil
}

func (c *classReader) add(name string, line int) int {
	class := len(c.names)
	c.names, c.lines = append(c.names, name), append(c.lines, line)
	c.exact[name], c.folded[foldClass(name)] = class, append(c.folded[foldClass(name)], class)
	return class
}

// read returns a cell's class. Its errors do not name this cell.
func (c *classReader) read(cell []byte, line int) (class int, err error) {
	class, ok := c.spellings[string(cell)]
	if ok {
		return class, nil
	}
	if len(cell) > maxClassBytes || len(c.spellings) == maxClasses {
		return 0, fmt.Errorf("expected at most %d classes, with names of up to %d bytes", maxClasses, maxClassBytes)
	}
	if class, err = c.number(text(cell), line); err == nil {
		c.spellings[string(cell)] = class
	}
	return class, err
}

func (c *classReader) number(name string, line int) (int, error) {
	if class, ok := c.exact[name]; ok {
		return class, nil
	}
	switch similar := c.folded[foldClass(name)]; {
	case c.fixed && len(similar) == 1:
		return similar[0], nil
	case c.fixed:
		return 0, fmt.Errorf("expected one of the classes %s", array.List(c.names))
	case name == "":
		return 0, errors.New("expected a label, so fill it in or remove the row")
	case isMissing(name):
		return 0, option.Errorf("expected a label, so fill it in or remove the row; if that is a class, list all with {Classes}")
	case strings.ContainsFunc(name, unicode.IsControl):
		return 0, errors.New("expected a class name with no line break or other control character")
	case isNumber([]byte(name)):
		return 0, option.Errorf("expected labels that are all text or all numbers, but line %d has %.40q; if both are classes, list all with {Classes}", c.lines[0], c.names[0])
	case len(similar) > 0:
		return 0, option.Errorf("expected one spelling of a class, but line %d has %.40q; if they are two classes, list all with {Classes}",
			c.lines[similar[0]], c.names[similar[0]])
	}
	return c.add(name, line), nil
}

// finish sorts names that were learnt, and numbers the labels to match.
func (c *classReader) finish(labels []float32) []string {
	if c.fixed {
		return c.names
	}
	sorted, numbers := slices.Sorted(slices.Values(c.names)), make([]float32, len(c.names))
	for number, name := range sorted {
		numbers[c.exact[name]] = float32(number)
	}
	for i, class := range labels {
		labels[i] = numbers[int(class)]
	}
	return sorted
}
