package formula

import (
	"slices"
	"strings"
	"text/scanner"
)

// A token is a name, a number or a symbol. The end of a statement is "\n", and that of the code is "".
type token struct {
	span
	class rune // scanner.Ident, scanner.Int, scanner.Float, or another for a symbol
	text  string
}

// longSymbols has every prefix of each.
var longSymbols = []string{"**", "**=", "+=", "-=", "*=", "/=", "%=", "@=", "==", "!=", "<=", ">=", "..", "...", "//", "//=", "&&", "||"}

var closers = map[string]string{"(": ")", "[": "]"}

// scan splits the code into tokens, and checks that its brackets match.
func scan(code source) (tokens []token) {
	var s scanner.Scanner
	s.Init(strings.NewReader(string(code)))
	s.Mode, s.Whitespace = scanner.ScanIdents|scanner.ScanFloats, 1<<' '|1<<'\t'|1<<'\r'
	s.Error = func(*scanner.Scanner, string) {} // The parser refuses a bad number or character.
	var open []token
	for class := s.Scan(); class != scanner.EOF; class = s.Scan() {
		t := token{span{s.Offset, s.Pos().Offset}, class, s.TokenText()}
		for slices.Contains(longSymbols, t.text+string(s.Peek())) {
			t.text, t.end = t.text+string(s.Next()), t.end+1
		}
		switch last := len(open) - 1; {
		case t.text == "#":
			for s.Peek() != '\n' && s.Peek() != scanner.EOF {
				s.Next()
			}
			continue
		case t.text == `\` && s.Peek() == '\n':
			s.Next()
			continue
		case t.text == "\n" && last >= 0:
			continue
		case t.text == ";" && last < 0:
			t.text = "\n"
		case closers[t.text] != "":
			open = append(open, t)
		case t.text != ")" && t.text != "]":
		case last < 0:
			code.fail(code.lineAround(t.span), "this %s closes no bracket", t.text)
		case closers[open[last].text] != t.text:
			code.fail(span{open[last].start, t.end}, "%s is closed by %s", open[last].text, t.text)
		default:
			open = open[:last]
		}
		tokens = append(tokens, t)
	}
	if len(open) > 0 {
		code.fail(code.lineAround(open[0].span), "this %s is never closed", open[0].text)
	}
	end := len(strings.TrimRight(string(code), " \t\r\n"))
	return append(tokens, token{span: span{end, end}, text: "\n"}, token{span: span{end, end}})
}
