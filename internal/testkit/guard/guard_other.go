//go:build !unix

package guard

import "testing"

// Slice skips the test: guard pages need mmap.
func Slice[T any](t testing.TB, _ int, _ Side) []T {
	t.Skip("no guard pages on this system")
	return nil
}
