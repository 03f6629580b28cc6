package floats

import "math"

// Within returns the least and the greatest float32 between two bounds. If there is none, both are the nearest to the first.
func Within(lower, upper float64) (least, greatest float32) {
	least, greatest = Above(lower), Below(upper)
	if least > greatest && lower <= upper {
		return float32(lower), float32(lower)
	}
	return least, greatest
}

// Above rounds up to a float32.
func Above(x float64) float32 {
	if nearest := float32(x); float64(nearest) < x {
		return math.Nextafter32(nearest, float32(math.Inf(1)))
	}
	return float32(x)
}

// Below rounds down to a float32.
func Below(x float64) float32 { return -Above(-x) }

// Convert returns the values in another type. Nil stays nil.
func Convert[To, From ~float32 | ~float64](values []From) []To {
	if values == nil {
		return nil
	}
	converted := make([]To, len(values))
	for i, x := range values {
		converted[i] = To(x)
	}
	return converted
}
