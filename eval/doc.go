// Package eval computes a model's loss for flat parameter vectors, without allocating.
//
// A [Problem] joins a model, data and a loss; all goroutines share it. Each
// goroutine that runs its own loop takes a [Workspace]. A [Pool] evaluates a
// whole [Population] on all cores, and [Func] and [BatchFunc] do the same for
// any Go function. Each is an [Evaluator], which is all that a search needs. A
// pool can also be a [Cacher], a [Freezer], a [Prober] and an [Itemizer], which save
// arithmetic. A [Network] runs a model on inputs that are not known in advance.
//
// A finite loss has the same bits for any number of workers, and on every
// tuned instruction set. A vector that holds a NaN has a NaN loss.
//
// Bad settings and data are errors. A slice of the wrong length panics.
package eval
