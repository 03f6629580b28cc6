package search

import (
	"cmp"
	"slices"
)

// readEarlier reads the state in a checkpoint of version 1 or 2, which has no record and no frame.
func (s *Strategy) readEarlier(version int, read func(...any) error) error {
	fields := []any{&s.space.generation, &s.tally}
	if version == 2 {
		fields = append(fields, &s.course, s.space.earlier)
	}
	if err := read(fields...); err != nil {
		return err
	}
	if c := s.Config(); version == 1 {
		s.course.Reach = cmp.Or(c.LearningRate, c.Sigma) * float64(s.space.generation) / 2 // if its budget was spent
	}
	if s.Config().Algorithm == cmaESEntry.Name {
		return s.askTell().askTeller.(*cmaES).readEarlier(version, read)
	}
	return read(s.method.fields()...)
}

// readEarlier reads a state whose coordinates are in units of the scale, whose every restart has doubled
// the population, and whose champion has no loss.
func (s *cmaES) readEarlier(version int, read func(...any) error) error {
	const maxRestarts = 9
	var counts struct{ Restarts, Flat int64 }
	centre, champion := slices.Clone(s.start), slices.Clone(s.start)
	err := read(append([]any{&counts, s.mean, centre, champion, s.recommended.x}, s.cma.fields()...)...)
	if err == nil && version == 1 {
		err = s.shape.(*covariance).readVersion1(s.space, read)
	} else if err == nil {
		err = read(s.shape.fields()...)
	}
	for k, i := range s.free {
		s.mean[k] = s.folds[k].invert(s.coordinate(k, float64(centre[i])))
		s.champion[k] = s.coordinate(k, float64(s.recommended.x[i]))
	}
	restarts := min(maxRestarts, max(0, counts.Restarts))
	s.descent.Population <<= restarts
	s.descents.Ended, s.descents.Largest, s.descents.Holder = restarts, s.descent.Population, -restarts
	if s.cma.step.Sigma /= s.config.Sigma; s.cma.step.Sigma == 0 {
		s.descents.Done = true
	}
	return err
}

// readVersion1 reads a square matrix of which the upper half counts, and its eigendecomposition, which is dropped.
func (c *covariance) readVersion1(s *space, read func(...any) error) error {
	square := make([]float64, c.n*c.n)
	if err := read(square); err != nil {
		return err
	}
	for i := range c.n {
		for j := range i + 1 {
			c.nextMatrix.row(i)[j] = square[j*c.n+i]
		}
	}
	if c.refactor(s) { // Else the search was about to restart, and goes on with the identity.
		copy(c.matrix, c.nextMatrix)
	}
	return read(square, make([]float64, c.n), new(int64))
}
