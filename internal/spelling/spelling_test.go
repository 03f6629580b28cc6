package spelling

import (
	"strings"
	"testing"
)

func TestNearest(t *testing.T) {
	names := []string{"elu", "relu", "leaky-relu", "pad", "conv1.weight"}
	for word, want := range map[string]string{
		"rleu": "relu", "Leaky_ReLU": "leaky-relu", "padding": "pad", "conv1.wieght": "conv1.weight",
		"softmax": "", "": "", "pad" + strings.Repeat("x", maxBytes): "",
	} {
		if got, ok := Nearest(word, names); got != want || ok != (want != "") {
			t.Errorf("Nearest(%q) = %q, %t; want %q", word, got, ok, want)
		}
	}
}

func TestCount(t *testing.T) {
	for n, want := range map[uint64]string{0: "0", 999: "999", 1000: "1,000", 1<<64 - 1: "18,446,744,073,709,551,615"} {
		if got := Count(n); got != want {
			t.Errorf("Count(%d) = %q, want %q", n, got, want)
		}
	}
}

func TestSize(t *testing.T) {
	for bytes, want := range map[float64]string{
		0: "0 bytes", 999: "999 bytes", 1000: "1 kB", 999_700: "1 MB", 82_854_982: "82.9 MB",
		1e9: "1 GB", 1e12: "1 TB", 1e15: "1 PB", 1e18: "1 EB", 4e19: "40 EB",
	} {
		if got := Size(bytes); got != want {
			t.Errorf("Size(%g) = %q, want %q", bytes, got, want)
		}
	}
}
