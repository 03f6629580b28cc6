package flat

import (
	"bytes"
	"fmt"
	"unicode"

	utf "golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// toUTF8 returns the text of a file as UTF-8, or an error if it is not text.
//
// Bytes of a legacy encoding become U+FFFD. That is harmless in a comment, and
// no key, number or name may contain it. The no-break and wide spaces that come
// with pasted text become plain ones.
func toUTF8(data []byte) ([]byte, error) {
	data, _, _ = transform.Bytes(utf.BOMOverride(transform.Nop), data) // It does not fail: what does not decode becomes U+FFFD.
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
			return nil, &lineError{line, fmt.Errorf("found the control character %U; expected YAML or JSON text in UTF-8, or in UTF-16 with a byte-order mark", r)}
		}
	}
	return data, nil
}
