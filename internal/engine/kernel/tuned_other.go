//go:build !amd64 && !arm64

package kernel

func tuned() []*Set { return nil }
