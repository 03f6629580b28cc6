package array

import "encoding/binary"

// An IDX file, as MNIST uses, is two zero bytes, a type code, the number of
// axes, each axis as a uint32, and the values in C order. All is big-endian.

var idxTypes = map[byte]dtype{
	0x08: {'u', 1, false},
	0x09: {'i', 1, false},
	0x0b: {'i', 2, true},
	0x0c: {'i', 4, true},
	0x0d: {'f', 4, true},
	0x0e: {'f', 8, true},
}

func isIDX(start []byte) bool {
	if len(start) < 4 || start[0] != 0 || start[1] != 0 {
		return false
	}
	_, known := idxTypes[start[2]]
	return known && start[3] >= 1 && start[3] <= maxAxes
}

func readIDXHeader(src *source) (header, error) {
	var word [4]byte
	if err := src.readHeader(word[:]); err != nil {
		return header{}, err
	}
	h := header{dtype: idxTypes[word[2]], shape: make([]int, word[3])}
	for axis := range h.shape {
		if err := src.readHeader(word[:]); err != nil {
			return header{}, err
		}
		h.shape[axis] = int(binary.BigEndian.Uint32(word[:]))
	}
	return h, nil
}
