package tabular

import (
	"errors"
	"fmt"
	"strings"
	"unicode"

	"github.com/nograd-go/nograd/internal/files/array"
	"github.com/nograd-go/nograd/internal/option"
)

const maxClasses = 1 << 16

// A classReader numbers text labels.
type classReader struct{ vocabulary }

// newClassReader takes nil to learn the names from the table.
func newClassReader(names []string) (*classReader, error) {
	c := &classReader{newVocabulary(names != nil)}
	for _, name := range names {
		name = text([]byte(name))
		if _, twice := c.exact[name]; twice || name == "" {
			return nil, option.Errorf("{Classes} has %s; expected different names, and none empty", array.List(names))
		}
		c.add(name, 0)
	}
	return c, nil
}

func (c *classReader) has(cell []byte) bool {
	_, _, ok := c.find(text(cell))
	return ok
}

// read returns a cell's class. Its errors do not name this cell.
func (c *classReader) read(cell []byte, line int) (class int, err error) {
	class, ok := c.spellings[string(cell)]
	if ok {
		return class, nil
	}
	if len(cell) > maxNameBytes || len(c.spellings) == maxClasses {
		return 0, fmt.Errorf("expected at most %d classes, with names of up to %d bytes", maxClasses, maxNameBytes)
	}
	if class, err = c.number(text(cell), line); err == nil {
		c.spellings[string(cell)] = class
	}
	return class, err
}

func (c *classReader) number(name string, line int) (int, error) {
	switch class, similar, ok := c.find(name); {
	case ok:
		return class, nil
	case name == "":
		return 0, option.Errorf("expected a label, so fill it in, or add {Missing drop}")
	case c.fixed:
		return 0, fmt.Errorf("expected one of the classes %s", array.List(c.names))
	case isMissing(name):
		return 0, option.Errorf("expected a label, so fill it in, or add {Missing drop}; if that is a class, list all with {Classes}")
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
func (c *classReader) finish(labels []float64) []string {
	names, numbers := c.sorted()
	for i, class := range labels {
		labels[i] = float64(numbers[int(class)])
	}
	return names
}
