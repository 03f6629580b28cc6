package tabular

import (
	"cmp"
	"slices"

	"github.com/nograd-go/nograd/internal/option"
	"github.com/nograd-go/nograd/internal/spelling"
)

// A kind is what a column holds.
type kind int8

const (
	unknown kind = iota // until it has a cell that is no gap
	numbers
	truths
	dates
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
	case isDate(cell):
		return dates
	}
	return words
}

// usualKind returns that of most of a column's first cells, so that a stray one is blamed, wherever it lies.
func (l layout) usualKind(column int) kind {
	if l.frame != nil {
		return l.frame.Columns[column].kind()
	}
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
	categorical, err := c.resolve("{Categorical}", b.options.Categorical, map[int]bool{})
	if err != nil {
		return err
	}
	b.kinds, b.words, b.dates = make([]kind, b.width), make([]*categoryReader, b.width), make([]*dateReader, b.width)
	for _, column := range b.targets {
		b.setKind(column, b.usualKind(column))
	}
	for i, column := range b.inputs {
		like := cmp.Or(b.options.Like, new(Schema))
		switch origin, isDated := like.Dates[i]; {
		case like.Categories[i] != nil:
			b.kinds[column], b.words[column] = words, b.newCategoryReader(like.Categories[i], column)
		case isDated:
			b.kinds[column], b.dates[column] = dates, &dateReader{origin: origin}
		case b.options.Like == nil && slices.Contains(categorical, column):
			b.setKind(column, words)
			b.words[column].trust = listed
		default:
			b.setKind(column, b.usualKind(column))
		}
	}
	for _, column := range categorical {
		if b.words[column] == nil {
			return option.Errorf("{Categorical} names %s; expected an input column, which any earlier training took as categories too", b.describe(column))
		}
	}
	return nil
}

// setKind takes a column for numbers if it cannot have new categories or dates.
func (b *body) setKind(column int, k kind) {
	if (k == words || k == dates) && (b.options.Like != nil || slices.Contains(b.targets, column)) {
		k = numbers
	}
	switch b.kinds[column] = k; k {
	case words:
		b.words[column] = b.newCategoryReader(nil, column)
	case dates:
		b.dates[column] = newDateReader()
	}
}

// checkCategories refuses names and identifiers, from which nothing can be learnt, numbers with units, and
// columns whose one-hot inputs would be far larger than their table.
func (b *body) checkCategories() error {
	const few, many, costly, mostBytes = 5, 24, 256, 256 << 20
	bytes := 0.0 // of the inputs of costly columns
	for _, column := range b.inputs {
		c := b.words[column]
		if c == nil || c.fixed || c.trust == listed {
			continue
		}
		if len(c.names) > costly {
			bytes += 4 * float64(len(c.names)) * float64(b.samples)
		}
		switch {
		case bytes > mostBytes:
			return option.Errorf("%s has %s categories, so one-hot inputs would take %s; merge the rare ones, name the column in {Drop}, or name it in {Categorical} to accept that",
				b.describe(column), spelling.Count(len(c.names)), spelling.Size(bytes))
		case c.trust == declared:
		case c.trust == guessed && len(c.names) > many && !slices.ContainsFunc(c.names, func(name string) bool { return leadingDigits([]byte(name)) == 0 }):
			return option.Errorf("%s has %d different values that start with a digit, such as %.40q; make them plain numbers or dates such as 2024-12-31, or name the column in {Drop} or {Categorical}",
				b.describe(column), len(c.names), c.names[0])
		case len(c.names) > few && 4*len(c.names) > 3*c.cells, len(c.names) > many && 2*len(c.names) > c.cells:
			return option.Errorf("%s has %d different values in %d rows, such as %.40q, so it is no category; name the column in {Drop}",
				b.describe(column), len(c.names), c.cells, c.names[0])
		}
	}
	return nil
}
