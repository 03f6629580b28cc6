package spelling

import (
	"fmt"
	"strconv"
)

// Count spells a number that is not negative, with commas between the thousands.
func Count[N int | int64 | uint64](n N) string {
	s := strconv.FormatUint(uint64(n), 10)
	for i := len(s) - 3; i > 0; i -= 3 {
		s = s[:i] + "," + s[i:]
	}
	return s
}

// Size spells a number of bytes to three digits.
func Size(bytes float64) string {
	units := []string{"bytes", "kB", "MB", "GB", "TB", "PB", "EB"}
	for ; bytes >= 999.5 && len(units) > 1; units = units[1:] {
		bytes /= 1000
	}
	return fmt.Sprintf("%.3g %s", bytes, units[0])
}
