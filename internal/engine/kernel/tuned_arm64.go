package kernel

// Every arm64 processor has NEON.
func tuned() []*Set { return []*Set{neon()} }
