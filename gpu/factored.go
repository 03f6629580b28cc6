package gpu

import (
	"context"
	"fmt"
	"slices"
	"sync"

	"github.com/nograd-go/nograd/eval"
	"github.com/nograd-go/nograd/internal/engine/graph"
	"github.com/nograd-go/nograd/internal/engine/plan"
	"github.com/nograd-go/nograd/internal/engine/rewrite"
)

// A factorizer keeps a stage for each kind of low-rank noise that has come. In such a stage all members share
// a first layer's product with the mean, which the shared steps read from the population's own vector.
type factorizer struct {
	sync.Mutex
	tensors []*graph.Node
	known   []factoring
	noise   []rewrite.Noise // room for that of the latest population
}

type factoring struct {
	rank  int
	noise []rewrite.Noise // of each tensor
	stage *stage          // nil if no layer gains
}

// factoredStage returns nil if the members are to be formed whole.
func (e *Evaluator) factoredStage(ctx context.Context, l *eval.LowRank) (*stage, error) {
	notFinite := func(x float32) bool { return x-x != 0 }
	loss := &e.main.plan.Loss
	if e.main.plan.Episode != nil || loss.L1 != 0 || loss.L2 != 0 || l.Lower != nil || slices.ContainsFunc(l.Mean, notFinite) || slices.ContainsFunc(l.Sigma, notFinite) {
		return nil, nil
	}
	f := &e.factorizer
	f.Lock()
	defer f.Unlock()
	if f.tensors == nil {
		f.tensors = graphOf(e.problem).Parameters()
	}
	f.noise = f.noise[:0]
	for _, t := range f.tensors {
		f.noise = append(f.noise, rewrite.NoiseOf(t, l.Sigma, func(m rewrite.Matrix) bool { return slices.Contains(l.Matrices, eval.Matrix(m)) }))
	}
	for _, known := range f.known {
		if known.rank == l.Rank && slices.Equal(known.noise, f.noise) {
			return known.stage, nil
		}
	}
	return e.addFactoring(ctx, l.Rank)
}

// addFactoring compiles the stage for the factorizer's latest noise.
func (e *Evaluator) addFactoring(ctx context.Context, rank int) (*stage, error) {
	f := &e.factorizer
	made, byOffset := factoring{rank: rank, noise: slices.Clone(f.noise)}, map[int]rewrite.Noise{}
	for i, t := range f.tensors {
		byOffset[t.Offset] = f.noise[i]
	}
	err := e.send(ctx, func(engine *engine) error {
		g, factors := rewrite.FactorizeApart(graphOf(e.problem), rank, byOffset)
		if factors == nil {
			return nil
		}
		s := engine.furtherStage(e.problem, plan.Of(g))
		if s.factors = factors; !s.sharesMeans() {
			return nil
		}
		if !engine.holds(s) { // Whole members would fit, but they round differently, and no loss may depend on the budget.
			return fmt.Errorf("the memory budget is %d bytes, but low-rank members need %d", engine.bytes, s.demand.size(engine.leastCapacity()))
		}
		made.stage = s
		return engine.admit(s)
	})
	if err != nil {
		return nil, err
	}
	f.known = append(f.known, made)
	return made.stage, nil
}

// sharesMeans reports whether only shared steps read the matrices that have factors, since no member holds those.
func (s *stage) sharesMeans() bool {
	for _, f := range s.factors {
		readsIt := func(step plan.Step) bool {
			return step.Op == plan.Contract && step.Weights == plan.Params && step.Weight == f.Offset && s.program.Shares(&step)
		}
		if !slices.ContainsFunc(s.plan.Steps, readsIt) {
			return false
		}
	}
	return true
}
