package mcmc

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/nograd-go/nograd/internal/option"
)

// A ParameterError says that a target cannot be sampled because of one parameter.
type ParameterError struct {
	Index int   // in the whole vector
	Cause error // one of the errors below
}

func (e *ParameterError) Error() string { return fmt.Sprintf("parameter %d: %v", e.Index, e.Cause) }
func (e *ParameterError) Unwrap() error { return e.Cause }

// Why a target cannot be sampled.
var (
	ErrImproper   = errors.New("the posterior is improper, since nothing keeps it from growing for ever; give it a prior or bounds, or freeze it")
	ErrTooNarrow  = errors.New("its posterior is narrower than float32 can resolve; subtract an offset, and sample the difference")
	ErrNeedsPrior = errors.New("ABC starts from the prior, so that must be proper; give it a prior, or two bounds")
	ErrRounding   = errors.New("the loss is mostly the rounding of float32; write it so that no large terms cancel, as the densities such as poisson_lpmf do")
)

// errStart is for a chain whose first energy is not finite.
func errStart(chain int, loss float64) error {
	if finite(loss) {
		return option.Errorf("chain %d starts where the prior is zero; expected a {Starts} that log_prior allows", chain)
	}
	return fmt.Errorf("chain %d starts where the loss is %g; expected a finite loss", chain, loss)
}

// checkDrift fails if the particles have spread far beyond where they began, along a coordinate with a flat prior.
func (s *smc) checkDrift() error {
	const farthest = 3000 // times the scale with which it began
	t := s.embedding.target
	for k := range t.entries {
		e := &t.entries[k]
		centre, width := s.mixture.width(k)
		if e.law == nil && !e.grouped && (width > farthest*s.peak.scales[k] || e.hasRunAway(centre, s.peak.point[k])) {
			return &ParameterError{e.index, ErrImproper}
		}
	}
	return nil
}

// checkRounding fails if float32 is too coarse for the particles: for a parameter, or for the loss.
func (s *smc) checkRounding(ctx context.Context) error {
	const leastSteps, mostRoughness = 2, 0.3
	t := s.embedding.target
	if t.precise {
		return nil
	}
	for k := range t.entries {
		centre, width := s.mixture.width(k)
		given := 0.0 // the width when the entries before it are fixed
		for _, c := range s.mixture.active() {
			given = max(given, c.root[k*s.dim+k])
		}
		switch e := &t.entries[k]; {
		case given >= leastSteps*t.resolution(k, centre) || e.isBounded() && width > 1:
		case width > 1000*given && e.law == nil && !e.grouped: // Only rounding has stopped it on a ridge.
			return &ParameterError{e.index, ErrImproper}
		default:
			return &ParameterError{e.index, ErrTooNarrow}
		}
	}
	roughness, err := s.roughness(ctx)
	if err == nil && roughness > mostRoughness {
		return ErrRounding
	}
	return err
}

// roughness returns the median second difference of the energy, over steps that are a small part of the particles' spread, and stay within a mode.
func (s *smc) roughness(ctx context.Context) (float64, error) {
	const probes, ofSpread, ofNearest = 32, 0.02, 0.2
	for i := range probes {
		from := i * s.size / probes
		towards, nearness := s.neighbour(from)
		share := min(ofNearest, ofSpread/nearness)
		for k, x := range s.point(from) {
			step := share / math.Sqrt(float64(s.dim)) * (towards[k] - x)
			if least := s.embedding.resolution(k, x); math.Abs(step) < least && least < 0.01 { // A shorter one would change no bit.
				step = least
			}
			s.proposal(2 * i)[k], s.proposal(2*i + 1)[k] = x+step, x-step
		}
	}
	if err := s.evaluate(ctx, 2*probes); err != nil {
		return 0, err
	}
	differences := s.weights[:probes]
	for i := range differences {
		differences[i] = math.Abs(s.proposed[2*i].Energy + s.proposed[2*i+1].Energy - 2*s.known[i*s.size/probes].Energy)
	}
	slices.Sort(differences)
	return differences[probes/2], nil
}

// neighbour returns the nearest of some other particles, which is likely to lie in the same mode. Nearness is its distance over their typical one.
func (s *smc) neighbour(of int) (nearest []float64, nearness float64) {
	const candidates = 16
	least, sum := math.Inf(1), 0.0
	for i := 1; i <= candidates; i++ {
		other, squares := s.point((of+i*s.size/(candidates+1))%s.size), 0.0
		for k, x := range s.point(of) {
			_, width := s.mixture.width(k)
			gap := (other[k] - x) / width
			squares += gap * gap
		}
		sum += squares
		if least == 0 || squares > 0 && squares < least || nearest == nil {
			nearest, least = other, squares
		}
	}
	return nearest, math.Sqrt(least / cmp.Or(sum/candidates, 1))
}
