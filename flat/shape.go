package flat

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/nograd-go/nograd/internal/engine/graph"
)

// A Shape is the length of each axis of a row-major array.
type Shape []int

// Size returns the number of values in an array of this shape.
func (s Shape) Size() int { return graph.Size(s) }

// String returns the shape as a model file has it, such as "[1, 28, 28]".
func (s Shape) String() string {
	lengths := make([]string, len(s))
	for i, n := range s {
		lengths[i] = strconv.Itoa(n)
	}
	return "[" + strings.Join(lengths, ", ") + "]"
}

// check returns an error unless a sample may have this shape.
// The error calls the shape by the given noun.
func (s Shape) check(noun string) error {
	if len(s) < 1 || len(s) > maxRank {
		return fmt.Errorf("%s has %d axes; expected 1 to %d", noun, len(s), maxRank)
	}
	for _, n := range s {
		if n < 1 {
			return fmt.Errorf("%s %v has an axis of length %d; expected at least 1", noun, s, n)
		}
	}
	if graph.Exceeds(s, maxValues) {
		return fmt.Errorf("%s %v is too large; the limit is %d values a sample", noun, s, maxValues)
	}
	return nil
}
