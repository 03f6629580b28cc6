package array

import (
	"fmt"
	"io/fs"
	"os"
	"runtime/debug"
	"slices"
	"sync"
	"unsafe"
)

// A mapping is a file in memory, as it was when [Map] read it.
type mapping struct {
	path    string
	info    fs.FileInfo
	content []byte
}

func (m mapping) holds(address uintptr) bool {
	return address-addressOf(m.content) < uintptr(len(m.content))
}

func addressOf(memory []byte) uintptr { return uintptr(unsafe.Pointer(unsafe.SliceData(memory))) }

var mappings struct {
	sync.Mutex
	all []mapping
}

func noteMapping(file *os.File, info fs.FileInfo, content []byte) {
	mappings.Lock()
	defer mappings.Unlock()
	mappings.all = append(mappings.all, mapping{file.Name(), info, content})
}

func mappingAt(address uintptr) (mapping, bool) {
	mappings.Lock()
	defer mappings.Unlock()
	for _, m := range mappings.all {
		if m.holds(address) {
			return m, true
		}
	}
	return mapping{}, false
}

// IsMapped reports whether an array lies in a mapped file.
func IsMapped(a Array) bool {
	_, ok := mappingAt(addressOf(Memory(a)))
	return ok
}

// Unmap releases the mapped files in which any of the arrays lie.
// No slice of such a file may be used again, nor passed here again.
func Unmap(arrays ...Array) {
	mappings.Lock()
	defer mappings.Unlock()
	mappings.all = slices.DeleteFunc(mappings.all, func(m mapping) bool {
		wanted := slices.ContainsFunc(arrays, func(a Array) bool { return m.holds(addressOf(Memory(a))) })
		if wanted {
			unmapFile(m.content)
		}
		return wanted
	})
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
	m, ok := mappingAt(addressOf(Memory(a)))
	if !ok {
		return nil
	}
	if now, err := os.Stat(m.path); err == nil && os.SameFile(now, m.info) && (now.Size() != m.info.Size() || !now.ModTime().Equal(m.info.ModTime())) {
		return m.changed()
	}
	return nil
}
