// Package mcmc draws parameter vectors from
//
//	π(θ) ∝ exp(−β·L(θ) − ‖θ‖²/2s²),
//
// where L is the loss of any [eval.Evaluator] and s the prior's deviation.
//
// [New] makes a [Sampler], and [Run] advances it. Its chains move in lockstep,
// so that their proposals are one population. Proposals adapt during warm-up
// only, so the draws after it have exactly that target. A step allocates
// nothing, and a seed fixes the whole run for any number of workers.
//
// [Diagnose] says how well the chains have mixed.
package mcmc
