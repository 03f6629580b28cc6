package cli

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/alecthomas/kong"

	"github.com/nograd-go/nograd/search/run"
)

// stopFlags are nil unless given. Each may be "none", which lifts the limit of a resumed run.
type stopFlags struct {
	StopLoss *lossLimit     `group:"Stopping" placeholder:"V" help:"Stop once the loss on all the training data is at most V."`
	Time     *timeLimit     `group:"Stopping" placeholder:"D" help:"Stop after this much searching in all, such as 90s or 1h30m. Without --evals, it is the whole budget."`
	Patience *patienceLimit `group:"Stopping" placeholder:"N" help:"Stop when that loss has not fallen for N generations."`
}

// amend returns the limits with those of the flags in their place.
func (f stopFlags) amend(l run.Limits) run.Limits {
	if f.StopLoss != nil {
		l.StopLoss = f.StopLoss.value
	}
	if f.Time != nil {
		l.Time = time.Duration(*f.Time)
	}
	if f.Patience != nil {
		l.Patience = int64(*f.Patience)
	}
	return l
}

type (
	timeLimit     duration
	patienceLimit count
	lossLimit     struct{ value *float64 }
)

func (t *timeLimit) UnmarshalText(text []byte) error {
	*t = 0
	return unlessNone(text, (*duration)(t).UnmarshalText)
}

func (p *patienceLimit) UnmarshalText(text []byte) error {
	*p = 0
	return unlessNone(text, (*count)(p).UnmarshalText)
}

func (l *lossLimit) Decode(ctx *kong.DecodeContext) error {
	text, err := popSigned(ctx)
	if err != nil {
		return err
	}
	l.value = nil
	return unlessNone([]byte(text), func([]byte) error {
		v, err := strconv.ParseFloat(text, 64)
		if err != nil || math.IsNaN(v) || math.IsInf(v, 0) {
			return fmt.Errorf("got %q; expected a finite number", text)
		}
		l.value = &v
		return nil
	})
}

func unlessNone(text []byte, parse func([]byte) error) error {
	if strings.EqualFold(string(text), "none") {
		return nil
	}
	if err := parse(text); err != nil {
		return fmt.Errorf("%w, or none", err)
	}
	return nil
}
