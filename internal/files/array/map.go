package array

import (
	"io"
	"math"
	"os"
	"unsafe"
)

// minMappedBytes is the size below which a copy costs little, and is safe from changes to the file.
const minMappedBytes = 16 << 20

// Map is like [Read], but maps a large file into memory if its values need no
// conversion. They are then read-only, and follow any change to the file.
//
// Only [Unmap] undoes a mapping, because the garbage collector cannot tell when
// the last slice of it has gone.
func Map(path string) (Array, error) {
	return readFile(path, func(r io.Reader) (Array, error) {
		src, h, err := open(r)
		if err != nil {
			return Array{}, err
		}
		return mapOrRead(src, h)
	})
}

func mapOrRead(src *source, h header) (Array, error) {
	if a, ok := mapValues(src, h); ok {
		return a, nil
	}
	return readArray(src, h)
}

// mapValues leaves src as it is, so that whatever cannot be mapped can still be read, or refused.
func mapValues(src *source, h header) (Array, bool) {
	if src.file == nil || src.gzipped || h.fortran {
		return Array{}, false
	}
	outer, _, size := src.file.Outer()
	file, ok := outer.(*os.File)
	floats := h.dtype == nativeDtype[float32]() && src.offset%4 == 0
	if !ok || !floats && h.dtype != nativeDtype[uint8]() ||
		h.dataBytes() < minMappedBytes || size != src.offset+h.dataBytes() || size > math.MaxInt {
		return Array{}, false
	}
	info, err := file.Stat()
	if err != nil {
		return Array{}, false
	}
	content, err := mapFile(file, int(size))
	if err != nil { // Some file systems cannot map.
		return Array{}, false
	}
	noteMapping(file, info, content)
	data := content[src.offset:]
	if floats {
		return Array{Shape: h.shape, Floats: unsafe.Slice((*float32)(unsafe.Pointer(&data[0])), len(data)/4)}, true
	}
	return Array{Shape: h.shape, Bytes: data}, true
}
