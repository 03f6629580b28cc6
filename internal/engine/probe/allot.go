package probe

import (
	"math"
	"slices"
)

// By default, the passes of a sample take passWork times the work of its first pass and its outer products, or leastWork
// if that is more, and are at most maxPasses. Those that move a parameter itself find the slope of that one alone,
// so together they get only looseWork times that work.
const passWork, looseWork, leastWork, maxPasses = 2, 1, 100_000, 2048

// allot shares out so many passes, or the default number if total is zero.
func (p *Plan) allot(total int) {
	basic := float64(p.trunk.plan.SampleWork() + p.trunk.plan.MultiplyAdds())
	loose := slices.DeleteFunc(slices.Clone(p.sites), func(s *site) bool { return s.Layer != nil })
	mostLoose := largestFactor(func(factor float64) bool {
		_, work := setPasses(loose, factor, factor)
		return total != 0 || work <= max(leastWork, looseWork*basic)
	})
	factor := largestFactor(func(factor float64) bool {
		passes, work := setPasses(p.sites, factor, mostLoose)
		return passes < total || total == 0 && work <= max(leastWork, passWork*basic) && passes < maxPasses
	})
	setPasses(p.sites, factor, mostLoose)
	for _, s := range p.sites {
		s.stride = goldenStride(s.Units)
		if s.Layer == nil {
			s.credit = p.reserve(s.passes)
		}
	}
}

// setPasses gives the sites passes in proportion to a factor, which is at most mostLoose for loose parameters. It returns their number and their work.
//
// The variance of a site's estimate goes as its units over its passes. So for a given work, the sum of the variances is least
// if each site has passes as the root of its units over their cost. The bands of a layer count as one site together.
func setPasses(sites []*site, factor, mostLoose float64) (passes int, work float64) {
	for _, s := range sites {
		own := factor
		if s.Layer == nil {
			own = min(factor, mostLoose)
		}
		wanted := own * math.Sqrt(s.ShareOfLayer()*float64(s.Units)/s.work)
		s.passes = int(min(float64(s.Units), max(1, wanted)))
		passes += s.passes
		work += float64(float64(s.passes) * s.work)
	}
	return passes, work
}

// largestFactor finds the largest that fits, by bisection.
func largestFactor(fits func(factor float64) bool) float64 {
	low, high := 0.0, 0x1p40
	for range 60 {
		if middle := (low + high) / 2; fits(middle) {
			low = middle
		} else {
			high = middle
		}
	}
	return low
}
