package array

import (
	"bytes"
	"errors"
	"fmt"
	"io"

	"github.com/nograd-go/nograd/internal/option"
)

// ReadText calls read on the content of a text file, which may be gzipped or a
// pipe, and puts the path before any error. Only text whose encoding is known may start with control characters.
func ReadText(path string, encodingKnown bool, read func(io.Reader) error) error {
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
		case !isText(start) && !encodingKnown:
			return option.Errorf("is not text; %s, in UTF-8, with a byte-order mark, or with its {Encoding} named", expected)
		}
		return read(src.limited())
	})
}
