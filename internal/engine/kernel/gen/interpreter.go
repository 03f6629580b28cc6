package main

import (
	"fmt"
	"slices"
	"strings"
)

// interpreter is the emitter of an InterpretFunc, whose instructions signature.go defines.
//
// Each instruction has a routine that ends by jumping to the next one's, through a
// table. The state below, the accumulator included, stays in the same registers throughout.
type interpreter struct {
	*machine
	symbol   string
	routines []string // by opcode

	code, first gpr // the instruction, and the first of all
	table       gpr // of routines
	tables      gpr
	rows        gpr // tables, moved on to the group's first row
	tap         gpr // counts up to zero in a loop
	groups      gpr
	spaces      gpr
	slots       gpr // the first of the spaces
	acc         vec
	held        map[string]vec // the operands that lie in registers, by kind
	kinds       []string       // of operand that the set has
}

// spareRegisters returns how many operands the interpreter can keep in registers, beside its accumulator and eight for arithmetic.
func (m *machine) spareRegisters() int { return (m.registers()-8)/m.goConstant("Ways") - 1 }

// interpreter emits one for as many ways as the named constant says, and returns the line that sets the Set's field.
func (m *machine) interpreter(field, ways string) string {
	in := &interpreter{machine: m, symbol: lowerFirst(field) + m.name()}
	registers := []*gpr{&in.code, &in.first, &in.table, &in.tables, &in.rows, &in.tap, &in.groups, &in.spaces, &in.slots}
	n, held := m.goConstant(ways), []string{"RegisterA", "RegisterB"}[:m.spareRegisters()]
	general, vectors := m.pin(len(registers), n*(1+len(held)))
	for i, r := range registers {
		*r = general[i]
	}
	in.acc, in.held = vectors[:n], map[string]vec{}
	in.kinds = slices.Concat([]string{"Slot", "Number", "Vectors", "Numbers"}, held)
	for i, kind := range held {
		in.held[kind] = vectors[n*(1+i):][:n]
	}

	name := m.declare(lowerFirst(field), "InterpretFunc")
	m.assign(in.code, m.arg("code"))
	m.assign(in.first, in.code)
	m.assign(in.table, m.routineTable(in.symbol))
	m.assign(in.tables, m.arg("tables"))
	m.assign(in.rows, m.address(addr{base: in.tables, index: m.arg("row")}))
	m.assign(in.tap, m.integer(0))
	m.assign(in.groups, m.arg("groups"))
	m.assign(in.spaces, m.arg("spaces"))
	m.assign(in.slots, m.loadPointer(at(in.spaces)))
	in.update(vectors, opMove, m.zeros(1))
	in.proceed(0)
	m.end()

	in.control()
	in.moves()
	for number, f := range m.functions() {
		in.function(number, f)
	}
	m.defineRoutineTable(in.symbol, in.routines)
	return fmt.Sprintf("%s: %s,\n", field, name)
}

// routine emits the one for an opcode. Its body returns the instruction's length in words.
func (in *interpreter) routine(opcode int, name string, body func() int) {
	in.routines = append(in.routines, make([]string, max(0, opcode+1-len(in.routines)))...)
	in.routines[opcode] = in.symbol + name
	in.beginRoutine(in.routines[opcode])
	in.proceed(body())
	in.end()
}

// proceed jumps to the instruction so many words on.
func (in *interpreter) proceed(words int) {
	if words > 0 {
		in.addImmediate(in.code, 4*words)
	}
	opcode := in.word(0)
	in.addRegister(opcode, opcode)
	in.jumpTo(in.loadPointer(addr{base: in.table, index: opcode}))
}

func (in *interpreter) word(i int) gpr { return in.loadInt32(at(in.code).plus(4 * i)) }

// branch steps a counter. Unless that reaches zero, it goes on at the instruction that target sets.
func (in *interpreter) branch(counter gpr, step int, otherwise, target func()) {
	again := in.newLabel("again")
	in.stepAndLoop(counter, step, again)
	otherwise()
	in.label(again)
	target()
}

func (in *interpreter) control() {
	in.routine(in.goConstant("opEnd"), "End", func() int {
		in.branch(in.groups, -1, in.ret, func() { in.assign(in.code, in.first) })
		in.addImmediate(in.rows, 4*len(in.acc))
		return 0
	})
	in.routine(in.goConstant("opBegin"), "Begin", func() int {
		in.assign(in.tap, in.word(1))
		return 2
	})
	in.routine(in.goConstant("opNext"), "Next", func() int {
		in.branch(in.tap, 1, func() { in.proceed(2) }, func() { in.assign(in.code, in.address(addr{base: in.code, index: in.word(1)})) })
		return 0
	})
}

