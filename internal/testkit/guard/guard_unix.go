//go:build unix

package guard

import (
	"os"
	"unsafe"

	"golang.org/x/sys/unix"
)

// Slice returns n zeros that touch an inaccessible page on one side, and live until the test ends.
func Slice[E any](t T, n int, side Side) []E {
	page, size := os.Getpagesize(), n*int(unsafe.Sizeof(*new(E)))
	inner := (size/page + 1) * page
	memory, err := unix.Mmap(-1, 0, inner+2*page, unix.PROT_NONE, unix.MAP_ANON|unix.MAP_PRIVATE)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := unix.Munmap(memory); err != nil {
			t.Error(err)
		}
	})
	if err := unix.Mprotect(memory[page:page+inner], unix.PROT_READ|unix.PROT_WRITE); err != nil {
		t.Fatal(err)
	}
	start := page
	if side == After {
		start += inner - size
	}
	return unsafe.Slice((*E)(unsafe.Pointer(&memory[start])), n)
}
