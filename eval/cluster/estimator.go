package cluster

import (
	"cmp"
	"context"
	"encoding/binary"
	"fmt"
	"math"
	"slices"

	"github.com/nograd-go/nograd/eval"
	"github.com/nograd-go/nograd/internal/check"
	"github.com/nograd-go/nograd/internal/engine/kernel"
	"github.com/nograd-go/nograd/internal/engine/probe"
	"github.com/nograd-go/nograd/internal/memory"
)

// waveBytes bounds the results that an estimate holds at once. It lies below the 64 MB that a subscription keeps waiting.
const waveBytes = 48 << 20

// probing is an [eval.Probe] and its estimator's settings, but for their vectors. Those follow the batch in
// what is shared: the parameters, the steps, and a byte for each parameter if some are frozen.
// A result is the loss of a part of the batch as a float64, and then its slopes.
type probing struct {
	Passes int   `json:"passes"`
	Sites  int   `json:"sites"`
	Frozen bool  `json:"frozen"`
	Turn   int64 `json:"turn"`
	Part   int   `json:"part"` // which is added to the task's
}

// NewEstimator implements [eval.Prober]. Each 256 samples of a batch are a task. Calibration is short, and stays in this process.
func (e *Evaluator) NewEstimator(frozen []bool, passes int) (eval.Estimator, error) {
	local, err := localEstimator(e.problem, frozen, passes)
	if err != nil {
		return nil, err
	}
	mask, err := binary.Append(nil, binary.LittleEndian, frozen)
	return &estimator{Estimator: local, cluster: e, passes: passes, mask: mask}, err
}

// localEstimator works on the calling goroutine, so it has nothing to close.
func localEstimator(problem *eval.Problem, frozen []bool, passes int) (eval.Estimator, error) {
	pool, err := eval.NewPool(problem, 1)
	if err != nil {
		return nil, err
	}
	return pool.NewEstimator(frozen, passes)
}

type estimator struct {
	eval.Estimator
	cluster *Evaluator
	passes  int
	mask    []byte
	results []float32
}

func (s *estimator) Estimate(ctx context.Context, p eval.Probe, slope []float32) (loss float64, err error) {
	e := s.cluster
	check.Length("Params", len(p.Params), e.Dim())
	check.Length("Steps", len(p.Steps), s.Sites())
	check.Length("slope", len(slope), e.Dim())
	if err := check.Batch(p.Samples, e.Samples()); err != nil {
		return 0, err
	}
	e.open.RLock()
	defer e.open.RUnlock()
	if e.closed {
		return 0, eval.ErrClosed
	}
	n, each := cmp.Or(len(p.Samples), e.Samples()), 2+len(slope)
	parts, wave := probe.Parts(n), max(1, waveBytes/(4*each))
	shared := slices.Concat(packShared(p.Samples, nil), memory.Bytes(p.Params), memory.Bytes(p.Steps), s.mask)
	clear(slope)
	for first := 0; first < parts; first += wave {
		count := min(wave, parts-first)
		s.results = slices.Grow(s.results[:0], count*each)[:count*each]
		t := task{Seed: p.Seed, Batch: len(p.Samples), Probe: &probing{s.passes, len(p.Steps), len(s.mask) > 0, p.Turn, first}}
		if err := e.newCall(t, shared, count, memory.Bytes(s.results)).complete(ctx); err != nil {
			return 0, err
		}
		for i := range count {
			result, share := s.results[i*each:][:each], probe.PartOf(n, p.Seed, p.Turn, first+i).Share
			kernel.Must().AddScaled(slope, result[2:], share)
			loss += float64(float64(share) * math.Float64frombits(binary.LittleEndian.Uint64(memory.Bytes(result))))
		}
	}
	return loss, nil
}

// estimate does a task with a Probe.
func (s *stock) estimate(ctx context.Context, t task, shared []byte) ([]byte, error) {
	dim, p, n := s.Dim(), t.Probe, cmp.Or(t.Batch, s.Samples())
	end := 8*int64(t.Batch) + 4*(int64(dim)+int64(p.Sites))
	if size := int64(len(shared)) - end; p.Sites < 1 || p.Sites > len(shared) || size != 0 && !p.Frozen || size != int64(dim) && p.Frozen ||
		p.Part < 0 || p.Part >= probe.Parts(n)-t.First || p.Turn < 0 || p.Turn > math.MaxInt64/int64(n)-1 {
		return nil, fmt.Errorf("%w: its vectors do not suit a model of %d parameters", errMalformed, dim)
	}
	if err := s.prepare(p.Passes, shared[end:]); err != nil {
		return nil, err
	}
	if s.estimator.Sites() != p.Sites {
		return nil, fmt.Errorf("%w: its steps do not suit the model", errMalformed)
	}
	vectors, part, all := floats(shared[8*t.Batch:end]), probe.PartOf(n, t.Seed, p.Turn, p.Part+t.First), t.samples(shared)
	batch := eval.Batch{Seed: part.Seed}
	for i := part.First; i < part.End; i++ {
		if batch.Samples = append(batch.Samples, i); all != nil {
			batch.Samples[i-part.First] = all[i]
		}
	}
	result := make([]float32, 2+dim)
	loss, err := s.estimator.Estimate(ctx, eval.Probe{Params: vectors[:dim], Steps: vectors[dim:], Batch: batch, Turn: part.Turn}, result[2:])
	binary.LittleEndian.PutUint64(memory.Bytes(result), math.Float64bits(loss))
	return memory.Bytes(result), err
}

// prepare makes the estimator, unless the last task had the same settings.
func (s *stock) prepare(passes int, mask []byte) (err error) {
	if s.estimator != nil && s.passes == passes && slices.Equal(s.mask, mask) {
		return nil
	}
	var frozen []bool
	for _, b := range mask {
		frozen = append(frozen, b != 0)
	}
	s.passes, s.mask = passes, slices.Clone(mask)
	if prober, ok := s.Evaluator.(eval.Prober); ok {
		s.estimator, err = prober.NewEstimator(frozen, passes)
	} else {
		s.estimator, err = localEstimator(s.problem, frozen, passes)
	}
	return err
}
