//go:build !unix

package cluster

import "io/fs"

// checkPrivate has no owner or mode to look at. On Windows a file inherits the access list of the user's own AppData folder.
func checkPrivate(fs.FileInfo) error { return nil }
