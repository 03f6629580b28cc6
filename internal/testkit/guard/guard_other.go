//go:build !unix

package guard

// Slice skips the test: guard pages need mmap.
func Slice[E any](t T, _ int, _ Side) []E {
	t.Skip("no guard pages on this system")
	return nil
}
