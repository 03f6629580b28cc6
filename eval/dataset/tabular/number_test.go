package tabular

import (
	"math"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

var decimalNumber = regexp.MustCompile(`^[-+]?(\d+\.?|\d*[.,]\d+)([eE][-+]?\d+)?$`)

func checkNumber(t rapid.TB, text string) {
	got, _, ok := parseNumber([]byte(text))
	if ok != decimalNumber.MatchString(text) {
		t.Fatalf("%q: ok is %t", text, ok)
	}
	want, _ := strconv.ParseFloat(strings.Replace(text, ",", ".", 1), 64)
	if ok && math.Float64bits(got) != math.Float64bits(want) {
		t.Fatalf("%q: got %g, want %g", text, got, want)
	}
}

func TestOnlyDecimalNumbersAreRead(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) { checkNumber(t, rapid.StringMatching(`[-+.,eEx_019]{0,6}`).Draw(t, "text")) })
}

func FuzzNumber(f *testing.F) {
	for _, seed := range []string{"", "-0", "+.5", "5.", "1,5e-3", "16777217,0", "1e", "1e+", "0e999", "1e-999", "3.4028236e38", "0x10", "1_0", "inf", "1,"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) { checkNumber(t, text) })
}
