package eval

// defaultSpareBytes is what a pool with no memory budget may take beside its workers.
const defaultSpareBytes = 2 << 30

// A budget is the memory that a pool may still take: for caches, for the outputs of frozen layers, and for speed.
type budget struct {
	spare int64

	// coversWorkers is true of a budget that the user has set. Further workspaces then count against it too.
	coversWorkers bool
}

// take reports whether so many bytes are left, and if so counts them as used.
func (b *budget) take(bytes int64) bool {
	if bytes > b.spare {
		return false
	}
	b.spare -= bytes
	return true
}
