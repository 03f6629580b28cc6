package capi

import (
	"fmt"
	"math"
	"slices"
	"sync"

	"github.com/nograd-go/nograd/internal/option"
	"github.com/nograd-go/nograd/search"
	"github.com/nograd-go/nograd/search/run"
)

type strategy struct {
	sync.Mutex
	*search.Strategy
	budget  int64 // or zero
	precise bool  // the host takes float64
}

// NewStrategy starts a strategy for ask and tell, or reads its checkpoint.
func NewStrategy(r *Request) (object, error) {
	var request run.Request
	options := option.Of(&request).For("search").Only(append(option.Of(&request.Search).Names(), "Evals")...)
	var own precision
	if err := r.read(append(options, option.Of(&own)...), append(vectorArrays, "checkpoint")...); err != nil {
		return nil, err
	}
	s := &strategy{Strategy: new(search.Strategy), budget: request.Evals, precise: own.Float64}
	if saved := r.array("checkpoint"); saved != nil {
		return s, s.restore(saved.Bytes)
	}
	request.Evals = math.MaxInt64           // The host ends its own loop, so its budget only paces the schedules.
	p, err := r.problemOr(nil, own.Float64) // Nothing asks for its losses.
	if err != nil {
		return nil, err
	}
	if err := p.readVectors(r, &request, own.Float64); err != nil {
		return nil, err
	}
	s.Strategy, err = request.NewStrategy(p.task)
	return s, err
}

func (s *strategy) restore(checkpoint []byte) error {
	if err := s.UnmarshalBinary(checkpoint); err != nil {
		return err
	}
	for _, m := range search.Algorithms() {
		if m.Name == s.Config().Algorithm && m.NeedsModel {
			return fmt.Errorf("the checkpoint is of %s, which needs a model's layers; resume its run instead", m.Name)
		}
		if m.Name == s.Config().Algorithm && m.NeedsMetrics {
			return fmt.Errorf("the checkpoint is of %s, which needs metrics; resume its run instead", m.Name)
		}
	}
	return nil
}

func (s *strategy) close() error { return nil }

func (s *strategy) describe() any {
	s.Lock()
	defer s.Unlock()
	return map[string]any{"algo": s.Config().Algorithm, "evals": s.Evals(), "generations": s.Generations(), "sigma": run.Float(s.Sigma())}
}

func (s *strategy) array(name string) (Array, error) {
	s.Lock()
	defer s.Unlock()
	switch name {
	case "population":
		return members(s.Ask(), s.precise)
	case "best":
		if best := s.Best64(); best != nil {
			return doubleArray(best, len(best)), nil
		}
		return floatArray(slices.Clone(s.Best()), len(s.Best())), nil
	case "checkpoint":
		saved, err := s.MarshalBinary()
		return Array{Type: uint8s, Shape: []int{len(saved)}, Bytes: saved}, err
	}
	return Array{}, nil
}

func (s *strategy) tell(losses []float64) error {
	s.Lock()
	defer s.Unlock()
	if err := checkLosses(len(losses), s.Ask().Len()); err != nil {
		return err
	}
	spent := 0.0
	if s.budget > 0 {
		spent = float64(s.Evals()) / float64(s.budget)
	}
	s.Tell(losses, spent)
	return nil
}
