package flat

import (
	"bytes"
	"fmt"
	"unicode"

	utf "golang.org/x/text/encoding/unicode"
)

// toUTF8 returns the text of a file as UTF-8, or an error if it is not text.
//
// Bytes of a legacy encoding become U+FFFD. That is harmless in a comment, and
// no key, number or name may contain it. The no-break and wide spaces that come
// with pasted text become plain ones.
func toUTF8(data []byte) ([]byte, error) {
	if order, ok := utf16Order(data); ok {
		data, _ = utf.UTF16(order, utf.UseBOM).NewDecoder().Bytes(data) // What does not decode becomes U+FFFD.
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

// utf16Order follows YAML 1.2, section 5.2: UTF-16 starts with a byte-order mark or with ASCII.
func utf16Order(data []byte) (order utf.Endianness, ok bool) {
	if len(data) < 2 || len(data)%2 != 0 {
		return order, false
	}
	starts := func(low, high byte) bool { return high == 0xFE && low == 0xFF || high == 0 && low <= unicode.MaxASCII }
	if starts(data[0], data[1]) {
		return utf.LittleEndian, true
	}
	return utf.BigEndian, starts(data[1], data[0])
}
