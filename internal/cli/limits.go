package cli

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/alecthomas/kong"

	"github.com/nograd-go/nograd/search"
)

// searchLimits say when a search stops. A zero field is no limit.
type searchLimits struct {
	Evals    int64    `json:"evals"`
	Time     duration `json:"time,omitzero"`
	Patience int64    `json:"patience,omitzero"`
	StopLoss *float64 `json:"stop_loss,omitzero"`
}

// stopFlags are nil unless given. Each may be "none", which lifts the limit of a resumed run.
type stopFlags struct {
	StopLoss *lossLimit     `group:"Stopping" placeholder:"V" help:"Stop once the loss on all the training data is at most V."`
	Time     *timeLimit     `group:"Stopping" placeholder:"D" help:"Stop after this much searching in all, such as 90s or 1h30m."`
	Patience *patienceLimit `group:"Stopping" placeholder:"N" help:"Stop when that loss has not fallen for N generations."`
}

// amend returns the limits with those of the flags in their place.
func (f stopFlags) amend(l searchLimits) searchLimits {
	if f.StopLoss != nil {
		l.StopLoss = f.StopLoss.value
	}
	if f.Time != nil {
		l.Time = duration(*f.Time)
	}
	if f.Patience != nil {
		l.Patience = int64(*f.Patience)
	}
	return l
}

// explain says why a search with these limits stopped.
func (l searchLimits) explain(reason search.Reason) string {
	switch {
	case reason == search.OutOfEvals:
		return fmt.Sprintf("the budget of %s evaluations is spent", grouped(l.Evals))
	case reason == search.OutOfTime:
		return fmt.Sprintf("the time of %v is up", time.Duration(l.Time))
	case reason == search.ReachedLoss && l.StopLoss != nil:
		return fmt.Sprintf("the loss has reached %g", *l.StopLoss)
	case reason == search.Stagnated:
		return fmt.Sprintf("the loss has not fallen for %s generations", grouped(l.Patience))
	case reason == search.Collapsed:
		return "the noise has shrunk to the size of rounding errors"
	case reason == search.Diverged:
		return "the vector has grown so large that the noise is lost in rounding"
	case reason == search.OnlyNaN:
		return "every loss is NaN or infinite, generation after generation"
	}
	return string(reason)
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
