package option

import (
	"errors"
	"fmt"
	"io"
	"strings"
	"testing"
)

func TestEachFrontEndHasItsOwnWords(t *testing.T) {
	inner := Errorf("%w at %q; add {Header yes}", io.EOF, "{Drop} 5%")
	err := fmt.Errorf("a.csv: %w", Errorf("{Drop %d}: %w", 3, inner))
	if want := `a.csv: Drop=3: EOF at "{Drop} 5%"; add Header=yes`; err.Error() != want || !errors.Is(err, io.EOF) {
		t.Errorf("got %v, want %s with its cause", err, want)
	}
	got := Spell(err, func(name, value string) string { return "--" + strings.ToLower(name) + " " + value })
	if want := `a.csv: --drop 3: EOF at "{Drop} 5%"; add --header yes`; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}
