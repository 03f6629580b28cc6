package kernel

import (
	"slices"

	"github.com/nograd-go/nograd/internal/engine/scalar"
)

// interpreters runs each function with every order and kind of operands, and then a loop.
func (c *comparison) interpreters() {
	const input, output = 1, 2
	rows, taps := Ways*(1+c.size/9), c.size+1
	tables := slices.Concat(c.offsets(rows, c.lanes), c.offsets(taps, 1), []int32{0})
	spaces := [][]float32{c.floats(4 * Ways * c.lanes), c.random(rows*c.lanes + taps - 1), nil}
	slot, sums := Operand{Kind: Slot, Offset: Ways * c.lanes}, Operand{Kind: Slot, Offset: 2 * Ways * c.lanes}
	tabled := func(kind, space, end int) Operand { return Operand{Kind: kind, Space: space, Taps: rows + end} }
	operands := []Operand{slot, {Kind: Number, Space: input, Offset: 3}, tabled(Vectors, input, 0), tabled(Numbers, input, 1)}
	registers := []Operand{{Kind: RegisterA}, {Kind: RegisterB}}[:min(c.sets[0].Registers, c.sets[1].Registers)]
	operands = append(operands, registers...)
	check := func(name string, code Code) {
		code.End()
		c.check("interpreter's "+name, rows*c.lanes, func(s *Set, out []float32) {
			if spaces[output] = out; c.size%2 == 0 {
				s.InterpretFew(code, tables, spaces, 0, rows/FewWays)
			} else {
				s.Interpret(code, tables, spaces, 0, rows/Ways)
			}
		})
	}

	for f := range scalar.Count {
		var code Code
		code.Load(tabled(Vectors, output, taps))
		code.Store(slot)
		for _, register := range registers {
			code.Apply(scalar.Add, 0, operands[Number])
			code.Store(register)
		}
		n := len(operands)
		for form := range n * n * min(3, 2*f.Arity()-1) {
			place, others := form/n/n, []Operand{operands[form%n], operands[form/n%n]}
			if place != Afresh {
				others = others[:f.Arity()-1]
			}
			repeats := len(others) < 2 && form/n%n > 0 || len(others) == 0 && form > 0
			if repeats || slices.ContainsFunc(others, func(o Operand) bool { return !Takes(f, place, o.Kind) }) {
				continue
			}
			code.Load(tabled(Vectors, input, taps))
			code.Apply(f, place, others...)
			code.Apply(scalar.Add, 0, tabled(Vectors, output, taps))
			code.Store(tabled(Vectors, output, taps))
		}
		check(f.String(), code)
	}

	var code Code
	code.Load(slot)
	for _, register := range registers {
		code.Store(register)
		code.Load(operands[Number])
		code.Load(register)
	}
	code.Load(operands[Number])
	code.Apply(scalar.Sub, 0, operands[Number])
	code.Store(sums)
	code.Store(Operand{Kind: Slot, Offset: 3 * Ways * c.lanes})
	body := code.Begin(taps)
	for _, kind := range []int{Vectors, Numbers} {
		code.Load(tabled(kind, input, taps))
		code.AddWide(sums)
	}
	code.Next(body)
	code.Narrow(sums)
	code.Apply(scalar.MulAdd, 2, tabled(Vectors, input, 0), tabled(Vectors, input, 1))
	code.Store(tabled(Vectors, output, taps))
	code.Load(tabled(Numbers, input, taps))
	code.Store(tabled(Numbers, output, taps))
	check("loop", code)
}
