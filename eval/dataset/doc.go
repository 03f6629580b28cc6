// Package dataset holds the samples that a model is evaluated on.
//
// A [Set] is inputs and, usually, labels, with one entry of the first axis for
// each sample. [Load] reads one from array files, package tabular reads one
// from CSV, and [New] makes one over the caller's slices. Bytes stay bytes, so images take a quarter of the
// memory of float32; all other numbers become float32. A [Sampler] draws
// minibatches as lists of indices, so that no sample is copied.
//
// Errors are one line that names the file. They count samples from 0.
package dataset
