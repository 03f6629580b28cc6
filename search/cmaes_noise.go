package search

import (
	"math"
)

// wideningInNoise multiplies the step size whenever noise has reversed the order of a generation's best and worst member. So the steps stay
// large enough to tell members apart: Hansen, Niederberger, Guzzella and Koumoutsakos, "A method for handling uncertainty in evolutionary optimization" (2009).
const wideningInNoise = 1.15

// retests returns how many earlier members end a generation. Until the loss is known to be noisy, that is
// the champion, whenever the generations have doubled, and if a checkpoint has not kept its loss.
func (s *cmaES) retests() int {
	switch d := &s.descents; {
	case d.Noisy:
		return len(s.retested)
	case d.Ended > 0 && math.IsNaN(d.Champion), !s.config.Noiseless && s.generation > 0 && s.generation&(s.generation-1) == 0:
		return 1
	}
	return 0
}

// retest takes those members' losses, and reports whether noise has reversed the order of two.
// It ignores a difference that is only rounding, as when a sum's order varies.
func (s *cmaES) retest(losses []float64) (reversed bool) {
	switch d := &s.descents; {
	case len(losses) == 0:
	case d.Noisy:
		return compareLosses(losses[0], losses[1]) > 0
	case !math.IsNaN(d.Champion):
		gap := math.Abs(losses[0] - d.Champion)
		d.Noisy = losses[0] != d.Champion && !(gap <= 1e-6*min(math.Abs(losses[0]), s.descent.Spread))
	case losses[0] < math.Inf(1):
		d.Champion, d.Former, d.Holder = losses[0], losses[0], -1
	}
	return false
}

func (s *cmaES) keepExtremes() {
	for k := range s.mean {
		s.retested[0][k], s.retested[1][k] = s.member(int(s.ranking.order[0]), k), s.member(int(s.ranking.order[s.size()-1]), k)
	}
}

// proceedInNoise is proceed for a noisy loss, whose best member is only the luckiest. In the champion's place it keeps
// a running average of the mean. When progress stalls, it goes on from there with twice the members, which average
// more of the noise away, so long as the budget leaves them enough generations.
func (s *cmaES) proceedInNoise(stuck bool, fall, spent float64) {
	const leastGenerations = 60
	rate := 1 / (1 + float64(s.descent.Age)/10)
	for k := range s.champion {
		s.champion[k] += rate * (s.centre(k) - s.champion[k])
	}
	s.place(s.recommended, s.ofChampion)

	left := float64(s.descents.GrownEvals+s.descents.SmallEvals) * (1/spent - 1)
	population := 2 * s.descent.Population
	switch affordable := s.allows(population) && left >= leastGenerations*float64(population); {
	case affordable && (stuck || !(fall > 0)):
		s.widen(population)
	case stuck:
		s.widen(s.descent.Population)
	}
}

// widen starts a descent at the average with larger steps, whose effect stands out from the noise. Noise
// has also shaped the covariance, so it drops the correlations, and makes the deviations more alike.
func (s *cmaES) widen(population int64) {
	typical := s.typicalDeviation()
	wider := min(3*s.descent.Deviation, 30*typical)
	for k, f := range s.folds {
		s.mean[k], s.gain[k] = f.invert(s.champion[k]), wider*math.Sqrt(s.deviation(k)/typical)
	}
	s.begin(population, s.gain)
	s.descent.Deviation = wider
}

// typicalDeviation returns the geometric mean of the coordinates'.
func (s *cmaES) typicalDeviation() float64 {
	logs := 0.0
	for k := range s.mean {
		logs += math.Log(s.deviation(k))
	}
	return math.Exp(logs / float64(len(s.mean)))
}
