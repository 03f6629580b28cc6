package search

import (
	"math"
	"math/rand/v2"
	"os"
	"strconv"
)

func knob(name string, v float64) float64 {
	if x, err := strconv.ParseFloat(os.Getenv("K_"+name), 64); err == nil {
		return x
	}
	return v
}

var (
	DD, DD2 = knob("DD", 1), knob("DD2", 2)
	SHARE   = knob("SHARE", 1)
	HOPE    = knob("HOPE", 30)
	SCAT    = knob("SCAT", 2)
	NEED    = knob("NEED", 4)
	CH      = knob("CH", 0.3)
	NARROW  = knob("NARROW", 2)
	TRACE   = knob("TRACE", 0)
)

// A descent is one run of CMA-ES, from a start until it makes no more progress.
type descent struct {
	Population, Age int64
	Flat            int64   // generations whose losses differed by no more than rounding
	Least           float64 // of all its members
	Spread          float64 // between the latest generation's least loss and its median

	// Progress is judged by comparing two windows of generations.
	Window, Before window
	Wide           int64 // 1 if it is one of the descents with ever more members
}

// A window sums up the median losses of some generations.
type window struct{ Generations, Count, Mean, Squares, Least, Sigma float64 }

func newDescent(population int) descent {
	return descent{Population: int64(population), Least: math.Inf(1)}
}

func (d *descent) note(least, median, most float64, p precision) {
	d.Age++
	if d.Spread = median - least; least < d.Least {
		d.Least = least
	}
	if compareLosses(least, most) == 0 || most-least <= p.flat*math.Abs(least) {
		d.Flat++
	}
	w := &d.Window
	if w.Generations, w.Least = w.Generations+1, d.Least; median-median == 0 {
		step := median - w.Mean
		w.Count++
		w.Mean += step / w.Count
		w.Squares += step * (median - w.Mean)
	}
}

// descents is what all descents so far have found.
type descents struct {
	Ended    int64
	Champion float64 // the champion's loss, or NaN
	Holder   int64   // the number of the descent that found it
	Former   float64 // its loss when the latest descent ended
	First    float64 // the first finite loss that led a generation

	// Hits counts the descents that ended at the champion's loss, and Misses the others.
	Hits, Misses float64

	Largest           int64 // of the populations
	WideEvals, Others int64
	Noisy, Done       int64 // 0 or 1
}

// A precision says which differences are only rounding, as shares of a number's size.
type precision struct {
	parameter, flat float64
	same            float64 // between the losses at which two descents end
	exact           float64 // between a loss and zero, as a share of the first loss
}

func (s *cmaES) precision() precision {
	if s.frame != nil {
		return precision{parameter: 2e-16, flat: 4e-16, same: 1e-12, exact: 1e-24}
	}
	return precision{parameter: 3e-8, flat: 1e-9, same: 1e-4, exact: 1e-11}
}

// retests reports whether a generation ends with the champion, to see whether its loss is the same as before.
func (s *cmaES) retests() bool {
	d := &s.descents
	if d.Ended > 0 && math.IsNaN(d.Champion) && d.Noisy == 0 {
		return true
	}
	return !s.config.Noiseless && d.Noisy == 0 && s.generation > 0 && s.generation&(s.generation-1) == 0
}

func (s *cmaES) retest(loss float64) {
	d := &s.descents
	if math.IsNaN(d.Champion) {
		d.Champion, d.Former = loss, loss
		return
	}
	if loss == d.Champion || math.Abs(loss-d.Champion) <= 1e-6*min(math.Abs(loss), s.descent.Spread) {
		return
	}
	d.Noisy = 1
}

// crowns takes note of a generation's least loss, and reports whether its member is the new champion.
func (s *cmaES) crowns(least float64) bool {
	d := &s.descents
	if math.IsNaN(d.First) && least-least == 0 {
		d.First = least
	}
	if compareLosses(least, d.Champion) >= 0 || least > math.MaxFloat64 || s.ranking.tie(0, s.size()-1) && math.IsNaN(d.Champion) {
		return false
	}
	d.Champion, d.Holder = least, d.Ended
	return true
}

