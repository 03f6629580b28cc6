package array

import (
	"fmt"
	"math"
	"slices"
	"strings"
)

// maxValues keeps the size in bytes of any array, with its header, within an
// int.
const maxValues = math.MaxInt / 16

// Size returns the number of values in an array of the given shape.
func Size(shape []int) int {
	size := 1
	for _, n := range shape {
		size *= n
	}
	return size
}

// ValidShape reports whether no axis is negative and [Size] cannot overflow,
// for the shape or for any part of it.
func ValidShape(shape []int) bool {
	size := 1
	for _, n := range shape {
		if n < 0 || n > maxValues/size {
			return false
		}
		size *= max(n, 1)
	}
	return true
}

// Format spells a shape or a position for a message, as in "[1, 28, 28]".
func Format(axes []int) string {
	return strings.ReplaceAll(fmt.Sprint(axes), " ", ", ")
}

// Position returns the coordinates of value i in a C-order array.
func Position(shape []int, i int) []int {
	position := make([]int, len(shape))
	for axis, n := range slices.Backward(shape) {
		position[axis] = i % n
		i /= n
	}
	return position
}
