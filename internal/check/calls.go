package check

import (
	"errors"
	"fmt"
	"slices"
)

// ErrNoOutputs is the answer of every back end that is asked for a simulator's outputs.
var ErrNoOutputs = errors.New("a simulator has episodes, not outputs; make a problem of the model's Policy")

// SampleLosses returns why such a loss has none for each sample, or nil.
func SampleLosses(averages, noisy bool) error {
	switch {
	case averages:
		return errors.New("a loss with average has none for each sample")
	case noisy:
		return errors.New("the loss of an episode depends on random draws")
	}
	return nil
}

// Probe returns why an estimate cannot be made with those steps, at that turn.
func Probe(steps []float32, turn int64) error {
	switch {
	case turn < 0:
		return fmt.Errorf("the turn is %d; expected a count from 0", turn)
	case slices.Contains(steps, 0):
		return errors.New("a step is zero; expected steps from Calibrate")
	}
	return nil
}
