package spelling

import (
	"fmt"
	"math/big"
	"strconv"

	"github.com/dustin/go-humanize"
)

// Count spells a number that is not negative, with commas between the thousands.
func Count[N int | int64 | uint64](n N) string {
	return humanize.BigComma(new(big.Int).SetUint64(uint64(n)))
}

// Size spells a number of bytes to three digits. It may be far beyond any integer type.
func Size(bytes float64) string {
	// Rounding comes first, since it may carry into the next prefix. Whatever FormatFloat writes can be parsed.
	rounded, _ := strconv.ParseFloat(strconv.FormatFloat(bytes, 'g', 3, 64), 64)
	value, prefix := humanize.ComputeSI(rounded)
	if prefix == "" {
		return fmt.Sprintf("%.3g bytes", value)
	}
	return fmt.Sprintf("%.3g %sB", value, prefix)
}
