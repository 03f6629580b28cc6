package cli

import (
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/alecthomas/kong"

	"github.com/nograd-go/nograd/search"
)

// The flags of these types, but for natural, refuse zero, so it can stand for a flag that was not given.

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

// A natural is a count, or zero.
type natural count

func (n *natural) UnmarshalText(text []byte) error {
	if string(text) == "0" {
		*n = 0
	} else if err := (*count)(n).UnmarshalText(text); err != nil {
		return fmt.Errorf("%w, or 0", err)
	}
	return nil
}

// threads is a count, or noThreads for 0.
type threads count

const noThreads threads = -1

func (t *threads) UnmarshalText(text []byte) error {
	if string(text) == "0" {
		*t = noThreads
		return nil
	}
	return (*count)(t).UnmarshalText(text)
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

// A fraction is a number between 0 and 1.
type fraction positive

func (f *fraction) UnmarshalText(text []byte) error {
	if err := (*positive)(f).UnmarshalText(text); err != nil || *f >= 1 {
		return fmt.Errorf("got %q; expected a share between 0 and 1, such as 0.2", text)
	}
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

// A byteSize is a positive number of bytes: 500MB, 1.5GiB or 1e9.
type byteSize int64

func (b *byteSize) UnmarshalText(text []byte) error {
	units := map[string]float64{
		"": 1, "k": 1e3, "m": 1e6, "g": 1e9, "t": 1e12, "ki": 1 << 10, "mi": 1 << 20, "gi": 1 << 30, "ti": 1 << 40,
	}
	size := strings.TrimSuffix(strings.ToLower(string(text)), "b")
	number := strings.TrimRight(size, "kmgti")
	v, err := strconv.ParseFloat(strings.TrimSpace(number), 64)
	if v *= units[size[len(number):]]; err != nil || !(v >= 1 && v <= 1e18) {
		return fmt.Errorf("got %q; expected a size such as 500MB or 2GiB", text)
	}
	*b = byteSize(v)
	return nil
}

// A duration is a positive time with its unit: 200ms or 1h30m.
type duration time.Duration

func (d *duration) UnmarshalText(text []byte) error {
	v, err := time.ParseDuration(string(text))
	if err != nil || v <= 0 {
		return fmt.Errorf("got %q; expected a time such as 90s or 1h30m", text)
	}
	*d = duration(v)
	return nil
}

// popSigned takes a flag's value even if it starts with a minus sign, which kong would read as another flag.
func popSigned(ctx *kong.DecodeContext) (string, error) {
	token := ctx.Scan.Pop()
	if token.IsEOL() || token.String() == "" || strings.HasPrefix(token.String(), "--") {
		return "", errors.New("expected a value")
	}
	return token.String(), nil
}
