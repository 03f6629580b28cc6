package search

import (
	"math"
	"math/rand/v2"
	"slices"
)

// descents is what cmaes has learnt from all its descents so far. The best member of all is the champion.
type descents struct {
	Ended    int64
	Champion float64 // its loss, or NaN
	Holder   int64   // the number of the descent that found it
	Former   float64 // its loss when the latest descent ended
	First    float64 // the first finite loss that led a generation

	// Hits counts the descents that ended at the champion's loss, and Misses the others.
	Hits, Misses float64

	Largest                 int64 // of the populations
	GrownEvals, SmallEvals  int64
	Noisy, Done, TriedStart bool
}

// isSame reports whether a loss is the champion's, but for rounding.
func (s *cmaES) isSame(loss float64) bool {
	d, p := &s.descents, s.precision()
	return math.Abs(loss-d.Champion) <= p.same*math.Abs(d.Champion)+p.exact*math.Abs(d.First)
}

// isImproving reports whether the present descent has beaten all before it.
func (s *cmaES) isImproving() bool {
	d := &s.descents
	return d.Holder == d.Ended && !math.IsNaN(d.Champion) && (d.Ended == 0 || !s.isSame(d.Former))
}

func (s *cmaES) standing() standing {
	switch d := &s.descents; {
	case d.Done:
		return confirmed
	case d.Noisy:
		return averaging
	case math.IsNaN(d.Champion):
		return unknown
	case s.isImproving():
		return descending
	case d.Hits < 1.01 && d.Misses >= 1:
		return foundOnce
	}
	return settled
}

// crown makes a generation's best member the champion if it beats that. A generation that tells no members apart crowns none.
func (s *cmaES) crown(member int, loss float64, differ bool) {
	d := &s.descents
	if math.IsNaN(d.First) && loss-loss == 0 {
		d.First = loss
	}
	if compareLosses(loss, d.Champion) >= 0 || math.IsInf(loss, 1) || !differ && math.IsNaN(d.Champion) {
		return
	}
	if d.Holder != d.Ended && s.isSame(loss) && s.isFarther(func(k int) float64 { return s.member(member, k) }, s.ofChampion) {
		return
	}
	d.Champion, d.Holder = loss, d.Ended
	for k := range s.champion {
		s.champion[k] = s.member(member, k)
	}
}

func (s *cmaES) ofChampion(k int) float64 { return s.champion[k] }

// reserve returns the champion, unless that is an average.
func (s *cmaES) reserve() point {
	if s.descents.Noisy {
		return point{}
	}
	p := s.newPoint()
	s.place(p, s.ofChampion)
	return p
}

// isFarther reports whether a point is clearly farther from the start than another. Of two with the same loss, as
// in a direction that changes nothing or at an alias of a frequency, the nearer is the one that the user means.
func (s *cmaES) isFarther(a, b func(k int) float64) bool {
	var first, second float64
	for k := range s.mean {
		first, second = first+a(k)*a(k), second+b(k)*b(k)
	}
	return first > 2*second+1
}

// proceed ends a generation. It starts another descent if this one is over, and renews the recommendation.
func (s *cmaES) proceed(sound bool, spent float64) {
	const flatGenerations = 10
	d := &s.descents
	if s.descent.Grown {
		d.GrownEvals += s.descent.Population
	} else {
		d.SmallEvals += s.descent.Population
	}
	fall := s.descent.closeWindow(len(s.free), d.Noisy)
	stuck := !sound || s.descent.Flat >= flatGenerations || s.isPoint()
	if d.Noisy {
		s.proceedInNoise(stuck, fall, spent)
		return
	}
	if stuck || s.isFruitless(fall) {
		growthPays := s.descent.Grown && s.isImproving()
		s.score()
		s.restart(growthPays)
	}
	if d.Holder == d.Ended && !math.IsNaN(d.Champion) {
		s.place(s.recommended, s.centre)
	} else {
		s.place(s.recommended, s.ofChampion)
	}
}

// isFruitless reports whether a descent whose loss has had that fall makes no progress, or too little to catch up with the champion.
func (s *cmaES) isFruitless(fall float64) bool {
	const barren, windowsToCatchUp, settled = 3, 10, 1e-4
	d, gap := &s.descent, s.descent.Least-s.descents.Champion
	switch {
	case math.IsInf(d.Least, 1):
		return d.Age >= barren && !math.IsNaN(s.descents.Champion)
	case d.Flat < d.Age && d.Spread > 0 && d.Spread < settled*gap:
		return true
	}
	return fall <= 100*s.precision().flat*math.Abs(d.Least) || fall <= gap/windowsToCatchUp
}

