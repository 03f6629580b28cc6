package probe

import (
	"context"
	"math"
)

// ladder holds the steps that are tried, as shares of a unit's typical size.
var ladder = [...]float32{1.0 / 128, 1.0 / 32, 1.0 / 8, 1.0 / 2}

// CalibrationSamples is enough for [Estimator.Calibrate], which makes at most calibrationPasses for each site and step.
const CalibrationSamples, calibrationPasses = 64, 16

// Calibrate sets r.Steps. If share is zero, each site gets the least step of the ladder whose slopes look like those of the next, or else
// the last but one. So a smooth loss is probed finely, and one that moves in jumps, or is lost in rounding, coarsely. The last is for
// where nothing else moves the loss: with it, units that are far from a jump go on being pushed, and grow without end.
func (e *Estimator) Calibrate(ctx context.Context, r Request, share float32) error {
	if err := e.open(r); err != nil {
		return err
	}
	if e.calibration.trials == nil {
		e.calibration = calibrationJob{Estimator: e, trials: make([]trial, len(e.sites))}
	}
	e.calibration.share = share
	return e.crew.Run(ctx, &e.calibration, 1, 1)
}

type calibrationJob struct {
	*Estimator
	share  float32
	trials []trial // by site
}

type trial struct {
	size    float32 // of the site's units
	settled float32 // the step, once it is found
	last    response
}

// A response is what some passes have found.
type response struct {
	energy float64 // the sum of the squared slopes
	moved  int     // how many are not zero
}

// agrees reports whether the response is no more erratic than that to a larger step.
func (r response) agrees(larger response) bool {
	return r.moved > 0 && 5*r.moved >= 3*larger.moved && r.energy <= 2*larger.energy
}

func (j *calibrationJob) Do(worker, _ int) error {
	w := &j.workers[worker]
	j.firstPass(w, 0, j.samples)
	for i, s := range j.sites {
		size := j.sizeOf(s)
		j.trials[i] = trial{size: size, settled: j.share * size}
	}
	for rung, open := 0, j.share == 0; rung < len(ladder) && open; rung++ {
		for i := range j.sites {
			j.Steps[i] = ladder[rung] * j.trials[i].size
		}
		j.firstPass(w, 0, j.samples)
		open = false
		for i := range j.sites {
			open = !j.try(w, i, rung) || open
		}
	}
	for i := range j.sites {
		j.Steps[i] = j.trials[i].settled
	}
	return nil
}

// try reports whether the site has its step.
func (j *calibrationJob) try(w *worker, site, rung int) bool {
	t := &j.trials[site]
	if t.settled != 0 {
		return true
	}
	now := j.respond(w, site)
	if last := rung == len(ladder)-1; t.last.agrees(now) || last && t.last.moved > 0 {
		t.settled = ladder[rung-1] * t.size
	} else if last {
		t.settled = ladder[rung] * t.size
	}
	t.last = now
	return t.settled != 0
}

func (j *calibrationJob) respond(w *worker, site int) (r response) {
	s := j.sites[site]
	rows, scale := min(s.passes, calibrationPasses), 1/float64(j.Steps[site])
	if j.passes(w, site, rows, 0, j.samples); s.Layer != nil {
		rows, scale = s.Layer.Size(), 1
	}
	for i := range rows {
		for _, x := range j.row(s.credit + i)[:j.samples] {
			if slope := scale * float64(x); slope != 0 {
				r.energy, r.moved = r.energy+float64(slope*slope), r.moved+1
			}
		}
	}
	return r
}

// sizeOf returns the root mean square of a layer's outputs, or 1 if that is of no use.
func (j *calibrationJob) sizeOf(s *site) float32 {
	if s.Layer == nil {
		return 1
	}
	total := 0.0
	for i := range s.Layer.Size() {
		_, squares := j.set.Norms(j.row(s.values + i)[:j.samples])
		total += squares
	}
	if size := math.Sqrt(total / float64(s.Layer.Size()*j.samples)); size > 1e-20 && size < 1e20 {
		return float32(size)
	}
	return 1
}
