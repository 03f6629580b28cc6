package memory

import "golang.org/x/sys/unix"

// preferHugePages spares strided reads of a large buffer most misses of the TLB.
// It is advice, which a system may refuse.
func preferHugePages(memory []byte) { _ = unix.Madvise(memory, unix.MADV_HUGEPAGE) }
