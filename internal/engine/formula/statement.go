package formula

import (
	"slices"
	"strings"
)

// A form is a kind of statement.
type form int

// The forms, with the fields that they use.
const (
	bare       form = iota + 1 // a value alone
	assignment                 // of the value to the target: a name, a subscript of one, or a tuple of targets
	returning                  // of the value
	loop                       // the body, for the target in the value, which is a call of range
	define                     // the target, as a function of the value's arguments with that body
)

type statement struct {
	span          // without its body
	form          form
	target, value *expr
	body          []*statement
}

var assignments = []string{"=", "+=", "-=", "*=", "/=", "//=", "%=", "@=", "**="}

func parse(code source) []*statement {
	if len(code) > maxBytes {
		code.fail(span{}, "the code has %d bytes; the limit is %d", len(code), maxBytes)
	}
	p := parser{source: code, tokens: scan(code)}
	p.skipBlanks()
	if p.at("") {
		code.fail(span{}, "the code is empty; its last line is the result")
	}
	var lines []*statement
	first, _ := p.indentation()
	for ; !p.at(""); p.skipBlanks() {
		if indent, begins := p.indentation(); begins && len(indent) > len(first) {
			p.refuseIndentation(lines)
		}
		lines = append(lines, p.statement())
	}
	p.refuseReturns(lines)
	return lines
}

func (p *parser) skipBlanks() {
	for p.take("\n") {
	}
}

// indentation returns the blanks that begin the next token's line, and whether nothing else comes before the token.
func (p *parser) indentation() (indent string, begins bool) {
	at := p.tokens[0].span
	before := string(p.source[p.lineAround(at).start:at.start])
	rest := strings.TrimLeft(before, " \t\r")
	return before[:len(before)-len(rest)], rest == ""
}

func (p *parser) refuseIndentation(before []*statement) {
	line := p.lineAround(p.tokens[0].span)
	if before[len(before)-1].body != nil {
		p.fail(line, "this line's indentation is that of no line above it")
	}
	p.fail(line, "this line is indented; to go on with the line before, put brackets around both")
}

func (p *parser) refuseReturns(lines []*statement) {
	for _, s := range lines {
		if s.form == returning {
			p.fail(s.span, "return can only end a function; elsewhere leave it out, since the last line is the result")
		}
	}
}

func (p *parser) statement() *statement {
	start := p.tokens[0].start
	if p.at("for", "def") {
		return p.compound()
	}
	s := &statement{form: bare}
	if p.take("return") {
		s.form = returning
	}
	s.value = p.expressions()
	if s.form == bare && p.at(assignments...) {
		operator := strings.TrimSuffix(p.next().text, "=")
		s.form, s.target = assignment, s.value
		p.checkTarget(s.target, operator == "")
		if s.value = p.expressions(); operator != "" {
			s.value = p.made(start, binary, operator, s.target, s.value)
		}
	}
	s.span = span{start, p.end}
	p.endLine()
	return s
}

func (p *parser) endLine() {
	if !p.take("\n") {
		p.unexpected("an operator, or a new line, which YAML keeps only after code: |")
	}
}

// expressions reads one, or several that commas make a tuple of.
func (p *parser) expressions() *expr {
	start, first := p.tokens[0].start, p.expression()
	if !p.at(",") {
		return first
	}
	items := []*expr{first}
	for p.take(",") && !p.at("\n", "=") {
		items = append(items, p.expression())
	}
	return p.made(start, tuple, "", items...)
}

func (p *parser) checkTarget(target *expr, unpacks bool) {
	switch {
	case target.kind == tuple && unpacks:
		for _, item := range target.args {
			p.checkTarget(item, true)
		}
	case target.kind == subscript && target.args[0].kind == subscript:
		p.fail(p.lineAround(target.span), "to assign to an element, give all its indices at once, as in a[i, j] = ...")
	case target.kind != name && (target.kind != subscript || target.args[0].kind != name):
		p.fail(p.lineAround(target.span), "only a name, or an element of one, can be assigned to")
	}
}

