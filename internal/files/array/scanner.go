package array

import (
	"fmt"
	"strconv"
	"strings"
)

// A scanner reads the few Python literals of a .npy header. It keeps the first
// error, and accepts nothing after it.
type scanner struct {
	rest string
	err  error
}

// fail records err, which may be nil, unless there is an error already.
func (s *scanner) fail(err error) {
	if s.err == nil {
		s.err = err
	}
}

func (s *scanner) unexpected(want string) {
	found := "its end"
	if s.rest != "" {
		found = fmt.Sprintf("%.24q", strings.TrimSpace(s.rest))
	}
	s.fail(fmt.Errorf("the .npy header is malformed at %s; expected %s", found, want))
}

func (s *scanner) skipSpace() {
	s.rest = strings.TrimLeft(s.rest, " \t\r\n")
}

// accept consumes token if it comes next.
func (s *scanner) accept(token string) (found bool) {
	if s.err != nil {
		return false
	}
	s.skipSpace()
	s.rest, found = strings.CutPrefix(s.rest, token)
	return found
}

func (s *scanner) expect(token string) {
	if !s.accept(token) {
		s.unexpected(strconv.Quote(token))
	}
}

func (s *scanner) end() {
	if s.skipSpace(); s.rest != "" {
		s.unexpected("nothing more")
	}
}

// list calls item for each entry between two brackets. A comma may follow the
// last entry.
func (s *scanner) list(left, right string, item func()) {
	s.expect(left)
	for s.err == nil && !s.accept(right) {
		item()
		if !s.accept(",") {
			s.expect(right)
			return
		}
	}
}

func (s *scanner) quoted() string {
	s.accept("u") // Python 2's mark of a Unicode string
	for _, quote := range []string{`'`, `"`} {
		if !s.accept(quote) {
			continue
		}
		if text, rest, closed := strings.Cut(s.rest, quote); closed {
			s.rest = rest
			return text
		}
		break
	}
	s.unexpected("a quoted string")
	return ""
}

func (s *scanner) boolean() bool {
	if s.accept("True") {
		return true
	}
	if !s.accept("False") {
		s.unexpected("True or False")
	}
	return false
}

func (s *scanner) natural() int {
	s.skipSpace()
	rest := strings.TrimLeft(s.rest, "0123456789")
	n, err := strconv.Atoi(s.rest[:len(s.rest)-len(rest)])
	if err != nil {
		s.unexpected("the length of an axis")
		return 0
	}
	s.rest = strings.TrimPrefix(rest, "L") // Python 2's mark of a long integer
	return n
}
