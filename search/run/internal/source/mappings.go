package source

import (
	"sync"

	"github.com/nograd-go/nograd/eval/dataset"
	"github.com/nograd-go/nograd/internal/files/array"
)

// mappings are arrays that lie in mapped files.
type mappings struct {
	sync.Mutex
	arrays []dataset.Array
}

// add ignores the arrays that are not mapped, so that it keeps no memory alive.
func (m *mappings) add(arrays ...dataset.Array) {
	m.Lock()
	defer m.Unlock()
	for _, a := range arrays {
		if array.IsMapped(a) {
			m.arrays = append(m.arrays, a)
		}
	}
}

// release unmaps the files. It may be called on nil, and more than once.
func (m *mappings) release() {
	if m == nil {
		return
	}
	m.Lock()
	defer m.Unlock()
	array.Unmap(m.arrays...)
	m.arrays = nil
}