// compound reads a loop or a function.
func (p *parser) compound() *statement {
	indent, _ := p.indentation()
	keyword, s := p.next(), new(statement)
	if !p.atName() {
		p.unexpected("a name")
	}
	if keyword.text == "for" {
		p.loopHeader(s)
	} else {
		p.functionHeader(s)
	}
	s.span = span{keyword.start, p.end}
	if !p.take(":") {
		p.unexpected("a colon")
	}
	if p.blocks++; p.blocks > maxBlocks {
		p.fail(s.span, "loops and functions lie more than %d deep within each other, which is the limit", maxBlocks)
	}
	if p.at("\n") {
		s.body = p.indented(indent)
	} else {
		s.body = p.restOfLine()
	}
	p.blocks--
	switch last := len(s.body) - 1; {
	case last < 0:
		p.fail(s.span, "expected indented lines after this one")
	case s.form == define:
		p.refuseReturns(s.body[:last])
	default:
		p.refuseReturns(s.body)
	}
	return s
}

const maxBlocks = 20

func (p *parser) loopHeader(s *statement) {
	s.form, s.target = loop, p.atom()
	if p.take("in") {
		s.value = p.expression()
	}
	if s.value == nil || s.value.kind != call || s.value.text != "range" || len(s.value.args) == 0 || len(s.value.args) > 3 {
		p.fail(p.lineAround(s.target.span), "a loop counts with one name, as in for i in range(n) or range(start, stop, step); index arrays with that")
	}
}

func (p *parser) functionHeader(s *statement) {
	s.form, s.target = define, p.atom()
	if !p.take("(") {
		p.unexpected("the arguments, in brackets")
	}
	s.value = p.made(s.target.start, call, s.target.text, p.items(")", p.argument)...)
	for i, arg := range s.value.args {
		earlier := s.value.args[:i]
		twice := slices.ContainsFunc(earlier, func(e *expr) bool { return e.text == arg.text })
		if arg.kind != name && arg.kind != keyword || twice || arg.kind == name && i > 0 && earlier[i-1].kind == keyword {
			p.fail(p.lineAround(arg.span), "expected a name of its own for each argument, and those with defaults last")
		}
	}
}

// indented reads the lines that lie deeper than the outer indentation.
func (p *parser) indented(outer string) (lines []*statement) {
	p.skipBlanks()
	own, _ := p.indentation()
	for ; !p.at(""); p.skipBlanks() {
		indent, begins := p.indentation()
		if begins && len(indent) <= len(outer) || len(own) <= len(outer) {
			break
		}
		if begins && len(indent) < len(own) {
			p.fail(p.lineAround(p.tokens[0].span), "this line's indentation is that of no line above it")
		}
		if begins && indent != own {
			p.refuseIndentation(lines)
		}
		lines = append(lines, p.statement())
	}
	return lines
}

// restOfLine reads the statements, between semicolons, that follow a colon.
func (p *parser) restOfLine() (lines []*statement) {
	for begins := false; !begins && !p.at(""); _, begins = p.indentation() {
		lines = append(lines, p.statement())
		p.skipBlanks()
	}
	return lines
}

// assigns calls visit for each name that the statements assign in their own frame, which the counters of loops are not among.
func assigns(lines []*statement, visit func(name string, by *statement)) {
	var target func(e *expr, by *statement)
	target = func(e *expr, by *statement) {
		switch e.kind {
		case name:
			visit(e.text, by)
		case subscript:
			target(e.args[0], by)
		default:
			for _, item := range e.args {
				target(item, by)
			}
		}
	}
	for _, s := range lines {
		switch s.form {
		case assignment:
			target(s.target, s)
		case loop:
			assigns(s.body, visit)
		}
	}
}

// reads calls visit for each expression that the statements evaluate, and for all its parts. It leaves out the bodies of functions.
func reads(lines []*statement, visit func(*expr)) {
	var waiting []*expr
	for _, s := range lines {
		if s.form == loop {
			reads(s.body, visit)
		}
		switch s.form {
		case define, loop:
			waiting = append(waiting, slices.DeleteFunc(slices.Clone(s.value.args), func(e *expr) bool { return s.form == define && e.kind == name })...)
		case assignment:
			waiting = append(append(waiting, s.value), indicesOf(s.target)...)
		default:
			waiting = append(waiting, s.value)
		}
	}
	for ; len(waiting) > 0; waiting = waiting[1:] {
		if e := waiting[0]; e != nil {
			visit(e)
			waiting = append(waiting, e.args...)
		}
	}
}

// indicesOf returns the subscripts among the targets of an assignment, since those read their arrays and indices.
func indicesOf(target *expr) (subscripts []*expr) {
	if target.kind == subscript {
		return []*expr{target}
	}
	for _, item := range target.args {
		subscripts = append(subscripts, indicesOf(item)...)
	}
	return subscripts
}
