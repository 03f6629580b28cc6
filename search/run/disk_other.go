//go:build !(linux || darwin || freebsd || windows)

package run

func freeBytes(string) (free float64, known bool) { return 0, false }