// proceed ends a generation. It starts another descent if this one is over.
func (s *cmaES) proceed(sound bool, spent float64) {
	d := &s.descents
	if s.descent.Wide == 1 {
		d.WideEvals += s.descent.Population
	} else {
		d.Others += s.descent.Population
	}
	stalled := s.stalls()
	switch over := !sound || stalled || s.descent.Flat >= 10 || s.isPoint(); {
	case d.Noisy == 1 && over:
		s.outnumberNoise(spent)
	case d.Noisy == 0 && (over || s.isHopeless()):
		s.score()
		s.restart()
	}
	if d.Noisy == 1 || d.Holder == d.Ended && !math.IsNaN(d.Champion) {
		s.place(s.recommended, s.centre)
	} else {
		s.place(s.recommended, func(k int) float64 { return s.champion[k] })
	}
}

// size returns the distance of a coordinate from that of zero.
func (s *cmaES) magnitude(k int, x float64) float64 {
	return math.Abs(x - s.coordinate(k, s.zero(s.free[k])))
}

// isPoint reports whether members differ by no more than rounding.
func (s *cmaES) isPoint() bool {
	for k, x := range s.mean {
		if s.deviation(k) > s.precision().parameter*s.magnitude(k, x)+2e-16*math.Abs(x)+1e-24 {
			return false
		}
	}
	return true
}

// isHopeless reports whether a descent has settled far above the champion.
func (s *cmaES) isHopeless() bool {
	d, gap := &s.descent, s.descent.Least-s.descents.Champion
	if d.Least > math.MaxFloat64 {
		return d.Age >= 3 && !math.IsNaN(s.descents.Champion)
	}
	return d.Flat < d.Age && d.Spread > 0 && d.Spread < 1e-7*gap
}

func (s *cmaES) windowLength() float64 {
	return max(20+30*float64(len(s.free))/float64(s.size()), float64(s.descent.Age)/8)
}

// stalls closes a window that is full, and reports whether that has brought too little.
func (s *cmaES) stalls() bool {
	d := &s.descent
	if d.Window.Generations < s.windowLength() {
		return false
	}
	now, before := d.Window, d.Before
	now.Sigma = s.Sigma()
	d.Window, d.Before = window{}, now
	if before.Count < 2 || now.Count < 2 {
		return before.Generations > 0 && !(now.Least < before.Least) && now.Count <= before.Count
	}
	fall := before.Mean - now.Mean
	if s.descents.Noisy == 1 {
		d.Before.Sigma = max(now.Sigma, before.Sigma)
		if fall > 2*math.Sqrt(2*now.Squares)/now.Count {
			d.Before.Sigma = now.Sigma
			return false
		}
		return true
	}
	fall = max(fall, before.Least-now.Least)
	return fall <= max(100*s.precision().flat*math.Abs(now.Least), (now.Least-s.descents.Champion)/HOPE)
}

// Sigma returns the geometric mean of the deviations.
func (s *cmaES) Sigma() float64 {
	sum := 0.0
	for k := range s.mean {
		sum += math.Log(s.deviation(k))
	}
	return math.Exp(sum / float64(len(s.mean)))
}

// outnumberNoise goes on from the mean with twice the members, which average more of the noise away, so long as
// the budget leaves them enough generations. The step size goes back to what it was before the noise took over.
func (s *cmaES) outnumberNoise(spent float64) {
	const leastGenerations = 40
	d, population := &s.descents, 2*s.descent.Population
	left := float64(d.WideEvals+d.Others) * (1/spent - 1)
	sigma := s.descent.Before.Sigma
	if !s.allows(population) || left < leastGenerations*float64(population) {
		population = s.descent.Population
	} else {
		sigma *= 2
	}
	sigma = s.cma.step.Sigma * max(1, min(1e6, sigma/s.Sigma()))
	s.begin(int(population))
	s.cma.step.Sigma = sigma
}

