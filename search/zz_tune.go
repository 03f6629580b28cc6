package search

import (
	"fmt"
	"os"
	"strings"
)

var T = [40]float64{0: 1, 1: 5, 2: 10, 3: 5, 4: 1, 5: 1, 6: 0.3, 7: 0.5, 8: 20,
	10: 1, 11: 0.1, 12: 0.7, 13: 8, 14: 0.3, 15: 0.6, 16: 1, 17: 0.8, 18: 0.7,
	20: 24, 21: 0.75, 22: 0.3, 23: 1, 24: 30, 25: 5, 26: 1, 27: 10, 28: 0.95, 29: 0.2, 30: 0.1, 31: 0.02, 32: 0}

func init() {
	for _, s := range strings.Fields(os.Getenv("NT")) {
		var i int
		var v float64
		fmt.Sscanf(s, "%d=%g", &i, &v)
		T[i] = v
	}
}
