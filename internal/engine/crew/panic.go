package crew

import (
	"fmt"
	"runtime"
	"strings"
)

// PanicError returns a recovered panic as one line that says where it began.
// It must be called from the deferred function.
func PanicError(cause any) error {
	err, ok := cause.(error)
	if !ok {
		err = fmt.Errorf("%v", cause)
	}
	var callers [32]uintptr
	frames := runtime.CallersFrames(callers[:runtime.Callers(3, callers[:])])
	for {
		frame, more := frames.Next()
		if !more || !strings.HasPrefix(frame.Function, "runtime.") && !strings.HasPrefix(frame.Function, "internal/runtime") {
			return fmt.Errorf("panic at %s:%d: %w", frame.File, frame.Line, err)
		}
	}
}
