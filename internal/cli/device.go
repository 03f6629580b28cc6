package cli

import (
	"fmt"
	"strconv"
	"strings"
)

// A device is the CPU, which is the zero value, or a CUDA card.
type device struct {
	cuda bool
	card int
}

func (d *device) UnmarshalText(text []byte) error {
	kind, number, numbered := strings.Cut(strings.ToLower(string(text)), ":")
	card, err := strconv.ParseUint(number, 10, 16)
	switch {
	case kind == "cpu" && !numbered:
		*d = device{}
	case kind == "cuda" && (!numbered || err == nil):
		*d = device{cuda: true, card: int(card)}
	default:
		return fmt.Errorf("got %q; expected cpu, cuda or cuda:N", text)
	}
	return nil
}

func (d device) MarshalText() ([]byte, error) {
	if d.cuda {
		return fmt.Appendf(nil, "cuda:%d", d.card), nil
	}
	return []byte("cpu"), nil
}