// An argument is the words of an instruction that say where some values lie.
type argument struct {
	words int
	place func(way int) addr
	get   func(first, n int) vec // so many ways
	whole bool                   // it has a whole vector in memory for each way
}

// argument decodes one of that kind, from a word of the instruction on.
func (in *interpreter) argument(kind string, word int) argument {
	o := argument{whole: kind == "Slot" || kind == "Vectors"}
	space := func() gpr { return in.loadPointer(addr{base: in.spaces, index: in.word(word)}) }
	switch kind {
	case "RegisterA", "RegisterB":
		return argument{get: func(first, n int) vec { return in.held[kind][first:][:n] }}
	case "Slot":
		slot := in.lookup(in.slots, in.code, word)
		o.words, o.place = 1, func(way int) addr { return at(slot).plus(way * in.bytes()) }
	case "Number":
		number := in.broadcast(addr{base: space(), index: in.word(word + 1)})
		return argument{words: 2, get: func(int, int) vec { return number }}
	default:
		base := in.address(addr{base: space(), index: in.loadInt32(addr{base: in.lookup(in.tables, in.code, word+2), index: in.tap})})
		rows := in.lookup(in.rows, in.code, word+1)
		o.words, o.place = 3, func(way int) addr { return addr{base: base, index: in.loadInt32(at(rows).plus(4 * way))} }
	}
	o.get = func(first, n int) vec {
		return in.fresh(n, func(i int, dst vreg) { in.read(kind, dst, o.place(first+i)) })
	}
	return o
}

func (in *interpreter) read(kind string, dst vreg, a addr) {
	if kind == "Numbers" {
		in.splat(dst, a)
	} else {
		in.load(dst, a)
	}
}

// eachWay emits an instruction with one operand.
func (in *interpreter) eachWay(opcode int, name, kind string, body func(o argument, way int)) {
	in.routine(opcode, name, func() int {
		o := in.argument(kind, 1)
		for way := range in.acc {
			body(o, way)
		}
		return 1 + o.words
	})
}

func (in *interpreter) moves() {
	for _, kind := range in.kinds {
		if held := in.held[kind]; held != nil {
			in.eachWay(in.goConstant("opStore")+in.goConstant(kind), "Store"+kind, kind, func(_ argument, way int) {
				in.emit(opMove, held[way], in.acc[way])
			})
		}
		in.eachWay(in.goConstant("opLoad")+in.goConstant(kind), "Load"+kind, kind, func(o argument, way int) {
			if o.place == nil {
				in.update(in.acc[way:way+1], opMove, o.get(way, 1))
			} else {
				in.read(kind, in.acc[way], o.place(way))
			}
		})
		if store := map[string]func(addr, vreg){"Slot": in.store, "Vectors": in.store, "Numbers": in.storeLane}[kind]; store != nil {
			in.eachWay(in.goConstant("opStore")+in.goConstant(kind), "Store"+kind, kind, func(o argument, way int) { store(o.place(way), in.acc[way]) })
		}
	}
	halves := func(o argument, way int) []addr {
		return []addr{o.place(way), o.place(way + in.goConstant("Ways"))}
	}
	in.eachWay(in.goConstant("opAddWide"), "AddWide", "Slot", func(o argument, way int) {
		for i, half := range in.widen(in.acc[way : way+1]) {
			a := halves(o, way)[i]
			in.storeN(a, in.apply(opAdd64, in.get(a), vec{half}))
		}
	})
	in.eachWay(in.goConstant("opNarrow"), "Narrow", "Slot", func(o argument, way int) {
		a := halves(o, way)
		in.update(in.acc[way:way+1], opMove, in.apply(opNarrow, in.get(a[0]), in.get(a[1])))
	})
}

// function emits a routine for each form in which the interpreter takes it.
func (in *interpreter) function(number int, f function) {
	if f.name == "Identity" {
		return
	}
	for place := range 3 {
		for _, kinds := range f.forms(place, in.kinds) {
			opcode, parts := in.goConstant("opApply")+(number*3+place)*in.goConstant("forms"), kinds
			for i, kind := range kinds {
				opcode += in.goConstant(kind) * []int{1, in.goConstant("kinds")}[i]
			}
			if place < f.arity {
				parts = slices.Insert(slices.Clone(kinds), place, "Acc")
			}
			in.routine(opcode, f.name+strings.Join(parts, ""), func() int { return in.applyForm(f, place, kinds) })
		}
	}
}

