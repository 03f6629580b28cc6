package atomicfile

import (
	"errors"

	"golang.org/x/sys/windows"
)

// isBusy reports whether a rename may have failed because another program, such as a virus scanner, has either file open.
func isBusy(err error) bool {
	return errors.Is(err, windows.ERROR_SHARING_VIOLATION) || errors.Is(err, windows.ERROR_ACCESS_DENIED)
}
