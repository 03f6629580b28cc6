package ensemble

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"math/rand/v2"
	"runtime"
	"slices"
	"sync/atomic"

	"golang.org/x/sync/errgroup"

	"github.com/nograd-go/nograd/eval"
	"github.com/nograd-go/nograd/internal/files/array"
)

// These bound the outputs that are in memory at once: for a worker, and for all.
const workerValues, allValues = 1 << 22, 1 << 25

// A Noise returns one value to add to the outputs of each vector in a list, which rises and may repeat.
type Noise func(vectors []int) ([]float32, error)

// Quantiles says which quantiles of many vectors' outputs to take.
type Quantiles struct {
	Levels  []float64 // from 0 to 1
	Noise   Noise     // if not nil, the quantiles are those of new observations
	Workers int       // zero means one for each core
}

// Predict returns an array of levels × samples × outputs, interpolated as in NumPy. Under either
// cross-entropy they are quantiles of probabilities. A NaN among the values of an output makes its quantiles NaN.
//
// It takes at most about 128 MiB. For that it uses only evenly spaced vectors if one sample's outputs from all would exceed 2²² values.
func (q Quantiles) Predict(ctx context.Context, problem *eval.Problem, vectors *eval.Rows) ([]float32, error) {
	if i := slices.IndexFunc(q.Levels, func(p float64) bool { return !(p >= 0 && p <= 1) }); i >= 0 {
		return nil, fmt.Errorf("a quantile is %g; expected numbers from 0 to 1, such as 0.05", q.Levels[i])
	}
	job := quantileJob{Ensemble: Mean(problem.Model()), levels: q.Levels, vectors: vectors, samples: problem.Data().Len()}
	const leastNoisy, least = 1 << 13, 64
	n := vectors.Len()
	if q.Noise != nil {
		n *= 1 + (leastNoisy-1)/n
	}
	job.used = make([]int, min(n, max(least, workerValues/job.outputs)))
	for i := range job.used {
		job.used[i] = int((2*int64(i) + 1) * int64(vectors.Len()) / int64(2*len(job.used)))
	}
	if q.Noise != nil {
		var err error
		if job.noise, err = q.Noise(job.used); err != nil {
			return nil, err
		}
	}
	workers, each := cmp.Or(q.Workers, runtime.GOMAXPROCS(0)), len(job.used)*job.outputs
	job.block = max(1, min(workerValues/each, 256, (job.samples+workers-1)/workers))
	job.result = make([]float32, len(q.Levels)*job.samples*job.outputs)
	group, ctx := errgroup.WithContext(ctx)
	for range max(1, min(workers, allValues/(job.block*each), job.samples)) {
		group.Go(func() error { return array.Guard(func() error { return job.work(ctx, problem.NewWorkspace()) }) })
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	return job.result, nil
}

// A quantileJob's workers take blocks of samples through all the vectors.
type quantileJob struct {
	Ensemble
	levels         []float64
	vectors        *eval.Rows
	used           []int
	noise          []float32 // for each of those, or nil
	samples, block int
	taken          atomic.Int64 // samples
	result         []float32
}

func (j *quantileJob) work(ctx context.Context, workspace *eval.Workspace) error {
	n, size := len(j.used), j.block*j.outputs
	values, outputs, shares, batch := make([]float32, size*n), make([]float32, size), make([]float64, size), make([]int, j.block)
	for {
		first := int(j.taken.Add(int64(j.block))) - j.block
		if first >= j.samples {
			return nil
		}
		batch = batch[:min(j.block, j.samples-first)]
		for i := range batch {
			batch[i] = first + i
		}
		size = len(batch) * j.outputs
		for k, vector := range j.used {
			if k == 0 || !slices.Equal(j.vectors.Row(vector), j.vectors.Row(j.used[k-1])) {
				if err := ctx.Err(); err != nil {
					return err
				}
				workspace.BatchOutputs(outputs[:size], j.vectors.Row(vector), batch)
				clear(shares)
				j.add(shares[:size], outputs[:size], 1)
			}
			for i, v := range shares[:size] {
				if values[i*n+k] = float32(v); j.noise != nil {
					values[i*n+k] += j.noise[k]
				}
			}
		}
		for i := range size {
			for level, p := range j.levels {
				j.result[(level*j.samples+first)*j.outputs+i] = quantile(values[i*n:][:n], p)
			}
		}
	}
}

// quantile reorders the values.
func quantile(values []float32, p float64) float32 {
	if i := slices.IndexFunc(values, func(v float32) bool { return v != v }); i >= 0 {
		return values[i]
	}
	whole, part := math.Modf(p * float64(len(values)-1))
	k := int(whole)
	partition(values, k)
	if part == 0 {
		return values[k]
	}
	return float32((1-part)*float64(values[k]) + part*float64(slices.Min(values[k+1:])))
}

// partition puts at k what sorting would, with no larger value before it and no smaller after: Hoare's Find (1961).
func partition(values []float32, k int) {
	for low, high := 0, len(values)-1; low < high; {
		pivot, i, j := values[low+rand.IntN(high-low+1)], low, high
		for i <= j {
			for values[i] < pivot {
				i++
			}
			for values[j] > pivot {
				j--
			}
			if i <= j {
				values[i], values[j] = values[j], values[i]
				i, j = i+1, j-1
			}
		}
		if j < k {
			low = i
		}
		if k < i {
			high = j
		}
	}
}
