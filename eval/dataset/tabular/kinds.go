package tabular

import (
	"slices"

	"github.com/nograd-go/nograd/internal/option"
)

// A kind is what a column holds.
type kind int8

const (
	unknown kind = iota // until it has a cell that is no gap
	numbers
	truths
	words
)

func kindOf(cell []byte) kind {
	switch {
	case isGap(cell):
		return unknown
	case isTruth(cell):
		return truths
	case isAmount(cell):
		return numbers
	}
	return words
}

// usualKind returns that of most of a column's first cells, so that a stray one is blamed, wherever it lies.
func (l layout) usualKind(column int) kind {
	var counts [words + 1]int
	for _, r := range l.data {
		if k := kindOf(r.cell(column)); k != unknown {
			counts[k]++
		}
	}
	return kind(slices.Index(counts[:], slices.Max(counts[:])))
}

// startsWithText reports whether the first label that is there is no number, nor a stray word among numbers.
func (l layout) startsWithText(column int) bool {
	first := max(0, slices.IndexFunc(l.data, func(r row) bool { return !isGap(r.cell(column)) }))
	return !isNumber(l.data[first].cell(column)) && (len(l.data) < 3 || l.usualKind(column) != numbers || isAmount(l.data[first].cell(column)))
}

func (b *body) findKinds(c chooser) error {
	listed, err := c.resolve("{Categorical}", b.options.Categorical, map[int]bool{})
	if err != nil {
		return err
	}
	b.kinds, b.words = make([]kind, b.width), make([]*categoryReader, b.width)
	for _, column := range b.targets {
		b.setKind(column, b.usualKind(column))
	}
	for i, column := range b.inputs {
		switch like := b.options.Like; {
		case like != nil && like.Categories[i] != nil:
			b.kinds[column], b.words[column] = words, newCategoryReader(like.Categories[i])
		case like == nil && slices.Contains(listed, column):
			b.setKind(column, words)
			b.words[column].listed = true
		default:
			b.setKind(column, b.usualKind(column))
		}
	}
	for _, column := range listed {
		if b.words[column] == nil {
			return option.Errorf("{Categorical} names %s; expected an input column, which any earlier training took as categories too", b.describe(column))
		}
	}
	return nil
}

// setKind takes a column for numbers if it cannot have new categories.
func (b *body) setKind(column int, k kind) {
	if k == words && (b.options.Like != nil || slices.Contains(b.targets, column)) {
		k = numbers
	}
	if b.kinds[column] = k; k == words {
		b.words[column] = newCategoryReader(nil)
	}
}

// checkCategories refuses names and identifiers, from which nothing can be learnt, and dates and numbers with units.
func (b *body) checkCategories() error {
	const few, many = 5, 24
	for _, column := range b.inputs {
		c := b.words[column]
		switch {
		case c == nil || c.fixed || c.listed:
		case len(c.names) > many && !slices.ContainsFunc(c.names, func(name string) bool { return leadingDigits([]byte(name)) == 0 }):
			return option.Errorf("%s has %d different values that start with a digit, such as %.40q; make them plain numbers, or name the column in {Drop} or {Categorical}",
				b.describe(column), len(c.names), c.names[0])
		case len(c.names) > few && 4*len(c.names) > 3*c.cells, len(c.names) > many && 2*len(c.names) > c.cells:
			return option.Errorf("%s has %d different values in %d rows, such as %.40q, so it is no category; name the column in {Drop}",
				b.describe(column), len(c.names), c.cells, c.names[0])
		}
	}
	return nil
}
