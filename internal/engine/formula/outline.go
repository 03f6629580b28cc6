package formula

import (
	"slices"
	"sort"
)

// An Outline is what can be known of code without the shapes of what it reads.
type Outline struct {
	Assigns []string       // in the order of their first lines
	Line    map[string]int // the last, from 1, that assigns a name
	Reads   map[string]bool
}

// Read checks the code's syntax. Its error is an [*Error].
func Read(code string) (Outline, error) {
	var lines []*statement
	if failure := attempt(func() { lines = parse(source(code)) }); failure != nil {
		return Outline{}, failure
	}
	var breaks []int
	for i := range len(code) {
		if code[i] == '\n' {
			breaks = append(breaks, i)
		}
	}
	o := Outline{Line: map[string]int{}, Reads: map[string]bool{}}
	assigns(lines, func(name string, by *statement) {
		if o.Line[name] == 0 {
			o.Assigns = append(o.Assigns, name)
		}
		o.Line[name] = 1 + sort.SearchInts(breaks, by.start)
	})
	o.noteReads(lines, nil)
	return o, nil
}

// noteReads follows the lines into their functions, whose arguments hide the names outside.
func (o Outline) noteReads(lines []*statement, hidden []*expr) {
	reads(lines, func(e *expr) {
		if e.kind == name && !slices.ContainsFunc(hidden, func(arg *expr) bool { return arg.text == e.text }) {
			o.Reads[e.text] = true
		}
	})
	for _, s := range definitions(lines) {
		o.noteReads(s.body, slices.Concat(hidden, s.value.args))
	}
}

// definitions returns the functions that the lines define in their own frame.
func definitions(lines []*statement) (all []*statement) {
	for _, s := range lines {
		switch s.form {
		case define:
			all = append(all, s)
		case loop:
			all = append(all, definitions(s.body)...)
		}
	}
	return all
}

// A callCheck finds, from the text alone, how many expressions a function has once all its calls are written out.
type callCheck struct {
	source
	sizes map[*statement]int // zero while it is being counted
}

// A callScope holds the functions that one frame defines.
type callScope struct {
	byName map[string]*statement
	outer  *callScope
}

// checkCalls refuses recursion, and functions that call each other so often that they would pass the limit on operations.
func checkCalls(code source, lines []*statement) {
	callCheck{code, map[*statement]int{}}.size(lines, nil)
}

func (c callCheck) size(lines []*statement, outer *callScope) int {
	scope := &callScope{map[string]*statement{}, outer}
	for _, s := range definitions(lines) {
		scope.byName[s.target.text] = s
	}
	size := 1
	reads(lines, func(e *expr) {
		size++
		if e.kind != call {
			return
		}
		if size += c.sizeOfCall(e, scope); size > maxWork {
			c.fail(e.span, "with its calls written out, the code has over %d operations, which is the limit", maxNodes)
		}
	})
	return size
}

func (c callCheck) sizeOfCall(e *expr, scope *callScope) int {
	for scope != nil && scope.byName[e.text] == nil {
		scope = scope.outer
	}
	if scope == nil {
		return 0
	}
	s := scope.byName[e.text]
	switch size, met := c.sizes[s]; {
	case !met:
		c.sizes[s] = 0
		c.sizes[s] = c.size(s.body, scope)
	case size == 0:
		c.fail(e.span, "%s calls itself, but a formula has no recursion; write a for loop", c.text(s.target.span))
	}
	return c.sizes[s]
}
