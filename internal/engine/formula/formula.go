// Package formula turns users' code into nodes of a graph. The language is a subset of Python on one sample's
// arrays, described in docs/formulas.md. It has no branch, recursion or import, and the bounds of every loop are
// known when it is built, so a formula always ends and can touch nothing.
package formula

import (
	"fmt"
	"maps"
	"strings"

	"github.com/nograd-go/nograd/internal/engine/graph"
)

// Limits on a formula, which docs/formulas.md states.
const (
	maxBytes    = 64 << 10
	maxDepth    = 100     // of brackets and prefix operators
	maxNodes    = 1 << 18 // in the whole graph
	maxProducts = 1 << 40 // in one matrix product
	maxSteps    = 1 << 24 // of a loop, so that its counter is exact in float32
	maxRepeats  = 1 << 30 // the product of the steps of loops within each other
	maxCalls    = 32      // within each other
)

// A Scope is what a formula can read.
type Scope interface {
	// Value returns nil for an unknown name.
	Value(name string) *graph.Node

	// Names lists those that are worth suggesting.
	Names() []string
}

// Options say where a formula stands.
type Options struct {
	Scope     Scope
	Functions Functions // of an earlier formula, which this one may call too
	Averages  bool      // it may call average
	Draws     *Draws    // if not nil, it may draw random numbers
	NoResult  bool      // only its assignments count, and not its last line

	// Steps, if not zero, is the length of the episode at each step of which it runs. It lets t be an index.
	Steps int
}

// Draws counts the random numbers that a simulator's formulas draw at the start and in one step, so that each has a site of its own.
type Draws struct{ Sites int }

// Functions are those that a formula defines.
type Functions struct{ byName map[string]value }

// Result is what a formula computes.
type Result struct {
	Node         *graph.Node            // the last line's value
	MultiplyAdds int64                  // of the matrix products for each sample
	Assigned     map[string]*graph.Node // each name's last value, which is nil if that is a tuple
	Functions    Functions
}

// An Error is a fault in the code.
type Error struct {
	Line  int    // from 1
	Text  string // at fault; may be empty
	Cause string
}

func (e *Error) Error() string {
	if e.Text == "" {
		return e.Cause
	}
	return fmt.Sprintf("in %q: %s", e.Text, e.Cause)
}

// Build adds the code's nodes to a graph. Its error is an [*Error].
func Build(b *graph.Builder, code string, options Options) (result Result, err error) {
	if failure := attempt(func() { result = build(b, source(code), options) }); failure != nil {
		return Result{}, failure
	}
	return result, nil
}

func build(b *graph.Builder, code source, options Options) Result {
	lines := parse(code)
	checkCalls(code, lines)
	top := &frame{source: code, lines: lines, names: map[string]value{}}
	maps.Copy(top.names, options.Functions.byName)
	v := evaluator{Builder: b, Options: options, frame: top, top: top, repeats: 1}
	v.block(lines)

	result := Result{MultiplyAdds: v.multiplyAdds, Assigned: map[string]*graph.Node{}, Functions: Functions{map[string]value{}}}
	if !options.NoResult {
		result.Node = v.result(lines).array(&v, lines[len(lines)-1].span)
	}
	delete(top.names, lastLine)
	for name, x := range top.names {
		if x.function != nil {
			result.Functions.byName[name] = x
		} else {
			result.Assigned[name] = x.node
		}
	}
	return result
}

// attempt runs f, and returns the error with which it fails, or nil.
func attempt(f func()) (failure *Error) {
	defer func() {
		if r := recover(); r != nil {
			var ok bool
			if failure, ok = r.(*Error); !ok {
				panic(r)
			}
		}
	}()
	f()
	return nil
}

// source is a formula's code.
type source string

// span is a part of the source, in bytes.
type span struct{ start, end int }

// fail ends an [attempt] with an error.
func (s source) fail(at span, format string, args ...any) {
	panic(&Error{Line: 1 + strings.Count(string(s[:at.start]), "\n"), Text: s.text(at), Cause: fmt.Sprintf(format, args...)})
}

// text returns a part of the code, short enough for a message of one line.
func (s source) text(at span) string {
	const most = 60
	text := strings.Join(strings.Fields(string(s[at.start:at.end])), " ")
	if short := fmt.Sprintf("%.*s", most, text); len(short) < len(text) {
		return short + "..."
	}
	return text
}

// lineAround widens a span to its whole line.
func (s source) lineAround(at span) span {
	rest, _, _ := strings.Cut(string(s[at.start:]), "\n")
	return span{strings.LastIndexByte(string(s[:at.start]), '\n') + 1, at.start + len(rest)}
}
