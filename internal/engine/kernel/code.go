package kernel

import "github.com/nograd-go/nograd/internal/engine/scalar"

// Code is a program for an [InterpretFunc]: a machine with an accumulator, which
// holds a vector for each row of a group. Its methods append instructions.
type Code []int32

// Operand says where the values for a group of rows lie.
type Operand struct {
	Kind       int
	Space      int
	Offset     int // of a Slot or a Number
	Rows, Taps int // places in the tables, for Vectors and Numbers
}

func (c *Code) add(opcode int, operands ...Operand) {
	*c = append(*c, int32(opcode))
	for _, o := range operands {
		switch o.Kind {
		case Slot:
			*c = append(*c, int32(o.Offset))
		case RegisterA, RegisterB:
		case Number:
			*c = append(*c, int32(o.Space*spaceWords), int32(o.Offset))
		default:
			*c = append(*c, int32(o.Space*spaceWords), int32(o.Rows), int32(o.Taps))
		}
	}
}

// Load sets the accumulator.
func (c *Code) Load(o Operand) { c.add(opLoad+o.Kind, o) }

// Store takes any kind of operand but a Number.
func (c *Code) Store(o Operand) { c.add(opStore+o.Kind, o) }

// AddWide adds the accumulator to float64 sums, whose first lanes fill a slot and the rest the next slot.
func (c *Code) AddWide(slot Operand) { c.add(opAddWide, slot) }

// Narrow sets the accumulator to such sums.
func (c *Code) Narrow(slot Operand) { c.add(opNarrow, slot) }

// Afresh is the place of the accumulator in a function of two other operands. That saves loading one of them.
const Afresh = 2

// Takes reports whether [Code.Apply] accepts, for f, the accumulator in that place and another operand of that kind.
func Takes(f scalar.Func, place, kind int) bool {
	switch {
	case f.Long():
		return place == 0 && kind == Slot
	case f.Arity() == 2 && place == Afresh:
		return kind != Numbers && (f == scalar.Add || f == scalar.Sub || f == scalar.Mul || f == scalar.Div)
	case f == scalar.MulAdd:
		return kind != Numbers
	}
	return f.Arity() == 2 || kind == Slot || kind == Number
}

// Apply sets the accumulator to f of itself, as the argument in that place, and of the others.
func (c *Code) Apply(f scalar.Func, place int, others ...Operand) {
	if f == scalar.Identity {
		return
	}
	opcode := opApply + (3*int(f)+place)*forms
	for i, o := range others {
		opcode += o.Kind * []int{1, kinds}[i]
	}
	c.add(opcode, others...)
}

// Begin starts a loop over that many taps, and returns what [Code.Next] needs. Loops do not nest.
func (c *Code) Begin(taps int) (body int) {
	*c = append(*c, opBegin, int32(-taps))
	return len(*c)
}

// Next ends a loop.
func (c *Code) Next(body int) { *c = append(*c, opNext, int32(body-len(*c))) }

// End must come last.
func (c *Code) End() { c.add(opEnd) }
