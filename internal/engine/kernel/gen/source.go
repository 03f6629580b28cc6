package main

import (
	"fmt"
	"go/format"
	"math"
	"strconv"
	"strings"
)

// source is a machine with one lane, which writes the functions in Go or in CUDA C.
// It has only the operations that they use. A register is the text of an expression.
type source struct {
	isa
	language
	text     strings.Builder
	declared []bool // by variable
}

// language is the formats of a statement and of each operation, whose operands are numbered from 1.
type language struct {
	declare, fromBits, suffix string
	formats                   map[op]string
}

var (
	goLanguage = language{declare: "%s := %s\n", fromBits: "float(%#x)", formats: map[op]string{
		opMove: "float32(%s)", opMul: "float32(%s * %s)", opSqrt: "float32(math.Sqrt(float64(%s)))",
		opFloor: "float32(math.Floor(float64(%s)))", opRound: "float32(math.RoundToEven(float64(%s)))",
		opAccumulate: "fma(%[1]s, %[2]s, %[3]s)", opHorner: "fma(%[3]s, %[1]s, %[2]s)", opToFloat: "float32(int32(word(%s)))",
		opShiftRightSigned: "float(uint32(int32(word(%s)) >> %s))", opSelect: "choose(%s, %s, %s)",
		opUnordered: "isNaN(%s) || isNaN(%s)",
	}}
	cudaLanguage = language{declare: "auto %s = %s;\n", fromBits: "real(%#xu)", suffix: "f", formats: map[op]string{
		opMove: "%s", opMul: "%s * %s", opSqrt: "sqrtf(%s)", opFloor: "floorf(%s)", opRound: "rintf(%s)",
		opAccumulate: "fmaf(%[1]s, %[2]s, %[3]s)", opHorner: "fmaf(%[3]s, %[1]s, %[2]s)", opToFloat: "(float)(int)word(%s)",
		opShiftRightSigned: "real((int)word(%s) >> %s)", opSelect: "%s ? %s : %s",
		opUnordered: "%[1]s != %[1]s || %[2]s != %[2]s",
	}}
)

// format returns the language's own, or the one that both share.
func (l language) format(o op) string {
	if f, ok := l.formats[o]; ok {
		return f
	}
	fromBits, _, _ := strings.Cut(l.fromBits, "(")
	onWords := func(operator string) string { return fromBits + "(word(%s) " + operator + " word(%s))" }
	choice := func(test, yes, no string) string { return fmt.Sprintf(l.formats[opSelect], test, yes, no) }
	return map[op]string{
		opAdd: "%s + %s", opSub: "%s - %s", opDiv: "%s / %s", opLess: "%s < %s", opLessEqual: "%s <= %s", opEqual: "%s == %s",
		opAnd: onWords("&"), opOr: onWords("|"), opXor: onWords("^"), opAddInt: onWords("+"), opSubInt: onWords("-"),
		opShiftLeft: fromBits + "(word(%s) << %s)",
		opMax:       choice("%[1]s > %[2]s", "%[1]s", "%[2]s"), opMin: choice("%[1]s < %[2]s", "%[1]s", "%[2]s"),
		opPoison: choice("%[2]s", fmt.Sprintf(l.fromBits, uint32(1<<32-1)), "%[1]s"),
	}[o]
}

type variable int

func (v variable) String() string { return "v" + strconv.Itoa(int(v)) }

func (s *source) vector() vreg {
	s.declared = append(s.declared, false)
	return variable(len(s.declared) - 1)
}

func (s *source) mask() vreg    { return s.vector() }
func (s *source) zero(dst vreg) { s.emit(opMove, dst, s.constant(0)) }

func (s *source) constant(bits uint32) vreg {
	if x := math.Abs(float64(math.Float32frombits(bits))); bits != 0 && !(x >= 0x1p-126 && x <= math.MaxFloat32) {
		return fmt.Sprintf(s.fromBits, bits)
	}
	text := strconv.FormatFloat(float64(math.Float32frombits(bits)), 'g', -1, 32)
	if !strings.ContainsAny(text, ".e") {
		text += ".0"
	}
	return text + s.suffix
}

func (s *source) emit(o op, dst vreg, src ...vreg) {
	var operands []any
	for _, r := range src {
		operands = append(operands, r)
	}
	if o == opAccumulate || o == opHorner {
		operands = append(operands, dst)
	}
	statement := "%s = %s;\n"
	if v, ok := dst.(variable); ok && !s.declared[v] { // Otherwise it is an argument.
		statement, s.declared[v] = s.declare, true
	}
	fmt.Fprintf(&s.text, "  "+statement, dst, fmt.Sprintf(s.format(o), operands...))
}

func (s *source) shift(o op, dst, src vreg, bits int) { s.emit(o, dst, src, strconv.Itoa(bits)) }
func (s *source) jumpIfNone(mask vreg, _ string)      { fmt.Fprintf(&s.text, "  if (%s) {\n", mask) }
func (s *source) label(string)                        { s.text.WriteString("  }\n") }

// eachBody visits each function, with its arguments' names and its statements in that language.
func eachBody(l language, visit func(f function, args []string, body string)) {
	s := &source{language: l}
	for _, f := range (&machine{isa: s}).functions() {
		s.text.Reset()
		s.declared = nil
		names := []string{"a", "b", "c"}[:f.arity]
		var args []vec
		for _, name := range names {
			args = append(args, vec{name})
		}
		result := f.f(args...)
		visit(f, names, fmt.Sprintf("%s  return %s;\n", &s.text, result[0]))
	}
}

// goFunctions returns the generated file of package scalar.
func goFunctions() ([]byte, error) {
	var constants, table, bodies strings.Builder
	eachBody(goLanguage, func(f function, args []string, body string) {
		first := ""
		if constants.Len() == 0 {
			first = " Func = iota"
		}
		fmt.Fprintf(&constants, "%s%s // %s\n", f.name, first, f.doc)
		fmt.Fprintf(&table, "%s: {%[1]q, %d, %t, eval%[1]s},\n", f.name, f.arity, !f.anyOperands())
		all := strings.Join(append(args, "_", "_")[:3], ", ")
		fmt.Fprintf(&bodies, "\nfunc eval%s(%s float32) float32 {\n%s}\n", f.name, all, body)
	})
	return format.Source(fmt.Appendf(nil, `%s
package scalar

import "math"

// The functions, of the arguments a, b and c.
const (
%s
Count // the number of functions
)

var definitions = [Count]definition{
%s}
%s`, header, &constants, &table, &bodies))
}

// cudaFunctions returns the namespace fn, which has each function by its name in Go.
func cudaFunctions() []byte {
	text := []byte(header + `
namespace fn {
__device__ inline unsigned word(float x) { return __float_as_uint(x); }
__device__ inline float real(unsigned x) { return __uint_as_float(x); }
`)
	eachBody(cudaLanguage, func(f function, args []string, body string) {
		inline := map[bool]string{true: "inline", false: "__noinline__ inline"}[f.anyOperands()]
		text = fmt.Appendf(text, "\n__device__ %s float %s(float %s) {\n%s}\n", inline, f.name, strings.Join(args, ", float "), body)
	})
	return append(text, "}  // namespace fn\n"...)
}
