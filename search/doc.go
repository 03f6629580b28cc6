// Package search minimises a loss without gradients, by evolution strategies or node perturbation.
//
// [New] makes a [Strategy], and [Run] drives it on any [eval.Evaluator]. To own
// the loop instead, call the strategy's Ask and Tell. A generation allocates
// nothing, and a seed fixes the whole run for any number of workers.
package search
