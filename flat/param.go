package flat

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"github.com/nograd-go/nograd/internal/engine/formula"
	"github.com/nograd-go/nograd/internal/files/floats"
	"github.com/nograd-go/nograd/internal/law"
	"github.com/nograd-go/nograd/internal/spelling"
)

// A Param is a tensor of a [Formula], a [Simulator] or a [Loss].
type Param struct {
	Name  string
	Shape Shape // empty for a single number

	// Init is how [Model.Init] fills it. Zero means Glorot if it has two or more axes, no value and no bounds, and
	// else Constant. An entry with no value then starts at its prior's median, or at 0 if that lies within its bounds, and else well inside them.
	Init   Scheme
	Value  float64   // for Constant
	Values []float64 // in place of Value: one for each entry

	// Searches and samplers keep within these. Each is nil, one number for all entries, or one for each. They may be infinite.
	Lower, Upper []float64

	// Integer makes a search give it whole numbers only.
	Integer bool

	// Prior is each entry's distribution for a sampler, such as "normal(0, 5)"; docs/mcmc.md lists those. It is
	// cut off at the bounds, and its own limits become bounds too.
	Prior string
}

// valueAt returns the value for entry i, from a list that has none, one for all, or one for each.
func valueAt(values []float64, i int, otherwise float64) float64 {
	if len(values) == 0 {
		return otherwise
	}
	return values[i%len(values)]
}

func (p Param) bounds(i int) (lower, upper float64) {
	return valueAt(p.Lower, i, math.Inf(-1)), valueAt(p.Upper, i, math.Inf(1))
}

func (p Param) bounded() bool { return len(p.Lower)+len(p.Upper) > 0 }

// distinct returns how many entries may differ in their starts or their bounds.
func (p Param) distinct() int { return max(1, len(p.Values), len(p.Lower), len(p.Upper)) }

func (p Param) clone() Param {
	p.Shape, p.Values = append(Shape{}, p.Shape...), slices.Clone(p.Values)
	p.Lower, p.Upper = slices.Clone(p.Lower), slices.Clone(p.Upper)
	return p
}

func (p Param) resolve() (Param, error) {
	if !formula.IsName(p.Name) || len(p.Name) > maxNameBytes {
		return p, fmt.Errorf("a parameter is named %s; expected up to %d letters, digits and underscores that are not a word of Python", spelling.Quote(p.Name), maxNameBytes)
	}
	if p = p.clone(); len(p.Shape) > 0 {
		if err := p.Shape.check("the parameter " + p.Name); err != nil {
			return p, err
		}
	}
	for i, values := range [][]float64{p.Values, p.Lower, p.Upper} {
		if len(values) > 1 && len(values) != p.Shape.Size() {
			return p, fmt.Errorf("the parameter %s has %d values for %s; expected one, or %d", p.Name, len(values), []string{"init", "lower", "upper"}[i], p.Shape.Size())
		}
	}
	medians, err := p.applyPrior()
	if err != nil {
		return p, fmt.Errorf("the parameter %s: %w", p.Name, err)
	}
	if p.Init == 0 && p.Value == 0 && p.Values == nil && (p.bounded() || p.Prior != "" && len(p.Shape) < 2) {
		for i := range p.distinct() {
			p.Values = append(p.Values, p.nearest(i, valueAt(medians, i, inside(p.bounds(i)))))
		}
	}
	if len(p.Values) == 1 && p.Value == 0 {
		p.Value, p.Values = p.Values[0], nil
	}
	p.Init = cmp.Or(p.Init, p.defaultInit())
	if p.Init < He || p.Init > Constant || p.Init != Constant && (p.Value != 0 || p.Values != nil) || p.Value != 0 && p.Values != nil {
		return p, fmt.Errorf("the parameter %s has Init %d and Value %v; expected He, Glorot or Normal, or else Constant with a Value or with Values", p.Name, p.Init, p.Value)
	}
	return p, p.checkEntries()
}

// applyPrior narrows the bounds to the prior's limits, and returns its median within them for each distinct entry.
func (p *Param) applyPrior() (medians []float64, err error) {
	if p.Prior == "" {
		return nil, nil
	}
	prior, err := law.Parse(p.Prior)
	if err != nil {
		return nil, err
	}
	var lower, upper []float64
	for i := range max(1, len(p.Lower), len(p.Upper)) {
		cut, ok := prior.Within(p.bounds(i))
		if !ok {
			return nil, fmt.Errorf("the prior %s has no probability between the bounds", p.Prior)
		}
		lower, upper, medians = append(lower, cut.Lower), append(upper, cut.Upper), append(medians, cut.Quantile(0.5))
	}
	if !math.IsInf(prior.Lower, 0) {
		p.Lower = lower
	}
	if !math.IsInf(prior.Upper, 0) {
		p.Upper = upper
	}
	return medians, nil
}

