package flat

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"unicode"
	"unicode/utf16"
)

// toUTF8 returns the text of a file as UTF-8, or an error if it is not text.
//
// Bytes of a legacy encoding become U+FFFD. That is harmless in a comment, and
// no key, number or name may contain it. The no-break and wide spaces that come
// with pasted text become plain ones.
func toUTF8(data []byte) ([]byte, error) {
	if order := utf16Order(data); order != nil {
		units := make([]uint16, len(data)/2)
		for i := range units {
			units[i] = order.Uint16(data[2*i:])
		}
		data = []byte(string(utf16.Decode(units)))
	}
	data = bytes.Map(func(r rune) rune {
		if unicode.Is(unicode.Zs, r) {
			return ' '
		}
		return r
	}, data)
	line := 1
	for _, r := range string(data) {
		if r == '\n' {
			line++
		} else if unicode.IsControl(r) && !unicode.IsSpace(r) {
			return nil, &lineError{line, fmt.Errorf("found the control character %U; expected YAML or JSON text in UTF-8 or UTF-16", r)}
		}
	}
	return data, nil
}

// utf16Order returns the byte order of UTF-16 text, or nil for other data. As
// in YAML 1.2, section 5.2, text starts with a byte-order mark or with ASCII.
func utf16Order(data []byte) binary.ByteOrder {
	if len(data) < 2 || len(data)%2 != 0 {
		return nil
	}
	for _, order := range []binary.ByteOrder{binary.LittleEndian, binary.BigEndian} {
		if first := order.Uint16(data); first == 0xFEFF || first <= unicode.MaxASCII {
			return order
		}
	}
	return nil
}
