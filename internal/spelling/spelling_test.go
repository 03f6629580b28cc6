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
