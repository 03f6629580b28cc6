package eval

import (
	"context"
	"errors"

	"github.com/nograd-go/nograd/internal/engine/crew"
)

// An Evaluator computes the losses of populations. It is safe for concurrent
// use, and stays usable after a call fails, unless that is with [ErrBroken].
//
// One whose losses depend on [Batch.Seed] should say so with a method Noisy() bool, as [Pool] does.
// A search then judges its result on fresh seeds.
type Evaluator interface {
	// Dim returns the length of a parameter vector.
	Dim() int

	// Samples returns the number of samples that a batch can choose from,
	// or zero if the loss has no data.
	Samples() int

	// Evaluate stores the loss of member i in losses[i]. It panics if losses
	// or the members have the wrong length. After an error, which a cancelled
	// context also causes, losses holds nothing of use.
	Evaluate(ctx context.Context, population Population, batch Batch, losses []float64) error

	// Close waits for the calls in progress, and frees the evaluator's
	// resources. Later calls of Evaluate return ErrClosed.
	Close() error
}

// ErrClosed is returned by an Evaluator that has been closed.
var ErrClosed = crew.ErrClosed

// ErrBroken is wrapped by an error that every later call would give too, as after a GPU's illegal address.
var ErrBroken = errors.New("the device cannot be used again until the process is restarted")

// A Batch is what all members of a population are judged on. The zero Batch is all samples.
type Batch struct {
	// Samples lists the samples to use, which may repeat. Nil means all.
	Samples []int

	// Seed is for the random numbers of a simulator, or of a noisy [Objective]. A search changes it each generation.
	Seed uint64
}
