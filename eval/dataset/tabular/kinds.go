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

// startsWithText reports whether the first label that is there is no number.
func (l layout) startsWithText(column int) bool {
	first := max(0, slices.IndexFunc(l.data, func(r row) bool { return !isGap(r.cell(column)) }))
	return !isNumber(l.data[first].cell(column))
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
			return option.Errorf("{Categorical} names %s; expected an input, and with the columns of training, one that had categories there", b.describe(column))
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

// checkCategories refuses names and identifiers, from which nothing can be learnt.
func (b *body) checkCategories() error {
	const few = 5
	for _, column := range b.inputs {
		if c := b.words[column]; c != nil && !c.fixed && !c.listed && len(c.names) > few && 4*len(c.names) > 3*c.cells {
			return option.Errorf("%s has %d different values in %d rows, such as %.40q, so it is no category; name the column in {Drop}",
				b.describe(column), len(c.names), c.cells, c.names[0])
		}
	}
	return nil
}
