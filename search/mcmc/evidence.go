package mcmc

import (
	"context"
	"math"
)

// evidence sums the weights of importance sampling from the mixture, and their squares, over e to the Shift.
// The annealing's own estimate is far less accurate.
type evidence struct{ Count, Shift, Sum, Squares float64 }

func (e *evidence) add(logWeight float64) {
	if e.Count++; !finite(logWeight) {
		return
	}
	if e.Sum == 0 {
		e.Shift = logWeight
	}
	if logWeight > e.Shift {
		factor := math.Exp(e.Shift - logWeight)
		e.Shift, e.Sum, e.Squares = logWeight, e.Sum*factor, e.Squares*factor*factor
	}
	weight := math.Exp(logWeight - e.Shift)
	e.Sum, e.Squares = e.Sum+weight, e.Squares+weight*weight
}

func (e *evidence) standardError() float64 {
	return math.Sqrt(max(0, e.Squares/(e.Sum*e.Sum)-1/e.Count))
}

// weigh adds a population to the evidence, and starts the chains once that is accurate. A prior with no known total has no evidence.
func (s *smc) weigh(ctx context.Context) error {
	const leastTurns, mostTurns, accurate = 4, 64, 0.03
	if s.embedding.improper() != nil || s.logPrior != nil {
		s.beginChains()
		return nil
	}
	s.propose(fresh, s.size)
	if err := s.evaluate(ctx, s.size); err != nil {
		return err
	}
	for _, p := range s.proposed[:s.size] {
		s.evidence.add(-p.Energy - p.Mixture)
	}
	s.state.Turn++
	if s.state.Turn >= mostTurns || s.state.Turn >= leastTurns && s.evidence.standardError() < accurate {
		s.beginChains()
	}
	return nil
}

// LogEvidence returns the logarithm of the prior's mean of exp(−β·loss), with its standard error. It reports
// false unless the sampler is smc, its warm-up is over, and every parameter has a proper prior.
func (s *Sampler) LogEvidence() (estimate, standardError float64, ok bool) {
	a, ok := s.algorithm.(*smc)
	if !ok || a.state.Phase != drawing || a.evidence.Sum == 0 {
		return 0, 0, false
	}
	return a.evidence.Shift + math.Log(a.evidence.Sum/a.evidence.Count), a.evidence.standardError(), true
}
