package probe

import (
	"github.com/nograd-go/nograd/internal/engine/cpu"
	"github.com/nograd-go/nograd/internal/seed"
)

// passJob gives each worker some of the samples, for all their passes.
type passJob Estimator

func (j *passJob) Do(worker, item int) error {
	e, first := (*Estimator)(j), item*j.perItem
	w, end := &e.workers[worker], min(e.samples, first+e.perItem)
	e.firstPass(w, first, end)
	for i, s := range e.sites {
		if s.multiplies() {
			e.turn(s, first, ceilDiv(end-first, 4)*4)
		}
		e.passes(w, i, s.passes, first, end)
	}
	return nil
}

// firstPass draws the samples' steps, and runs the trunk.
func (e *Estimator) firstPass(w *worker, first, end int) {
	for i, s := range e.sites {
		if s.Layer == nil {
			continue
		}
		steps, inverses := e.row(s.step)[first:end], e.row(s.inverse)[first:end]
		seed.Uniform(steps, e.Seed, uint32(i), first)
		for k, u := range steps {
			if steps[k] = e.Steps[i]; u < 0.5 {
				steps[k] = -e.Steps[i]
			}
			inverses[k] = 1 / steps[k]
		}
	}
	w.trunk.NewVector()
	for first < end && !e.crew.Failed() {
		n := w.trunk.Open(e.Params, e.Inputs, e.Labels, first, end)
		e.give(w.trunk, e.trunk.ports[:e.given], first)
		w.trunk.Run()
		for i, p := range e.trunk.ports[e.given:] {
			w.trunk.Get(e.given+i, e.memory[first:], e.starts[p.row:][:p.size])
		}
		first += n
	}
}

func (e *Estimator) give(a *cpu.Arena, ports []port, first int) {
	for i, p := range ports {
		a.Put(i, 0, e.memory[first:], e.starts[p.row:][:p.size])
	}
}

// passes makes the first so many of a site's, and leaves their credits.
func (e *Estimator) passes(w *worker, site, passes, first, end int) {
	const passesPerAsk = 16
	s, a := e.sites[site], w.probes[site]
	if w.stale {
		for _, span := range e.reads {
			copy(w.vector[span.Offset:], e.Params[span.Offset:][:span.Size])
		}
		w.stale = false
	}
	for i := 0; s.Layer != nil && i < s.Layer.Size(); i++ {
		clear(e.row(s.credit + i)[first:end])
	}
	for a.NewVector(); first < end; {
		n := a.Open(w.vector, nil, nil, first, end)
		e.give(a, s.ports[:len(s.ports)-1], first)
		for pass := range passes {
			if pass%passesPerAsk == 0 && e.crew.Failed() {
				return
			}
			switch unit := s.unit(e.Turn, pass); {
			case s.Layer == nil:
				e.moveParameter(w, site, pass, int(s.Indices[unit]), first)
			case s.Shortcut == nil:
				e.moveOutput(w, s, a, unit, first, n)
			default:
				e.moveInput(w, s, a, unit, first, n)
			}
		}
		first += n
	}
}

// run stores each sample's change of loss.
func (e *Estimator) run(s *site, a *cpu.Arena, dst []float32) {
	a.Run()
	a.Get(len(s.ports)-1, dst, e.starts[:1])
}

func (e *Estimator) moveParameter(w *worker, site, pass, at, first int) {
	s, a, x := e.sites[site], w.probes[site], w.vector[at]
	w.vector[at] += e.shift(site, pass, x)
	a.NewVector()
	e.run(s, a, e.row(s.credit + pass)[first:])
	w.vector[at] = x
}

func (e *Estimator) moveOutput(w *worker, s *site, a *cpu.Arena, unit, first, n int) {
	unmoved := s.ports[s.Moved].row + unit
	copy(w.scratch[:n], e.row(unmoved)[first:])
	e.set.AddScaled(w.scratch[:n], e.row(s.step)[first:], 1)
	a.Put(s.Moved, unit, w.scratch, e.starts[:1])
	e.run(s, a, w.scratch)
	a.Put(s.Moved, unit, e.memory[first:], e.starts[unmoved:][:1])
	e.set.AddProduct(e.row(s.credit + unit)[first:][:n], w.scratch, e.row(s.inverse)[first:], e.weightOf(s, e.samples))
}

func (e *Estimator) moveInput(w *worker, s *site, a *cpu.Arena, unit, first, n int) {
	c, weight := s.Shortcut, e.weightOf(s, e.samples)
	at := placeOf(c.Weight, unit)
	column := w.vector[e.dim:][:c.Next.Size()]
	for i, stride := 0, placeOf(c.Weight, unit+s.Units%c.Weight.Size())-at; i < len(column); i++ {
		column[i] = e.Params[at+i*stride]
	}
	a.Put(s.Moved, 0, e.memory[first:], e.starts[s.changes+unit:][:1])
	e.run(s, a, w.scratch)
	for _, output := range s.outputs[unit] {
		share := s.inverse
		if s.shares != nil {
			share = s.shares[c.Tap(output)] + unit
		}
		e.set.AddProduct(e.row(s.credit + int(output))[first:][:n], w.scratch, e.row(share)[first:], weight)
	}
}
