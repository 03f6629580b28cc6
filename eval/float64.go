package eval

import (
	"context"

	"github.com/nograd-go/nograd/internal/check"
	"github.com/nograd-go/nograd/internal/memory"
)

// A Population64 has members with more digits than float32 holds. Its method Member rounds them.
type Population64 interface {
	Population

	// Member64 stores member i in dst. Many goroutines call it at once.
	Member64(i int, dst []float64)
}

// Member64 stores member i of any population in dst, with all the digits that it has.
func Member64(p Population, i int, dst []float64) {
	if exact, ok := p.(Population64); ok {
		exact.Member64(i, dst)
		return
	}
	// The member is made in the first half of dst. Widening it from its end overwrites only what has been read.
	narrow := memory.As[float32](dst)[:len(dst)]
	p.Member(i, narrow)
	for k := len(dst) - 1; k >= 0; k-- {
		dst[k] = float64(narrow[k])
	}
}

// Rows64 is a [Population64] whose members lie end to end in Values. Each has Width of them.
type Rows64 struct {
	Values []float64
	Width  int
}

// Len returns the number of rows.
func (r *Rows64) Len() int { return len(r.Values) / max(1, r.Width) }

// Dim returns the length of a row.
func (r *Rows64) Dim() int { return r.Width }

// Row returns row i itself, not a copy.
func (r *Rows64) Row(i int) []float64 { return r.Values[i*r.Width:][:r.Width:r.Width] }

// Member64 copies row i to dst.
func (r *Rows64) Member64(i int, dst []float64) {
	check.Length("dst", len(dst), r.Width)
	copy(dst, r.Row(i))
}

// Member rounds row i into dst.
func (r *Rows64) Member(i int, dst []float32) {
	check.Length("dst", len(dst), r.Width)
	for k, x := range r.Row(i) {
		dst[k] = float32(x)
	}
}

// An Objective64 is an [Objective] of float64.
type Objective64 func(ctx context.Context, params []float64, trial Trial) (float64, error)

// Func64 is [Func] for a function of float64. Its vectors have all those digits if the search or
// the sampler was given its start in float64.
func Func64(dim, workers int, newObjective func() (Objective64, error)) (Evaluator, error) {
	return newFunction(dim, 0, workers, nil, func() (memberLoss, error) {
		objective, err := newObjective()
		params := make([]float64, dim)
		return func(ctx context.Context, p Population, trial Trial, _ []float64) (float64, error) {
			Member64(p, trial.Member, params)
			return objective(ctx, params, trial)
		}, err
	})
}
