// Package bench measures what an evaluation costs: time, arithmetic rate,
// allocations and bytes.
//
// [Measure] times one worker on any problem, and [MeasurePopulation] times an
// evaluator. [Workloads] lists the standard models, and [RandomData] makes data
// for any model, so that its speed can be known before it has a data set.
//
// The package's Go benchmarks run the standard workloads:
//
//	go test -run '^$' -bench . ./bench
package bench
