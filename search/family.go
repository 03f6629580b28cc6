package search

import (
	"math"
	"slices"

	"github.com/nograd-go/nograd/eval"
	"github.com/nograd-go/nograd/internal/check"
	"github.com/nograd-go/nograd/internal/seed"
)

// family is the base of the algorithms that keep parents. It is also their
// population: members are bred on demand, on the evaluator's workers, and the
// survivors are bred once more to become the next parents.
type family struct {
	*space
	size        func() int
	breed       func(member int, dst []float32)
	parents     []float32
	next        []float32
	survivors   []int32 // the member that each next parent is
	ranking     ranking
	recommended []float32
}

func newFamily(s *space, parents int) family {
	return family{
		space: s, parents: slices.Repeat(s.start, parents), next: make([]float32, parents*len(s.start)),
		survivors: make([]int32, parents), recommended: slices.Clone(s.start),
	}
}

func (f *family) Len() int { return f.size() }
func (f *family) Dim() int { return len(f.start) }

func (f *family) Member(i int, dst []float32) {
	check.Length("dst", len(dst), f.Dim())
	f.breed(i, dst)
}

func (f *family) ask() eval.Population   { return f }
func (f *family) members() int           { return f.size() }
func (f *family) best() []float32        { return f.recommended }
func (f *family) parent(i int) []float32 { return f.parents[i*f.Dim():][:f.Dim()] }
func (f *family) fields() []any          { return []any{f.parents, f.recommended} }

// random returns a number below n that depends on the generation, the member and the draw.
func (f *family) random(member, draw, n int) int {
	return int(seed.Derive(f.seed(), uint64(draw)<<32|uint64(member)) % uint64(n))
}

// mutate sets dst to a parent plus noise of that size.
func (f *family) mutate(dst, parent []float32, member int, sigma float64) {
	f.set.Normal(dst, f.seed(), uint32(member), 0)
	f.set.Perturb(dst, parent, f.scale, float32(sigma))
	f.clamp(dst)
}

// succeed recommends one member, and makes the survivors the parents. It reports false if it was cut short.
func (f *family) succeed(recommended int) bool {
	if !f.share(f, len(f.survivors), len(f.next)) {
		return false
	}
	f.breed(recommended, f.recommended)
	f.parents, f.next = f.next, f.parents
	return true
}

// Do breeds one survivor.
func (f *family) Do(_, i int) error {
	f.breed(int(f.survivors[i]), f.next[i*f.Dim():][:f.Dim()])
	return nil
}

// deviation returns that of the parents in one parameter, around the recommended vector.
func (f *family) deviation(i int) float64 {
	squares := 0.0
	for p := range f.survivors {
		gap := float64(f.parent(p)[i] - f.recommended[i])
		squares += gap * gap
	}
	return math.Sqrt(squares / float64(len(f.survivors)))
}
