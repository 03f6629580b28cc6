package main

import (
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/nograd-go/nograd/search"
)

// The flags of these types refuse zero, so it can stand for a flag that was not given.

// A count is a positive whole number, which may be written 250000, 250_000 or 2.5e5.
type count int

func (c *count) UnmarshalText(text []byte) error {
	const largest = min(1e15, math.MaxInt) // exact in a float64
	v, err := strconv.ParseFloat(string(text), 64)
	if err != nil || v < 1 || v != math.Trunc(v) {
		return fmt.Errorf("got %q; expected a whole number of at least 1", text)
	}
	if v > largest {
		return fmt.Errorf("got %q; expected at most %d", text, int(largest))
	}
	*c = count(v)
	return nil
}

// A positive is a finite number above zero.
type positive float64

func (p *positive) UnmarshalText(text []byte) error {
	v, err := strconv.ParseFloat(string(text), 64)
	if err != nil || math.IsNaN(v) || math.IsInf(v, 0) || v <= 0 {
		return fmt.Errorf("got %q; expected a positive number", text)
	}
	*p = positive(v)
	return nil
}

// A batchSize is a count, or "all" for [search.AllSamples].
type batchSize count

func (b *batchSize) UnmarshalText(text []byte) error {
	if strings.EqualFold(string(text), "all") {
		*b = search.AllSamples
	} else if err := (*count)(b).UnmarshalText(text); err != nil {
		return fmt.Errorf("%w, or all", err)
	}
	return nil
}
