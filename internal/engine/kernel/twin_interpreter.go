package kernel

import (
	"github.com/nograd-go/nograd/internal/engine/scalar"
	"github.com/nograd-go/nograd/internal/memory"
)

// machine is the state of an interpreter's twin.
type machine struct {
	lanes, ways  int
	code, tables []int32
	spaces       [][]float32
	at           int // the next word of the code
	row, tap     int
	acc          group
	registers    [2]group
}

// group is a vector for each row.
type group [Ways * MaxLanes]float32

func (t twin) interpreter(ways int) InterpretFunc {
	return func(code, tables []int32, spaces [][]float32, row, groups int) {
		m := machine{lanes: int(t), ways: ways, code: code, tables: tables, spaces: spaces}
		for g := range groups {
			m.at, m.row = 0, row+g*ways
			m.run()
		}
	}
}

func (m *machine) word() int {
	m.at++
	return int(m.code[m.at-1])
}

func (m *machine) run() {
	var args [3]group
	for {
		switch opcode := m.word(); {
		case opcode == opEnd:
			return
		case opcode == opBegin:
			m.tap = m.word()
		case opcode == opNext:
			distance := m.word()
			if m.tap++; m.tap != 0 {
				m.at += distance - 2
			}
		case opcode == opAddWide || opcode == opNarrow:
			m.wide(opcode, m.spaces[0][m.word():])
		case opcode < opStore:
			m.load(&m.acc, opcode-opLoad)
		case opcode < opApply:
			for way, dst := range m.operand(opcode - opStore) {
				copy(dst, m.acc[way*m.lanes:])
			}
		default:
			form := opcode - opApply
			f, place, others := scalar.Func(form/forms/3), form/forms%3, form%forms
			x := [3]*group{&m.acc, &m.acc, &m.acc}
			for i := range f.Arity() {
				if i != place {
					m.load(&args[i], others%kinds)
					x[i], others = &args[i], others/kinds
				}
			}
			for i := range m.ways * m.lanes {
				m.acc[i] = f.Of(x[0][i], x[1][i], x[2][i])
			}
		}
	}
}

// operand decodes one, and returns its vector or number for each row.
func (m *machine) operand(kind int) (values [Ways][]float32) {
	if kind >= RegisterA {
		for way := range m.ways {
			values[way] = m.registers[kind-RegisterA][way*m.lanes:][:m.lanes]
		}
		return values
	}
	space, length := m.spaces[0], m.lanes
	if kind != Slot {
		space = m.spaces[m.word()/spaceWords]
	}
	if kind == Number || kind == Numbers {
		length = 1
	}
	first, tap := m.word(), 0
	if kind == Vectors || kind == Numbers {
		tap = int(m.tables[m.word()+m.tap])
	}
	for way := range m.ways {
		switch kind {
		case Slot:
			values[way] = space[first+way*m.lanes:][:length]
		case Number:
			values[way] = space[first:][:length]
		default:
			values[way] = space[int(m.tables[first+m.row+way])+tap:][:length]
		}
	}
	return values
}

func (m *machine) load(dst *group, kind int) {
	for way, src := range m.operand(kind) {
		if vector := dst[way*m.lanes:][:m.lanes]; copy(vector, src) == 1 {
			for lane := range vector {
				vector[lane] = src[0]
			}
		}
	}
}

func (m *machine) wide(opcode int, slots []float32) {
	for i := range 2 * m.ways {
		way, half := i/2, i%2
		sums, acc := memory.As[float64](slots[(half*Ways+way)*m.lanes:][:m.lanes]), m.acc[i*m.lanes/2:]
		for lane := range sums {
			if opcode == opAddWide {
				sums[lane] += float64(acc[lane])
			} else {
				acc[lane] = float32(sums[lane])
			}
		}
	}
}
