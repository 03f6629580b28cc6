package run

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
)

// A Device is the CPU, which is the zero value, or a CUDA card.
type Device struct {
	CUDA bool
	Card int
}

// UnmarshalText reads cpu, cuda or cuda:N.
func (d *Device) UnmarshalText(text []byte) error {
	kind, number, numbered := strings.Cut(strings.ToLower(string(text)), ":")
	card, err := strconv.ParseUint(number, 10, 16)
	switch {
	case kind == "cpu" && !numbered:
		*d = Device{}
	case kind == "cuda" && (!numbered || err == nil):
		*d = Device{CUDA: true, Card: int(card)}
	default:
		return errors.New("expected cpu, cuda or cuda:N")
	}
	return nil
}

// String returns cpu or cuda:N.
func (d Device) String() string {
	if d.CUDA {
		return fmt.Sprint("cuda:", d.Card)
	}
	return "cpu"
}

// MarshalText writes what String returns.
func (d Device) MarshalText() ([]byte, error) { return []byte(d.String()), nil }
