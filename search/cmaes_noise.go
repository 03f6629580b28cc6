package search

import "math"

// retests reports whether a generation ends with the champion, to see whether its loss is the same as before.
// That is done whenever the generations have doubled, and if a checkpoint has not kept the loss.
func (s *cmaES) retests() bool {
	switch d := &s.descents; {
	case d.Noisy:
		return false
	case d.Ended > 0 && math.IsNaN(d.Champion):
		return true
	}
	return !s.config.Noiseless && s.generation > 0 && s.generation&(s.generation-1) == 0
}

// retest ignores a difference that is only rounding, as when a sum's order varies.
func (s *cmaES) retest(loss float64) {
	d := &s.descents
	if math.IsNaN(d.Champion) {
		if loss < math.Inf(1) {
			d.Champion, d.Former, d.Holder = loss, loss, -1
		}
		return
	}
	d.Noisy = loss != d.Champion && !(math.Abs(loss-d.Champion) <= 1e-6*min(math.Abs(loss), s.descent.Spread))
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
	s.place(s.recommended, func(k int) float64 { return s.champion[k] })

	left := float64(s.descents.GrownEvals+s.descents.SmallEvals) * (1/spent - 1)
	population := 2 * s.descent.Population
	switch affordable := s.allows(population) && left >= leastGenerations*float64(population); {
	case affordable && (stuck || !(fall > 0)):
		s.widen(population)
	case stuck && !s.isPoint():
		s.widen(s.descent.Population)
	}
}

// widen starts a descent at the average with larger steps, whose effect stands out from the noise. Noise
// has also shaped the covariance, so it drops the correlations, and makes the deviations more alike.
func (s *cmaES) widen(population int64) {
	logs := 0.0
	for k := range s.mean {
		logs += math.Log(s.deviation(k))
	}
	typical := math.Exp(logs / float64(len(s.mean)))
	wider := min(3*s.descent.Deviation, 30*typical)
	for k, f := range s.folds {
		s.mean[k], s.gain[k] = f.invert(s.champion[k]), wider*math.Sqrt(s.deviation(k)/typical)
	}
	s.begin(population, s.gain)
	s.descent.Deviation = wider
}
