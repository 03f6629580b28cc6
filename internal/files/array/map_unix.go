//go:build unix

package array

import (
	"os"
	"syscall"
)

// mapFile returns the file's content, which stays valid after the file is closed.
func mapFile(file *os.File, size int) ([]byte, error) {
	return syscall.Mmap(int(file.Fd()), 0, size, syscall.PROT_READ, syscall.MAP_SHARED)
}

func unmapFile(content []byte) {
	_ = syscall.Munmap(content) // It fails only for memory that mapFile did not return.
}
