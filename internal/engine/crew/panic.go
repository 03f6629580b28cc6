package crew

import (
	"fmt"
	"runtime"
	"strings"

	"github.com/nograd-go/nograd/internal/files/array"
)

// PanicError returns a recovered panic as one line that says where it began.
// A mapped file that has been cut short is named instead. It must be called from the deferred function.
func PanicError(cause any) error {
	if err := array.Fault(cause); err != nil {
		return err
	}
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
