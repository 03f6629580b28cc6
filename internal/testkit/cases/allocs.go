package cases

import "testing"

// Allocs is [testing.AllocsPerRun] for code that waits on other goroutines. Go
// counts for the whole process, and allocates whenever it starts a thread, so
// this returns the least of three tries.
func Allocs(runs int, f func()) float64 {
	least := testing.AllocsPerRun(runs, f)
	for try := 1; try < 3 && least > 0; try++ {
		least = min(least, testing.AllocsPerRun(runs, f))
	}
	return least
}
