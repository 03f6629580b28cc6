//go:build linux || darwin || freebsd

package folder

import "golang.org/x/sys/unix"

// freeBytes returns the room for this user on a folder's disk, if that is known.
func freeBytes(folder string) (free float64, known bool) {
	var disk unix.Statfs_t
	err := unix.Statfs(folder, &disk)
	return float64(disk.Bavail) * float64(disk.Bsize), err == nil && disk.Blocks > 0 // Some network mounts report no size.
}
