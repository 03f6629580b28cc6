package tabular

import (
	"fmt"
	"slices"
	"strings"

	"github.com/nograd-go/nograd/internal/files/array"
	"github.com/nograd-go/nograd/internal/option"
)

const maxCategories = 1 << 12

// A trust is how sure it is that a column holds categories. The surer, the less in it is taken for a mistake.
type trust int8

const (
	guessed  trust = iota // from a file's cells
	typed                 // it is a frame's text, so "NA" and "007" are words too
	declared              // a frame has it as categories
	listed                // by the options, which also accept its cost
)

// A categoryReader numbers the words of an input column.
type categoryReader struct {
	vocabulary
	trust trust
	place func(line int) string
	cells int
}

// newCategoryReader takes nil to learn the names from the table.
func (l layout) newCategoryReader(names []string, column int) *categoryReader {
	c := &categoryReader{vocabulary: newVocabulary(names != nil), place: l.place}
	if l.frame != nil {
		c.trust = l.frame.Columns[column].trust()
	}
	for _, name := range names {
		c.add(name, 0)
	}
	return c
}

// read returns a cell's category. Its errors do not name this cell.
func (c *categoryReader) read(cell []byte, line int) (int, error) {
	c.cells++
	if category, ok := c.spellings[string(cell)]; ok {
		return category, nil
	}
	name := text(cell)
	if whole, ok := strings.CutSuffix(name, ".0"); ok && isNumber(cell) { // as pandas writes codes once one is missing
		name = whole
	}
	category, similar, ok := c.find(name)
	switch {
	case ok:
	case c.fixed:
		return 0, fmt.Errorf("training never saw that category, only %s; correct it or remove the row", array.List(slices.DeleteFunc(slices.Clone(c.names), func(s string) bool { return s == "" })))
	case len(cell) > maxNameBytes || len(c.names) == maxCategories:
		return 0, option.Errorf("expected at most %d categories, of up to %d bytes each, so name the column in {Drop}", maxCategories, maxNameBytes)
	case c.trust == guessed && isAmount(cell):
		return 0, option.Errorf("expected text, as in other rows, so correct it, or name the column in {Drop} or {Categorical}")
	case c.trust < declared && len(similar) > 0:
		return 0, option.Errorf("expected one spelling of a category, but %s has %.40q; correct it, or name the column in {Drop} or {Categorical}",
			c.place(c.lines[similar[0]]), c.names[similar[0]])
	default:
		category = c.add(name, line)
	}
	if len(c.spellings) < 4*maxCategories {
		c.spellings[string(cell)] = category
	}
	return category, nil
}

// finish returns the categories, the place among them of each number that read gave, and that of gaps, or -1.
func (c *categoryReader) finish(gaps bool) (names []string, places []int, gap int) {
	if names, places = c.sorted(); gaps && !c.fixed {
		names = append(names, "")
	}
	return names, places, slices.Index(names, "")
}
