//go:build !amd64

package kernel

func tuned() []*Set { return nil }
