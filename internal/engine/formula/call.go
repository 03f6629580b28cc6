package formula

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/nograd-go/nograd/internal/engine/graph"
	"github.com/nograd-go/nograd/internal/spelling"
)

// A function is one that is written in Go, or one that a def defines.
type function struct {
	name     string
	params   []string
	required int

	// Build gets an expression for each of the params, or nil for an optional one that is left out.
	build func(v *evaluator, e *expr, args []*expr) *graph.Node

	source   source
	body     []*statement
	defaults []value // for the optional params
	outer    *frame  // nil if it is defined outside all functions, and so reads the names of the formula that calls it
}

func (f *function) usage() string { return f.name + "(" + strings.Join(f.params, ", ") + ")" }

func (v *evaluator) define(s *statement) *function {
	f := newDefinition(v.source, s)
	for _, param := range s.value.args[f.required:] {
		f.defaults = append(f.defaults, v.evaluate(param.args[0]))
	}
	if v.frame != v.top {
		f.outer = v.frame
	}
	return f
}

func newDefinition(code source, s *statement) *function {
	f := &function{name: s.target.text, source: code, body: s.body}
	for _, param := range s.value.args {
		f.params = append(f.params, param.text)
		if param.kind == name {
			f.required++
		}
	}
	return f
}

func (v *evaluator) call(e *expr) value {
	f := v.callee(e)
	args := v.match(f, e)
	if f.build != nil {
		return value{node: f.build(v, e, args)}
	}
	values := make([]value, len(args))
	for i, arg := range args {
		if arg == nil {
			values[i] = f.defaults[i-f.required]
		} else {
			values[i] = v.evaluate(arg)
		}
	}
	return v.enter(f, e, values)
}

// callee returns the function that a call names. An array of that name does not hide it.
func (v *evaluator) callee(e *expr) *function {
	var known []string
	for f := v.frame; f != nil; f = f.outer {
		if found := f.names[e.text].function; found != nil {
			return found
		}
	}
	if f := v.builtIn(e.text); f != nil {
		return f
	}
	called := v.text(span{e.start, e.start + len(e.text)})
	for f := v.frame; f != nil; f = f.outer {
		for _, s := range definitions(f.lines) {
			known = append(known, s.target.text)
		}
	}
	if slices.Contains(known, e.text) {
		v.fail(e.span, "%s is called before it is defined", called)
	}
	v.fail(e.span, "unknown function %q; %s", called, functionAdvice(e.text, known))
	return nil
}

// functionAdvice says what to write in place of a function that does not exist. Names that are a letter apart often mean
// different functions, as sin and sinh do, so it suggests one only for a slip of the finger.
func functionAdvice(word string, defined []string) string {
	if synonyms[word] != "" {
		return "write " + synonyms[word]
	}
	for _, name := range slices.Concat(defined, slices.Sorted(maps.Keys(functions()))) {
		if !isPrivate(name) && spelling.Mistyped(word, name) {
			return fmt.Sprintf("did you mean %q?", name)
		}
	}
	return "docs/formulas.md lists the functions, and def makes others"
}

// match returns the expression for each of a function's params, or nil for an optional one that is left out.
func (v *evaluator) match(f *function, e *expr) []*expr {
	args := make([]*expr, len(f.params))
	for i, arg := range e.args {
		if arg.kind == keyword {
			if i = slices.Index(f.params, arg.text); i < 0 {
				v.fail(e.span, "%.200s has no argument %.40q", f.usage(), arg.text)
			}
			arg = arg.args[0]
		}
		if i >= len(args) || args[i] != nil {
			v.fail(e.span, "too many arguments for %.200s", f.usage())
		}
		args[i] = arg
	}
	if i := slices.Index(args[:f.required], nil); i >= 0 {
		v.fail(e.span, "%.200s lacks its argument %.40s", f.usage(), f.params[i])
	}
	return args
}

// enter runs the body of a definition. A fault in one from another text is reported at the call.
func (v *evaluator) enter(f *function, e *expr, args []value) (result value) {
	if v.calls >= maxCalls {
		v.fail(e.span, "calls lie more than %d deep within each other, which is the limit; a formula has no recursion", maxCalls)
	}
	inner := &frame{source: f.source, lines: f.body, names: map[string]value{}, outer: cmp.Or(f.outer, v.top)}
	for i, x := range args {
		x.counts = false
		inner.names[f.params[i]] = x
	}
	caller := v.frame
	v.frame = inner
	v.calls++
	failure := attempt(func() {
		v.block(f.body)
		result = v.result(f.body)
	})
	v.frame = caller
	v.calls--
	switch {
	case failure == nil:
		return result
	case f.source == v.source:
		panic(failure)
	case f.source == libraryCode:
		v.fail(e.span, "%s", failure.Cause)
	}
	v.fail(e.span, "at line %d of the part that defines it, %v", failure.Line, failure)
	return value{}
}