// forms returns the kinds that the other arguments may have, if the accumulator is in that place. It must agree with kernel.Takes.
// A place past the last argument means that the accumulator is none of them.
func (f function) forms(place int, kinds []string) (forms [][]string) {
	others := f.arity - 1
	butNumbers := slices.DeleteFunc(slices.Clone(kinds), func(kind string) bool { return kind == "Numbers" })
	switch {
	case place == 2 && f.arity == 2 && f.direct != opMove:
		kinds, others = butNumbers, 2
	case place >= f.arity, place > 0 && !f.anyOperands():
		return nil
	case !f.anyOperands():
		kinds = []string{"Slot"}
	case f.direct == opHorner:
		kinds = butNumbers
	case f.arity == 3:
		kinds = []string{"Slot", "Number"}
	}
	forms = [][]string{nil}
	for range others {
		var longer [][]string
		for _, form := range forms {
			for _, kind := range kinds {
				longer = append(longer, append(slices.Clone(form), kind))
			}
		}
		forms = longer
	}
	return forms
}

// applyForm emits the body of an instruction, and returns its length in words.
func (in *interpreter) applyForm(f function, place int, kinds []string) int {
	words, operands := 1, []argument(nil)
	for _, kind := range kinds {
		operands = append(operands, in.argument(kind, words))
		words += operands[len(operands)-1].words
	}
	switch {
	case f.direct != opMove:
		in.directly(f.direct, place, operands)
	case f.anyOperands():
		in.inRegisters(f, place, operands)
	case f.usual != nil:
		usual := in.newLabel("usual")
		in.jumpIfNone(f.usual.fails(in.acc)[0], usual)
		in.throughMemory(f, operands)
		in.proceed(words)
		in.label(usual)
		for acc := range slices.Chunk(in.acc, f.usual.beside) {
			f.usual.f(acc)
		}
	default:
		in.throughMemory(f, operands)
	}
	return words
}

// directly emits a function that is one operation. Where it can, that reads its last operand from memory, which saves an instruction.
func (in *interpreter) directly(o op, place int, operands []argument) {
	commutes := o == opAdd || o == opMul
	if len(operands) == 2 && (commutes || o == opHorner && place == 2) && !operands[1].whole {
		operands = []argument{operands[1], operands[0]}
	}
	if commutes && len(operands) == 1 {
		place = 0
	}
	for way := range in.acc {
		acc := in.acc[way : way+1]
		var others []vec
		for i, operand := range operands {
			if i == len(operands)-1 && operand.whole && (place != 1 || o == opHorner) {
				others = append(others, vec{in.inMemory(operand.place(way))})
			} else {
				others = append(others, operand.get(way, 1))
			}
		}
		switch {
		case o == opHorner && place == 2:
			in.update(acc, opAccumulate, others...)
		case o == opHorner:
			in.update(acc, opHorner, others...)
		case place == 2:
			in.update(acc, o, others...)
		default:
			in.update(acc, o, slices.Insert(others, place, acc)...)
		}
	}
}

func (in *interpreter) isHeld(v vec) bool {
	return slices.Contains(in.held["RegisterA"], v[0]) || slices.Contains(in.held["RegisterB"], v[0])
}

func (in *interpreter) inRegisters(f function, place int, operands []argument) {
	n := f.beside
	for first := 0; first < len(in.acc); first += n {
		acc := in.acc[first:min(len(in.acc), first+n)]
		var others []vec
		for _, o := range operands {
			others = append(others, o.get(first, len(acc)))
		}
		if place > 0 && in.isHeld(others[0]) { // A function may overwrite its first argument.
			others[0] = in.apply(opMove, others[0])
		}
		if result := f.f(slices.Insert(others, place, acc)...); !slices.Equal(result, acc) {
			in.update(acc, opMove, result)
		}
	}
}

// throughMemory frees the accumulator's registers for a long function, by way of the first slot.
func (in *interpreter) throughMemory(f function, operands []argument) {
	in.storeN(at(in.slots), in.acc)
	pointers := []gpr{in.address(at(in.slots))}
	for _, o := range operands {
		pointers = append(pointers, o.place(0).base)
	}
	f.ways = min(f.ways, len(in.acc))
	in.repeat(in.integer(len(in.acc)), -f.ways, func() {
		var args []vec
		for _, p := range pointers {
			args = append(args, in.loadN(at(p), f.ways))
		}
		in.storeN(at(pointers[0]), f.f(args...))
		in.advance(f.ways, pointers...)
	})
	for way, v := range in.acc {
		in.load(v, at(in.slots).plus(way*in.bytes()))
	}
}