// nearest returns x, or for an integer the whole number within entry i's bounds that is nearest to it.
func (p Param) nearest(i int, x float64) float64 {
	if !p.Integer {
		return x
	}
	lower, upper := p.bounds(i)
	return min(math.Floor(upper), max(math.Ceil(lower), math.Round(x)))
}

// inside returns a start that lies between the bounds.
func inside(lower, upper float64) float64 {
	switch {
	case lower < 0 && upper > 0:
		return 0
	case math.IsInf(upper, 1):
		return lower + max(1, lower)
	case math.IsInf(lower, -1):
		return upper + min(-1, upper)
	}
	return lower/2 + upper/2
}

func (p Param) checkEntries() error {
	for i := range p.distinct() {
		lower, upper := p.bounds(i)
		switch start := valueAt(p.Values, i, p.Value); {
		case !(lower <= upper) || lower > math.MaxFloat32 || upper < -math.MaxFloat32:
			return fmt.Errorf("the parameter %s has the bounds %v and %v, with no float32 between them", p.Name, lower, upper)
		case p.Integer && math.Ceil(lower) > upper:
			return fmt.Errorf("the parameter %s has the bounds %v and %v, with no whole number between them", p.Name, lower, upper)
		case p.Integer && start != math.Round(start):
			return fmt.Errorf("the parameter %s is an integer, but starts at %v; expected a whole number", p.Name, start)
		case !(math.Abs(start) <= math.MaxFloat32):
			return fmt.Errorf("the parameter %s starts at %v; expected a number in the range of float32", p.Name, start)
		case p.Init == Constant && (start < lower || start > upper):
			return fmt.Errorf("the parameter %s starts at %v; expected a number between its bounds, %v and %v", p.Name, start, lower, upper)
		}
	}
	return nil
}

func (p Param) defaultInit() Scheme {
	if len(p.Shape) >= 2 && p.Value == 0 && p.Values == nil && !p.bounded() {
		return Glorot
	}
	return Constant
}

// initialize fills the parameter's tensor. A random value outside the bounds moves onto them.
func (p Param) initialize(t Tensor, params []float32, s sampler) {
	values := t.in(params)
	switch p.Init {
	case Constant:
		for i := range values {
			values[i] = float32(valueAt(p.Values, i, p.Value))
		}
	case Normal:
		s.normals(t, params, 1)
	default:
		if len(t.Shape) < 2 { // It counts as the weights of one output.
			t.Shape = Shape{1, t.Shape.Size()}
		}
		s.with(p.Init).weights(t, params)
	}
	for i := 0; p.bounded() && i < len(values); i++ {
		lower, upper := floats.Within(p.bounds(i))
		values[i] = min(upper, max(lower, values[i]))
	}
	for i := 0; p.Integer && i < len(values); i++ {
		values[i] = float32(p.nearest(i, float64(values[i])))
	}
}

// Params returns the tensors of the model's formulas, simulator and loss, by their offsets in the vector.
func (m *Model) Params() map[int]Param {
	params := map[int]Param{}
	for _, n := range flatten(nil, m.owners()) {
		if l, ok := n.Layer.(Formula); ok {
			for i, p := range l.Params {
				params[n.Tensors[i].Offset] = p.clone()
			}
		}
	}
	return params
}

// Bounds returns the least and the greatest value of each parameter, or nil and nil if no [Param] has any.
func (m *Model) Bounds() (lower, upper []float64) {
	for offset, p := range m.Params() {
		if p.bounded() && lower == nil {
			lower, upper = slices.Repeat([]float64{math.Inf(-1)}, m.length), slices.Repeat([]float64{math.Inf(1)}, m.length)
		}
		for i := 0; p.bounded() && i < p.Shape.Size(); i++ {
			lower[offset+i], upper[offset+i] = p.bounds(i)
		}
	}
	return lower, upper
}

// Integers says of each parameter whether it takes whole numbers only. It is nil if none does.
func (m *Model) Integers() (integer []bool) {
	for offset, p := range m.Params() {
		if p.Integer && integer == nil {
			integer = make([]bool, m.length)
		}
		for i := 0; p.Integer && i < p.Shape.Size(); i++ {
			integer[offset+i] = true
		}
	}
	return integer
}
