package array

import (
	"bytes"
	"errors"
	"fmt"
	"io"
)

// ReadText calls read on the content of a text file, which may be gzipped or a
// pipe, and puts the path before any error.
func ReadText(path string, read func(io.Reader) error) error {
	return withFile(path, func(r io.Reader) error {
		const expected = "expected a table as text, such as CSV"
		src, err := newSource(r)
		if err != nil {
			return err
		}
		start := string(src.start)
		switch kind := foreignKind(start); {
		case start == "":
			return errors.New("is empty; " + expected)
		case bytes.HasPrefix(src.start, []byte(npyMagic)) || isIDX(src.start):
			return errors.New("is an array, which has no named columns; " + expected)
		case kind >= 0:
			return fmt.Errorf("is %s; %s", foreignKinds[kind].what, expected)
		case !isText(start):
			return fmt.Errorf("is not text; %s, in UTF-8 or in UTF-16 with a byte-order mark", expected)
		}
		return read(src.limited())
	})
}
