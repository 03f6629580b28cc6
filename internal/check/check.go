// Package check holds the checks of arguments that all evaluators share.
package check

import (
	"errors"
	"fmt"
	"sync/atomic"
)

// Length panics unless a slice has the length that it must have.
func Length(what string, got, want int) {
	if got != want {
		panic(fmt.Sprintf("nograd: %s has length %d, want %d", what, got, want))
	}
}

// Batch returns an error unless batch is nil, or lists some of that many samples.
func Batch(batch []int, samples int) error {
	if batch != nil && len(batch) == 0 {
		return errors.New("the batch is empty")
	}
	for _, i := range batch {
		if i < 0 || i >= samples {
			return fmt.Errorf("the batch lists sample %d, but there are %d, numbered from 0", i, samples)
		}
	}
	return nil
}

// ErrNoLabels is the error of a loss on data that has no labels.
var ErrNoLabels = errors.New("the data has no labels, so there is no loss")

// A Door lets one goroutine at a time into what is not safe for more.
type Door struct{ shut atomic.Bool }

// Enter panics if another goroutine has entered, and not left.
func (d *Door) Enter(what string) {
	if !d.shut.CompareAndSwap(false, true) {
		panic("nograd: two goroutines are using one " + what + "; give each its own")
	}
}

// Leave must follow an Enter that has returned.
func (d *Door) Leave() { d.shut.Store(false) }