// score counts the descent that has ended as a hit or a miss, and ends the search if the hits are convincing.
// A hit counts for little if it is far from the champion, since every descent that strays onto a plateau finds the same loss.
func (s *cmaES) score() {
	const leastHits, missesForAHit, farHit = 4, 4, 0.05
	d := &s.descents
	// Far out along a direction that changes nothing, rounding alone makes some losses look better.
	if s.isImproving() && d.Former-d.Champion < 10*s.descent.Roughness && s.isFarther(s.ofChampion, func(k int) float64 { return s.former[k] }) {
		d.Champion, d.Holder = d.Former, -1
		copy(s.champion, s.former)
	}
	switch {
	case s.isImproving():
		d.Hits, d.Misses = 1, d.Misses+d.Hits
		clear(s.loose)
	case !s.isSame(s.descent.Least) && !s.isAt(s.former, 100*s.precision().parameter):
		d.Misses++
	case s.isAt(s.former, 0.01):
		d.Hits++
	default:
		d.Hits += farHit
		s.noteLoose()
	}
	d.Ended, d.Former = d.Ended+1, d.Champion
	d.Done = d.Hits >= leastHits+d.Misses/missesForAHit
	copy(s.former, s.champion)
}

// isAt reports whether the mean is at those coordinates, to a share of their size.
func (s *cmaES) isAt(coordinates []float64, share float64) bool {
	for k, x := range coordinates {
		if !s.isNear(k, x, share) {
			return false
		}
	}
	return true
}

func (s *cmaES) isNear(k int, x, share float64) bool {
	return math.Abs(s.centre(k)-x) <= share*(s.magnitude(k, x)+0.01)
}

// noteLoose follows a descent that has the champion's loss at another place. It marks the parameters that differ, and keeps the nearer place.
func (s *cmaES) noteLoose() {
	for k, x := range s.former {
		s.loose[k] = !s.isNear(k, x, 0.01)
	}
	if s.isFarther(s.ofChampion, s.centre) {
		for k := range s.champion {
			s.champion[k] = s.centre(k)
		}
	}
}

// restart starts the next descent. As in Hansen, "Benchmarking a BI-population CMA-ES on the BBOB-2009 function testbed"
// (2009), some evaluations go to ever larger populations, which smooth over local minima, and others to many small ones.
// The small ones start farther apart, with narrower steps, and some keep half of the champion's parameters. One takes tiny steps
// from the start itself, which leads to the nearest minimum however narrow. Parameters that seem to have no effect are tried at far other sizes.
func (s *cmaES) restart(grow bool) {
	d, random := &s.descents, rand.New(rand.NewPCG(s.seed(), 0))
	larger, grownPerSmall := 2*d.Largest, int64(1)
	if s.isBoxed() { // The bounds say where the minimum lies, so there is less need to try other places.
		larger, grownPerSmall = max(larger, 4*int64(s.config.Population)), 6
	}
	grow = (grow || d.GrownEvals < grownPerSmall*d.SmallEvals) && s.allows(larger)
	population := int64(s.config.Population)
	from := scatter{Rand: random, width: 3 * math.Pow(8, -random.Float64()), fillsBounds: grow || random.IntN(2) == 0}
	narrowing, keeps := math.Pow(30, -random.Float64()), random.Float64() < 0.3
	probes := slices.Contains(s.loose, true) && random.IntN(2) == 0
	switch {
	case grow:
		d.Largest = larger
		population, from.width, narrowing, keeps, probes = d.Largest, 0.3*from.width, 1, false, false
	case !d.TriedStart || random.IntN(12) == 0:
		from.width, from.fillsBounds, narrowing, keeps, probes = 0, false, 1e-5, false, false
		d.TriedStart = true
	case probes:
		from.width = 12
	}
	for k, f := range s.folds {
		x, deviation := from.draw(f, s.coordinate(k, s.zero(s.free[k])))
		if probes && !s.loose[k] || !probes && keeps && random.IntN(2) == 0 {
			x, deviation = s.champion[k], min(1, 0.3*s.magnitude(k, s.champion[k])+1e-12)
		}
		s.mean[k], s.gain[k] = f.invert(x), f.deviation(x, narrowing*deviation)
	}
	s.begin(population, s.gain)
	s.descent.Grown = grow
}

func (s *cmaES) isBoxed() bool {
	return !slices.ContainsFunc(s.folds, func(f fold) bool { return math.IsInf(f.upper-f.lower, 1) })
}

// A scatter draws the starts of a descent.
type scatter struct {
	*rand.Rand
	width       float64 // the deviation of the logarithm of a start's factor
	fillsBounds bool    // a parameter with two bounds starts anywhere between them
}

// draw returns a coordinate within the bounds and its deviation, for a parameter that is zero at that coordinate.
// A guess is seldom wrong in its sign, but often in its size, so the user's start is multiplied by a random factor.
func (s scatter) draw(f fold, zero float64) (x, deviation float64) {
	factor, width := math.Exp(s.width*s.NormFloat64()), f.upper-f.lower
	switch {
	case s.fillsBounds && width < math.MaxFloat32:
		return f.lower + width*s.Float64(), max(1, width/5)
	case s.width == 0:
		return 0, 1
	case zero == 0: // Nothing hints at its size.
		deviation = factor * factor * factor
		x = deviation * s.NormFloat64()
	case s.IntN(2) == 0:
		x, deviation = zero*(1-factor), factor
	default:
		x, deviation = zero*(1-factor), 0.3*math.Abs(zero)*factor
	}
	if x < f.lower || x > f.upper {
		x = f.apply(x)
	}
	return x, deviation
}
