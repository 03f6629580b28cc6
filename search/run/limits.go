package run

import (
	"fmt"
	"time"

	"github.com/nograd-go/nograd/internal/spelling"
	"github.com/nograd-go/nograd/search"
)

// Limits say when a search stops, as in [search.Options]. A zero field is no limit, but see [Choose].
type Limits struct {
	Evals    int64
	Time     time.Duration
	Patience int64
	StopLoss *float64
}

// storedLimits are Limits in settings.json.
type storedLimits struct {
	Evals    int64    `json:"evals"`
	Time     duration `json:"time,omitzero"`
	Patience int64    `json:"patience,omitzero"`
	StopLoss *float64 `json:"stop_loss,omitzero"`
}

func (l Limits) stored() storedLimits {
	return storedLimits{l.Evals, duration(l.Time), l.Patience, l.StopLoss}
}

func (l storedLimits) limits() Limits {
	return Limits{l.Evals, time.Duration(l.Time), l.Patience, l.StopLoss}
}

// Share returns how near a search is to the end of its budget or its time, from 0 to 1.
func (l Limits) Share(evals int64, elapsed time.Duration) float64 {
	return l.share(float64(evals), elapsed.Seconds())
}

func (l Limits) share(evals, seconds float64) (share float64) {
	if l.Evals > 0 {
		share = evals / float64(l.Evals)
	}
	if l.Time > 0 {
		share = max(share, seconds/l.Time.Seconds())
	}
	return min(share, 1)
}

// Explain says why a search with these limits stopped.
func (l Limits) Explain(reason search.Reason) string {
	switch {
	case reason == search.OutOfEvals:
		return fmt.Sprintf("the budget of %s evaluations is spent", spelling.Count(l.Evals))
	case reason == search.OutOfTime:
		return fmt.Sprintf("the time of %v is up", l.Time)
	case reason == search.ReachedLoss && l.StopLoss != nil:
		return fmt.Sprintf("the loss has reached %g", *l.StopLoss)
	case reason == search.Stagnated:
		return fmt.Sprintf("the loss has not fallen for %s generations", spelling.Count(l.Patience))
	case reason == search.Collapsed:
		return "the noise has shrunk to the size of rounding errors"
	case reason == search.Diverged:
		return "the search has diverged: the vector or its loss has grown so large that it cannot recover"
	case reason == search.OnlyNaN:
		return "every loss is NaN or infinite, generation after generation"
	}
	return string(reason)
}
