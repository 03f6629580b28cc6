package formula

import (
	"slices"
	"strings"
	"text/scanner"
)

// kind is a kind of expression.
type kind int

// The kinds of expression, with what their text and args are.
const (
	number    kind = iota + 1 // its digits
	name                      // the name
	word                      // None, True, False or ...
	unary                     // the operator; its operand
	binary                    // the operator; two operands
	call                      // the function; its arguments
	keyword                   // the argument's name; its value
	list                      // the items
	tuple                     // the items
	subscript                 // the array, then its indices
	slice                     // start, stop and step, each of which may be nil
	transpose                 // the array
)

type expr struct {
	span
	kind kind
	text string
	args []*expr
}

// levels lists the operators from the loosest to the tightest. Only ** binds more tightly.
var levels = []struct {
	operators []string
	prefix    bool
}{
	{operators: []string{"or"}},
	{operators: []string{"and"}},
	{operators: []string{"not"}, prefix: true},
	{operators: comparisons},
	{operators: []string{"+", "-"}},
	{operators: []string{"*", "/", "//", "%", "@"}},
	{operators: []string{"-", "+"}, prefix: true},
}

var (
	comparisons = []string{"<", "<=", ">", ">=", "==", "!="}
	words       = []string{"None", "True", "False", "..."}
)

// foreign says what to write in place of Python, and other habits, that the language lacks.
var foreign = map[string]string{
	"^": "write ** for a power",
	"&": `write "and"`, "&&": `write "and"`,
	"|": `write "or"`, "||": `write "or"`,
	"~": `write "not"`, "!": `write "not"`,
	"if": noBranches, "elif": noBranches, "else": noBranches, "?": noBranches,
	"for": onlyRange, "while": onlyRange,
	"def": "def must begin a line", "lambda": "write def to define a function", "import": "a formula cannot import; write exp(x) for np.exp(x)",
	"return": "return must begin a line",
}

const (
	noBranches = "a formula has no branches; write where(test, a, b)"
	onlyRange  = "the only loop is for i in range(n), at the start of a line"
)

// IsName reports whether a formula can use the text as a name.
func IsName(text string) bool {
	var s scanner.Scanner
	s.Init(strings.NewReader(text))
	s.Mode, s.Error = scanner.ScanIdents, func(*scanner.Scanner, string) {}
	return s.Scan() == scanner.Ident && s.TokenText() == text && !reserved(text)
}

func reserved(text string) bool {
	return foreign[text] != "" || slices.Contains(words, text) || text == "and" || text == "or" || text == "not"
}

type parser struct {
	source
	tokens []token // that are still to come
	end    int     // of the last one taken
	depth  int     // of brackets and prefix operators
	blocks int     // loops and functions that are open
}

func (p *parser) at(texts ...string) bool { return slices.Contains(texts, p.tokens[0].text) }

func (p *parser) next() token {
	t := p.tokens[0]
	p.tokens, p.end = p.tokens[1:], t.end
	return t
}

func (p *parser) take(text string) bool {
	found := p.at(text)
	if found {
		p.next()
	}
	return found
}

func (p *parser) atName() bool {
	return p.tokens[0].class == scanner.Ident && !reserved(p.tokens[0].text)
}

// unexpected refuses the next token.
func (p *parser) unexpected(expected string) {
	t := p.tokens[0]
	switch line := p.lineAround(t.span); {
	case foreign[t.text] != "":
		p.fail(line, "%s", foreign[t.text])
	case t.text == "\n":
		p.fail(line, "the line ends too soon; expected %s", expected)
	default:
		p.fail(line, "found %q; expected %s", p.text(t.span), expected)
	}
}

// made returns an expression that ends with the last token taken.
func (p *parser) made(start int, k kind, text string, args ...*expr) *expr {
	return &expr{span{start, p.end}, k, text, args}
}

func (p *parser) expression() *expr { return p.nested(0) }

// nested is operation for an operand that lies within another.
func (p *parser) nested(level int) *expr {
	if p.depth++; p.depth > maxDepth {
		p.fail(p.lineAround(p.tokens[0].span), "nested more than %d deep, which is the limit", maxDepth)
	}
	defer func() { p.depth-- }()
	return p.operation(level)
}

// operation reads operators of that level, and tighter ones.
func (p *parser) operation(level int) *expr {
	start := p.tokens[0].start
	if level == len(levels) {
		e := p.postfix()
		if p.take("**") {
			e = p.made(start, binary, "**", e, p.nested(level-1))
		}
		return e
	}
	l := levels[level]
	if l.prefix && p.at(l.operators...) {
		return p.made(start, unary, p.next().text, p.nested(level))
	}
	e := p.operation(level + 1)
	for !l.prefix && p.at(l.operators...) {
		e = p.made(start, binary, p.next().text, e, p.operation(level+1))
		if slices.Contains(comparisons, e.text) && p.at(comparisons...) {
			p.fail(p.lineAround(e.span), `comparisons do not chain; write "a < b and b < c"`)
		}
	}
	return e
}

func (p *parser) postfix() *expr {
	start := p.tokens[0].start
	for e := p.atom(); ; {
		switch {
		case e.kind == name && p.take("("):
			e = p.made(start, call, e.text, p.items(")", p.argument)...)
		case p.take("["):
			e = p.made(start, subscript, "", append([]*expr{e}, p.items("]", p.index)...)...)
		case !p.take("."):
			return e
		case p.take("T"):
			e = p.made(start, transpose, "", e)
		case p.atName():
			attribute := p.next().text
			if functions()[attribute] != nil {
				p.fail(span{start, p.end}, "there are no modules or methods; write %s(...)", attribute)
			}
			p.fail(span{start, p.end}, "the only attribute is .T; len(x) gives the length of the first axis")
		default:
			p.unexpected("T after the dot")
		}
	}
}

func (p *parser) atom() *expr {
	switch t := p.tokens[0]; {
	case t.class == scanner.Int || t.class == scanner.Float:
		return p.made(t.start, number, p.next().text)
	case p.at(words...):
		return p.made(t.start, word, p.next().text)
	case p.atName():
		return p.made(t.start, name, p.next().text)
	case p.take("["):
		return p.made(t.start, list, "", p.items("]", p.expression)...)
	case p.take("("):
		if p.take(")") {
			return p.made(t.start, tuple, "")
		}
		first := p.expression()
		if p.take(")") {
			return first
		}
		if !p.take(",") {
			p.unexpected("an operator or )")
		}
		return p.made(t.start, tuple, "", append([]*expr{first}, p.items(")", p.expression)...)...)
	}
	p.unexpected("a number, a name or a bracket")
	return nil
}

// items reads up to and including a closing bracket.
func (p *parser) items(closer string, item func() *expr) (items []*expr) {
	for !p.take(closer) {
		if items = append(items, item()); !p.take(",") && !p.at(closer) {
			p.unexpected("an operator, a comma or " + closer)
		}
	}
	return items
}

func (p *parser) argument() *expr {
	e := p.expression()
	if e.kind == name && p.take("=") {
		return p.made(e.start, keyword, e.text, p.expression())
	}
	return e
}

func (p *parser) index() *expr {
	start, parts := p.tokens[0].start, make([]*expr, 3)
	for i := range parts {
		if !p.at(":") && (i == 0 || !p.at(",", "]")) {
			parts[i] = p.expression()
		}
		if i == 0 && !p.at(":") {
			return parts[0]
		}
		if i == 2 || !p.take(":") {
			break
		}
	}
	return p.made(start, slice, "", parts...)
}
