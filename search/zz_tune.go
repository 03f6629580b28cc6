package search

import (
	"fmt"
	"os"
	"strings"
)

var T = [40]float64{0: 1, 1: 4, 2: 20, 3: 3, 4: 1.5, 5: 0.7, 9: 2.5, 19: 1, 33: 0.25, 6: 0.3, 7: 0.5, 8: 20,
	10: 1, 11: 0.15, 12: 0.5, 13: 8, 14: 0.3, 15: 0.6, 16: 0.3, 17: 0.8, 18: 0.8,
	20: 32, 21: 0.5, 22: 0.3, 23: 0.5, 24: 30, 25: 25, 26: 1, 27: 10, 28: 0.95, 29: 1, 30: 0.1, 31: 0.03, 32: 0.1}

func init() {
	for _, s := range strings.Fields(os.Getenv("NT")) {
		var i int
		var v float64
		fmt.Sscanf(s, "%d=%g", &i, &v)
		T[i] = v
	}
}
