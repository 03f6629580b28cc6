package graph

import (
	"fmt"
	"math"
	"reflect"
	"slices"
	"strings"
)

// MaxDepth is the most scans that may lie within each other.
const MaxDepth = 8

// Counters holds the number of the step that each loop is at, from zero. The first is the episode's,
// and the others are those of scans, from the outermost inwards.
type Counters [1 + MaxDepth]int

// An Index is a whole number that follows from [Counters], and so is the same for all samples.
// It is the Offset plus the Terms.
type Index struct {
	Offset int
	Terms  []Term
}

// A Term is a Factor times a counter, or times the quotient or the remainder of another index.
type Term struct {
	Factor       int
	Depth, Steps int // of the counter's loop, if Dividend is nil

	Dividend  *Index
	Divisor   int // positive; the quotient is rounded down
	Remainder bool
}

// Counter returns the step's number in a loop of so many steps.
func Counter(depth, steps int) Index {
	return Index{Terms: []Term{{Factor: 1, Depth: depth, Steps: steps}}}
}

// Fixed reports whether the index is its Offset alone.
func (x Index) Fixed() bool { return len(x.Terms) == 0 }

// Plus returns x + y. Like terms are added up, so that (i + 3) − i is fixed.
func (x Index) Plus(y Index) Index {
	terms := slices.Clone(x.Terms)
	for _, t := range y.Terms {
		if i := slices.IndexFunc(terms, t.like); i >= 0 {
			terms[i].Factor += t.Factor
		} else {
			terms = append(terms, t)
		}
	}
	return Index{x.Offset + y.Offset, slices.DeleteFunc(terms, func(t Term) bool { return t.Factor == 0 })}
}

func (t Term) like(other Term) bool {
	other.Factor = t.Factor
	return reflect.DeepEqual(t, other)
}

// Times returns x·n.
func (x Index) Times(n int) Index {
	product := Index{Offset: x.Offset * n}
	for _, t := range x.Terms {
		if t.Factor *= n; t.Factor != 0 {
			product.Terms = append(product.Terms, t)
		}
	}
	return product
}

// Over returns x // n, as in Python. n must not be zero.
func (x Index) Over(n int) Index {
	if n < 0 {
		return x.Times(-1).Over(-n)
	}
	if x.Fixed() {
		return Index{Offset: floorDiv(x.Offset, n)}
	}
	return Index{Terms: []Term{{Factor: 1, Dividend: &x, Divisor: n}}}
}

// Modulo returns x % n, as in Python. n must not be zero.
func (x Index) Modulo(n int) Index {
	if n < 0 {
		return x.Times(-1).Modulo(-n).Times(-1)
	}
	if low, high := x.Range(); floorDiv(low, n) == floorDiv(high, n) {
		return x.Plus(Index{Offset: -n * floorDiv(low, n)})
	}
	return Index{Terms: []Term{{Factor: 1, Dividend: &x, Divisor: n, Remainder: true}}}
}

func floorDiv(a, b int) int {
	if a < 0 {
		a -= b - 1
	}
	return a / b
}

// At returns the index's value.
func (x *Index) At(counters *Counters) int {
	sum := x.Offset
	for i := range x.Terms {
		t := &x.Terms[i]
		if t.Dividend == nil {
			sum += t.Factor * counters[t.Depth]
			continue
		}
		dividend := t.Dividend.At(counters)
		n := floorDiv(dividend, t.Divisor)
		if t.Remainder {
			n = dividend - n*t.Divisor
		}
		sum += t.Factor * n
	}
	return sum
}

// Range returns bounds on the index's value. They are reached if it has no quotient or remainder.
func (x Index) Range() (low, high int) {
	low, high = x.Offset, x.Offset
	for _, t := range x.Terms {
		least, most := 0, t.Steps-1
		if t.Remainder {
			most = t.Divisor - 1
		} else if t.Dividend != nil {
			least, most = t.Dividend.Range()
			least, most = floorDiv(least, t.Divisor), floorDiv(most, t.Divisor)
		}
		low += min(t.Factor*least, t.Factor*most)
		high += max(t.Factor*least, t.Factor*most)
	}
	return low, high
}

// Extremes is [Index.Range] with bounds that are reached. It tries every step, unless there are too many.
func (x Index) Extremes() (low, high int) {
	const maxTries = 1 << 22
	var steps, counters Counters
	x.eachCounter(func(t Term) { steps[t.Depth] = t.Steps })
	tries := 1
	for _, n := range steps {
		if tries *= max(1, n); tries > maxTries {
			return x.Range()
		}
	}
	low, high = math.MaxInt, math.MinInt
	for try := range tries {
		for depth, n := range steps {
			counters[depth], try = try%max(1, n), try/max(1, n)
		}
		at := x.At(&counters)
		low, high = min(low, at), max(high, at)
	}
	return low, high
}

// eachCounter visits the terms that are counters, within dividends too.
func (x Index) eachCounter(visit func(Term)) {
	for _, t := range x.Terms {
		if t.Dividend == nil {
			visit(t)
		} else {
			t.Dividend.eachCounter(visit)
		}
	}
}

// Depths returns the depth of each counter that the index reads, as often as it does.
func (x Index) Depths() (depths []int) {
	x.eachCounter(func(t Term) { depths = append(depths, t.Depth) })
	return depths
}

// String returns an expression that is valid in C, in which i0 is the episode's counter, i1 the outermost scan's, and so on.
// The functions quotient and modulo round down.
func (x Index) String() string {
	var parts []string
	for _, t := range x.Terms {
		text := fmt.Sprint("i", t.Depth)
		if t.Remainder {
			text = fmt.Sprintf("modulo(%v, %d)", t.Dividend, t.Divisor)
		} else if t.Dividend != nil {
			text = fmt.Sprintf("quotient(%v, %d)", t.Dividend, t.Divisor)
		}
		if t.Factor != 1 {
			text = fmt.Sprint(t.Factor, "*", text)
		}
		parts = append(parts, text)
	}
	if x.Offset != 0 || parts == nil {
		parts = append(parts, fmt.Sprint(x.Offset))
	}
	return strings.Join(parts, "+")
}
