//go:build !(linux || darwin || freebsd || windows)

package folder

func freeBytes(string) (free float64, known bool) { return 0, false }
