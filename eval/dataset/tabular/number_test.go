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
	if ok && math.Float32bits(got) != math.Float32bits(float32(want)) {
		t.Fatalf("%q: got %g, want %g", text, got, float32(want))
	}
}

// The hard numbers are those about halfway between two float32 values.
func TestNumbersMatchStrconv(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		low := rapid.Float32().Draw(t, "low")
		half := (float64(low) + float64(math.Nextafter32(low, 0))) / 2
		for digits := range 25 {
			for _, format := range []byte("ef") {
				checkNumber(t, strconv.FormatFloat(half, format, digits, 64))
			}
		}
	})
}

func FuzzNumber(f *testing.F) {
	for _, seed := range []string{"", "-0", "+.5", "5.", "1,5e-3", "16777217,0", "1e", "1e+", "0e999", "1e-999", "3.4028236e38", "0x10", "1_0", "inf", "1,"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) { checkNumber(t, text) })
}
