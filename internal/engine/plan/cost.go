package plan

import (
	"slices"

	"github.com/nograd-go/nograd/internal/engine/graph"
	"github.com/nograd-go/nograd/internal/engine/scalar"
)

// StepMultiplyAdds returns the multiply-adds of contractions that s executes.
func (p *Plan) StepMultiplyAdds(s *Step) int64 {
	n := int64(s.Dims.Size()) * int64(s.Window()) * int64(p.Taps(s))
	if s.Op == Bands { // at least
		_, length := p.Diagonals(s)
		n = int64(s.Dims.Size()/s.Width()) * int64(s.Kept) * int64(length)
	}
	for _, l := range s.Loops {
		n += int64(graph.Size(l.Rows)) * l.multiplyAdds
	}
	return n
}

// MultiplyAdds returns those that the model executes for each sample, or for each step of an episode.
func (p *Plan) MultiplyAdds() (n int64) {
	for i := range p.Repeated() {
		s := &p.Repeated()[i]
		n += s.Times * p.StepMultiplyAdds(s)
	}
	return n
}

// Work returns the operations of s for one run, in units of about one multiply-add. A scan's are those of its own steps.
func (p *Plan) Work(s *Step) int64 {
	switch size := int64(s.Dims.Size()); {
	case s.Op == Loops:
		return loopWork(s.Loops)
	case s.Op == Draw:
		return 64 * size
	case s.Op == Lookup && s.Weights != Params:
		return 32 * size
	case s.Op == Put:
		return 3 * int64(p.Values[s.In[1]].Size())
	case s.Op == Repeat:
		return 0
	}
	return p.StepMultiplyAdds(s) + (3+functionWork(s.Act))*int64(s.Dims.Size())
}

// OwnedWork returns the operations of all the steps whose Owner is step i.
func (p *Plan) OwnedWork(i int) (work int64) {
	for k := i; k >= 0 && p.Steps[k].Owner == i; k-- {
		work += p.Steps[k].Times * p.Work(&p.Steps[k])
	}
	return work
}

// SampleWork returns the operations of all steps, with those of an episode taken once.
func (p *Plan) SampleWork() (work int64) {
	for i := range p.Steps {
		if s := &p.Steps[i]; s.Op != Load || s.Table != graph.Given {
			work += s.Times * p.Work(s)
		}
	}
	return work
}

// Averaged returns the number of elements in all the loss's averages.
func (p *Plan) Averaged() (n int) {
	for i := range p.Steps {
		if s := &p.Steps[i]; s.Op == Average {
			n += s.Dims.Size()
		}
	}
	return n
}

// HoistedWork returns the operations that are not repeated for each sample.
func (p *Plan) HoistedWork() int64 { return loopWork(slices.Concat(p.Once, p.PerMember, p.PerBatch)) }

func loopWork(loops []Loop) (work int64) {
	for _, l := range loops {
		work += int64(graph.Size(l.Rows)) * l.RowWork()
	}
	return work
}

// RowWork returns the operations for one row.
func (l *Loop) RowWork() (work int64) {
	times := int64(1)
	for _, t := range l.Terms {
		switch work += times * functionWork(t.Func); t.Kind {
		case Begin:
			times = int64(graph.Size(t.Taps))
		case Fold:
			times = 1
		}
	}
	return work
}

func functionWork(f scalar.Func) int64 {
	switch f {
	case scalar.Exp, scalar.Decay, scalar.Log, scalar.Log1p, scalar.Tanh, scalar.Sigmoid, scalar.Softplus, scalar.ELU, scalar.GELU, scalar.SiLU:
		return 17
	}
	if f.Long() {
		return 32
	}
	return 1
}
