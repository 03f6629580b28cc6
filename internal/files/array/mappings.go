package array

import (
	"fmt"
	"io/fs"
	"os"
	"runtime/debug"
	"sync"
	"unsafe"
)

// A mapping is a file in memory, as it was when [Map] read it.
type mapping struct {
	path  string
	info  fs.FileInfo
	start uintptr
}

var mappings struct {
	sync.Mutex
	all []mapping
}

func noteMapping(file *os.File, info fs.FileInfo, content []byte) {
	mappings.Lock()
	defer mappings.Unlock()
	mappings.all = append(mappings.all, mapping{file.Name(), info, uintptr(unsafe.Pointer(&content[0]))})
}

func mappingAt(address uintptr) (mapping, bool) {
	mappings.Lock()
	defer mappings.Unlock()
	for _, m := range mappings.all {
		if address-m.start < uintptr(m.info.Size()) {
			return m, true
		}
	}
	return mapping{}, false
}

func (m mapping) changed() error {
	return fmt.Errorf("%s: has changed while in use; a large file is read in place, so save new data under another name", m.path)
}

// Fault returns the error behind a panic that came from reading a mapped file
// that has been cut short, and nil for any other. Only a goroutine that has
// called [debug.SetPanicOnFault] gets such a panic.
func Fault(cause any) error {
	if fault, ok := cause.(interface{ Addr() uintptr }); ok {
		if m, ok := mappingAt(fault.Addr()); ok {
			return m.changed()
		}
	}
	return nil
}

// Guard calls do, and returns a [Fault] in it as its error.
func Guard(do func() error) (err error) {
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		if cause := recover(); cause != nil {
			if err = Fault(cause); err == nil {
				panic(cause)
			}
		}
	}()
	return do()
}

// CheckUnchanged returns an error if an array lies in a mapped file that has been written to since.
// A file that has been removed, or replaced by another, still has its values.
func CheckUnchanged(a Array) error {
	m, ok := mappingAt(uintptr(unsafe.Pointer(unsafe.SliceData(Memory(a)))))
	if !ok {
		return nil
	}
	if now, err := os.Stat(m.path); err == nil && os.SameFile(now, m.info) && (now.Size() != m.info.Size() || !now.ModTime().Equal(m.info.ModTime())) {
		return m.changed()
	}
	return nil
}