// score counts the descent that has ended as a hit or a miss. A hit counts for little if it is
// far from the champion, since every descent that strays onto a plateau finds the same loss.
func (s *cmaES) score() {
	d, p := &s.descents, s.precision()
	same := func(a, b float64) bool { return math.Abs(a-b) <= p.same*math.Abs(b)+p.exact*math.Abs(d.First) }
	switch least := s.descent.Least; {
	case d.Holder == d.Ended && (d.Ended == 0 || !same(least, d.Former)):
		d.Hits, d.Misses = 1, d.Misses+d.Hits
	case !same(least, d.Champion):
		d.Misses++
	case s.isAtChampion():
		d.Hits++
	default:
		d.Hits += 0.2
	}
	if TRACE > 0 {
		println(d.Ended, s.descent.Population, s.descent.Age, s.descent.Flat, s.descent.Least, d.Champion, d.Hits, d.Misses, s.Sigma())
	}
	d.Ended, d.Former = d.Ended+1, d.Champion
	if d.Hits >= NEED+d.Misses/4 && !math.IsNaN(d.Champion) {
		d.Done = 1
	}
}

func (s *cmaES) isAtChampion() bool {
	for k, x := range s.champion {
		if math.Abs(s.centre(k)-x) > 0.01*s.magnitude(k, x)+1e-4 {
			return false
		}
	}
	return true
}

// restart starts the next descent.
func (s *cmaES) restart() {
	d, random := &s.descents, rand.New(rand.NewPCG(s.seed(), 0))
	wide := float64(d.WideEvals) < SHARE*float64(d.Others) && d.Ended > 0 && s.allows(2*d.Largest)
	population := int64(s.config.Population)
	if wide {
		d.Largest *= 2
		population = d.Largest
	}
	scatter, share := SCAT*random.Float64(), math.Pow(10, -NARROW*random.Float64())
	inBox, nearChampion := wide || random.IntN(2) == 0, !wide && random.Float64() < CH
	if wide {
		share = 1
	}
	for k, f := range s.folds {
		zero := s.coordinate(k, s.zero(s.free[k]))
		x, deviation := 0.0, 1.0
		switch factor := math.Exp(scatter * random.NormFloat64()); {
		case nearChampion && random.IntN(2) == 0:
			x, deviation = s.champion[k], min(1, 0.3*s.magnitude(k, s.champion[k])+1e-12)
		case inBox && f.upper-f.lower < math.MaxFloat32:
			x, deviation = f.lower+(f.upper-f.lower)*random.Float64(), max(1, (f.upper-f.lower)/5)
		case zero != 0:
			x, deviation = zero*(1-factor), factor
			if random.IntN(2) == 0 {
				deviation = 0.3 * math.Abs(zero) * factor
			}
		default:
			deviation = factor * factor * factor
			x = deviation * random.NormFloat64()
		}
		x = f.apply(x)
		s.mean[k], s.gain[k] = f.invert(x), f.deviation(x, share*deviation)
	}
	s.covariance.reset()
	s.covariance.stretch(s.gain)
	s.begin(int(population))
	if wide {
		s.descent.Wide = 1
	}
	s.narrowToBounds()
}

func (s *cmaES) standing() standing {
	d := &s.descents
	switch {
	case d.Done == 1:
		return confirmed
	case d.Noisy == 1 || math.IsNaN(d.Champion):
		return unknown
	case d.Holder == d.Ended && !(d.Ended > 0 && d.Former-d.Champion <= s.precision().same*math.Abs(d.Champion)+s.precision().exact*math.Abs(d.First)):
		return descending
	case d.Hits < 1.1 && d.Misses >= 1:
		return foundOnce
	}
	return settled
}
