package capi

import (
	"cmp"
	"errors"
	"slices"
	"sync"

	"github.com/nograd-go/nograd/internal/spelling"
	"github.com/nograd-go/nograd/search"
	"github.com/nograd-go/nograd/search/run"
)

type strategy struct {
	sync.Mutex
	*search.Strategy
	budget uint64 // or zero
}

// NewStrategy starts a strategy for ask and tell, or reads its checkpoint.
func NewStrategy(r *Request) (object, error) {
	var o strategyOptions
	if err := r.read(&o, "start", "lower", "upper", "frozen", "checkpoint"); err != nil {
		return nil, err
	}
	s := &strategy{Strategy: new(search.Strategy), budget: o.Evals}
	if saved := r.array("checkpoint"); saved != nil {
		return s, s.UnmarshalBinary(saved.Bytes)
	}
	start, c, err := o.forFunction(r)
	if err == nil {
		s.Strategy, err = search.New(start, c)
	}
	return s, err
}

// forFunction returns the start and the settings of a search that has no model.
func (o strategyOptions) forFunction(r *Request) ([]float32, search.Config, error) {
	if slices.Contains(search.ModelAlgorithms(), spelling.Fold(o.Algo)) {
		return nil, search.Config{}, errors.New(o.Algo + " needs a model's layers; search a problem, or use another `algo`")
	}
	l, starts, err := functionStarts(r)
	if err != nil || len(starts) > 1 {
		return nil, search.Config{}, cmp.Or(err, errOneStart)
	}
	c, err := o.config(r, l)
	const few = 100 // parameters, which a full covariance matrix serves best
	switch {
	case c.Algorithm != "" || c.LearningRate != 0:
	case l.length <= few:
		c.Algorithm = "cmaes"
	default:
		c.Algorithm, c.Sigma = "sep-cmaes", cmp.Or(c.Sigma, 0.3)
	}
	return starts[0], c, err
}

var errOneStart = errors.New("start holds several vectors; expected one")

func functionStarts(r *Request) (l layout, starts [][]float32, err error) {
	start := r.array("start")
	if start == nil || len(start.Shape) == 0 {
		return l, nil, errors.New("a function has no initial vector; expected one as `start`")
	}
	l.length = start.Shape[len(start.Shape)-1]
	starts, err = start.vectors(l.length)
	return l, starts, err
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
		return members(s.Ask())
	case "best":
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
	if err := checkLosses(losses, s.Ask().Len()); err != nil {
		return err
	}
	spent := 0.0
	if s.budget > 0 {
		spent = float64(s.Evals()) / float64(s.budget)
	}
	s.Tell(losses, spent)
	return nil
}
