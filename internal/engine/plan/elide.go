package plan

import "slices"

// elideCopies lets a copy within a loop take over the memory of its source, if nothing reads that afterwards.
// A step that assigns one element of a long array then takes time for that element alone.
func (p *Plan) elideCopies() {
	home := make([]int, len(p.Values)) // the value whose memory each one shares
	for v := range home {
		home[v] = v
	}
	made, readers := make([]int, len(p.Values)), make([][]int, len(p.Values))
	for i, s := range p.Steps {
		for _, v := range s.In {
			readers[v] = append(readers[v], i)
		}
		for _, v := range s.Out {
			made[v] = i
		}
	}
	elided := make([]bool, len(p.Steps))
	for i, loop := range p.loopsAround() {
		s := &p.Steps[i]
		if loop.Scan == nil || s.Op != Reshape {
			continue
		}
		from, to := s.In[0], s.Out[0]
		readLater := slices.ContainsFunc(readers[from], func(k int) bool { return k > i && k < loop.end })
		if !readLater && slices.Equal(p.Values[from].Shape, p.Values[to].Shape) && loop.mayMerge(home, from, to, made[from]) {
			home[to], elided[i] = home[from], true
		}
	}
	if slices.Contains(elided, true) {
		p.dropSteps(elided)
		p.mergeValues(home)
	}
}

// A body is the steps that a loop repeats.
type body struct {
	*Scan
	end int
}

// loopsAround returns, for each step, the innermost body in which it lies, if any.
func (p *Plan) loopsAround() []body {
	loops := make([]body, len(p.Steps))
	mark := func(scan *Scan, end int) {
		for i := scan.Body; i < end; i++ {
			loops[i] = body{scan, end}
		}
	}
	if p.Episode != nil {
		mark(&p.Episode.Scan, len(p.Steps))
	}
	for i, s := range slices.Backward(p.Steps) {
		if s.Op == Repeat {
			mark(s.Scan, i)
		}
	}
	return loops
}

// mayMerge reports whether a copy in the loop's body may overwrite its source, which the step of that number makes.
func (s *Scan) mayMerge(home []int, from, to, made int) bool {
	source := slices.IndexFunc(s.Carried, func(c Carry) bool { return home[c.Now] == home[from] })
	for i, c := range s.Carried {
		// A next value must last to the end of the body, and may lie in no state's memory but its own.
		if c.Next == from || c.Next == to && source >= 0 && source != i {
			return false
		}
	}
	return source >= 0 || made >= s.Body // Otherwise the next step needs it again.
}

func (p *Plan) dropSteps(dropped []bool) {
	var kept []Step
	moved := make([]int, len(p.Steps)+1)
	for i, s := range p.Steps {
		if !dropped[i] {
			kept = append(kept, s)
		}
		moved[i+1] = len(kept)
	}
	p.Steps, p.Forward, p.Final = kept, moved[p.Forward], moved[p.Final]
	for _, scan := range p.Scans() {
		scan.Start, scan.Body = moved[scan.Start], moved[scan.Body]
	}
}

// Scans returns all loops, with the episode last if there is one.
func (p *Plan) Scans() (scans []*Scan) {
	for i := range p.Steps {
		if s := &p.Steps[i]; s.Op == Repeat {
			scans = append(scans, s.Scan)
		}
	}
	if p.Episode != nil {
		scans = append(scans, &p.Episode.Scan)
	}
	return scans
}

// mergeValues replaces each value by its home, and numbers those that remain anew.
func (p *Plan) mergeValues(home []int) {
	var kept []Value
	numbers := make([]int, len(home))
	for v, value := range p.Values {
		if home[v] == v {
			numbers[v] = len(kept)
			kept = append(kept, value)
		}
	}
	p.Values = kept
	for _, v := range p.references() {
		if *v >= 0 {
			*v = numbers[home[*v]]
		}
	}
}

// references returns every place in the plan that holds a value's number, or else a negative one.
func (p *Plan) references() []*int {
	all := []*int{&p.Output, &p.Loss.Value}
	list := func(values []int) {
		for i := range values {
			all = append(all, &values[i])
		}
	}
	list(p.Ports)
	list(p.Metrics)
	if e := p.Episode; e != nil {
		all = append(all, &e.Loss, &e.Alive)
		list(e.States)
	}
	for _, scan := range p.Scans() {
		for i := range scan.Carried {
			all = append(all, &scan.Carried[i].Now, &scan.Carried[i].Next)
		}
	}
	for i := range p.Steps {
		s := &p.Steps[i]
		list(s.In)
		list(s.Out)
		if s.Op == Lookup {
			all = append(all, (*int)(&s.Weights))
		}
		for _, l := range s.Loops {
			for k := range l.Terms {
				all = append(all, (*int)(&l.Terms[k].At.Space))
			}
		}
	}
	return all
}
