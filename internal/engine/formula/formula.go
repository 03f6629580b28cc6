// Package formula turns users' code into nodes of a graph. The language is a
// subset of Python on one sample's arrays, described in docs/formulas.md. It has
// no loop, branch or import, so a formula always ends and can touch nothing.
package formula

import (
	"fmt"
	"strings"

	"github.com/nograd-go/nograd/internal/engine/graph"
)

// Limits on a formula, which docs/formulas.md states.
const (
	maxBytes    = 64 << 10
	maxDepth    = 100     // of brackets and prefix operators
	maxNodes    = 1 << 18 // in the whole graph
	maxProducts = 1 << 40 // in one matrix product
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
	Scope    Scope
	Averages bool // it may call average

	// Draw, which a simulator sets, returns new standard normal numbers, or else uniform ones.
	Draw func(normal bool, shape []int) *graph.Node

	// Steps, if not zero, is the length of an episode, and lets t be an index.
	Steps int
}

// Result is what a formula computes.
type Result struct {
	Node         *graph.Node
	MultiplyAdds int64                  // of the matrix products for each sample
	Assigned     map[string]*graph.Node // each name's last value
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
	defer catch(&err)
	e := evaluator{Builder: b, Options: options, source: source(code), lines: parse(source(code)), assigned: map[string]*graph.Node{}}
	last := e.run()
	return Result{last, e.multiplyAdds, e.assigned}, nil
}

// An Outline is what can be known of code without the shapes of what it reads.
type Outline struct {
	Assigns []string       // in the order of their first lines
	Line    map[string]int // the last, from 1, that assigns a name
	Reads   map[string]bool
}

// Read checks the code's syntax. Its error is an [*Error].
func Read(code string) (o Outline, err error) {
	defer catch(&err)
	o = Outline{Line: map[string]int{}, Reads: map[string]bool{}}
	var waiting []*expr
	line, counted := 1, 0
	for _, s := range parse(source(code)) {
		line, counted = line+strings.Count(code[counted:s.value.start], "\n"), s.value.start
		if waiting = append(waiting, s.value); s.target != "" {
			if o.Line[s.target] == 0 {
				o.Assigns = append(o.Assigns, s.target)
			}
			o.Line[s.target] = line
		}
	}
	for ; len(waiting) > 0; waiting = waiting[1:] {
		if e := waiting[0]; e != nil {
			o.Reads[e.text], waiting = o.Reads[e.text] || e.kind == name, append(waiting, e.args...)
		}
	}
	return o, nil
}

func catch(err *error) {
	if r := recover(); r != nil {
		e, ok := r.(*Error)
		if !ok {
			panic(r)
		}
		*err = e
	}
}

// source is a formula's code.
type source string

// span is a part of the source, in bytes.
type span struct{ start, end int }

// fail ends [Build] with an error.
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
