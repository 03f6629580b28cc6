package array

import (
	"encoding/binary"
	"errors"
	"fmt"
	"strconv"
	"strings"
)

// A .npy file is the magic string, a version, the length of the header, the
// header as a Python dictionary, and the values. numpy.lib.format defines it.

const (
	npyMagic       = "\x93NUMPY"
	maxHeaderBytes = 1 << 20
	maxAxes        = 64 // as in NumPy 2

	expectedNumbers = "expected float16, float32, float64, integers or bool"
)

func readNPYHeader(src *source) (header, error) {
	var start [len(npyMagic) + 2]byte
	if err := src.readHeader(start[:]); err != nil {
		return header{}, err
	}
	major, minor := start[len(npyMagic)], start[len(npyMagic)+1]
	if major < 1 || major > 3 || minor != 0 {
		return header{}, fmt.Errorf("has .npy format version %d.%d; expected 1.0, 2.0 or 3.0", major, minor)
	}
	var word [4]byte
	field := word[:]
	if major == 1 {
		field = word[:2]
	}
	if err := src.readHeader(field); err != nil {
		return header{}, err
	}
	length := binary.LittleEndian.Uint32(word[:])
	if length > maxHeaderBytes {
		return header{}, fmt.Errorf("has a .npy header of %d bytes; the limit is %d", length, maxHeaderBytes)
	}
	text := make([]byte, length)
	if err := src.readHeader(text); err != nil {
		return header{}, err
	}
	return parseNPYHeader(string(text))
}

// parseNPYHeader parses text such as
//
//	{'descr': '<f4', 'fortran_order': False, 'shape': (3, 2), }
func parseNPYHeader(text string) (header, error) {
	var h header
	s := &scanner{rest: text}
	seen := make(map[string]bool)
	s.list("{", "}", func() {
		key := s.quoted()
		s.expect(":")
		seen[key] = true
		switch key {
		case "descr":
			if s.accept("[") || s.accept("(") {
				s.fail(errors.New("holds a structured array; " + expectedNumbers + ", so save each field on its own"))
			}
			var err error
			h.dtype, err = parseDescr(s.quoted())
			s.fail(err)
		case "fortran_order":
			h.fortran = s.boolean()
		case "shape":
			h.shape = nil
			s.list("(", ")", func() { h.shape = append(h.shape, s.natural()) })
		default:
			s.fail(fmt.Errorf("the .npy header has the key %.20q; expected descr, fortran_order and shape", key))
		}
	})
	s.end()
	for _, key := range []string{"descr", "fortran_order", "shape"} {
		if !seen[key] {
			s.fail(fmt.Errorf("the .npy header lacks the key %q", key))
		}
	}
	if len(h.shape) > maxAxes {
		s.fail(fmt.Errorf("has %d axes; the limit is %d", len(h.shape), maxAxes))
	}
	return h, s.err
}

// otherKinds names NumPy's kinds of element that are not real numbers.
var otherKinds = map[byte]string{
	'O': "Python objects, as rows of unequal length or mixed columns give",
	'c': "complex numbers",
	'S': "strings",
	'U': "strings",
	'M': "dates",
	'm': "time spans",
	'V': "raw bytes, as bfloat16 gives",
}

// parseDescr parses a type string of NumPy's array interface, such as "<f4".
func parseDescr(descr string) (dtype, error) {
	code := strings.TrimLeft(descr, "<>|=")
	switch code {
	case "b1", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "f2", "f4", "f8":
		size, err := strconv.Atoi(code[1:])
		return dtype{code[0], size, size > 1 && descr[0] == '>'}, err
	}
	what := "values of an unsupported type"
	if code != "" && otherKinds[code[0]] != "" {
		what = otherKinds[code[0]]
	}
	return dtype{}, fmt.Errorf("holds %s (dtype %.20q); %s", what, descr, expectedNumbers)
}
