package array

import (
	"bytes"
	"io"
	"os"
	"strings"
)

// A Kind says which reader a file needs.
type Kind int

const (
	Unknown Kind = iota // a pipe, which a look would consume, or what cannot be read
	Binary              // for [Read]
	CIFAR               // for [ReadCIFAR]
	Text                // for [ReadText]
)

// KindOf looks at the start of a file. A CIFAR-10 batch has no mark, so it is
// whatever is named *.bin or *.bin.gz and is no other array.
func KindOf(path string) Kind {
	if _, key := splitKey(path); key != "" {
		return Binary
	}
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() {
		return Unknown
	}
	var start []byte
	err := withFile(path, func(r io.Reader) error {
		src, err := newSource(r)
		if err == nil {
			start = src.start
		}
		return err
	})
	bin := strings.HasSuffix(strings.TrimSuffix(strings.ToLower(path), ".gz"), ".bin")
	switch {
	case err != nil || len(start) == 0:
		return Unknown
	case bytes.HasPrefix(start, []byte(npyMagic)):
		return Binary
	case bin && isIDX(start): // So starts a dark image of class 0, too.
		if _, _, err := ReadCIFAR(path); err != nil {
			return Binary
		}
		return CIFAR
	case bin:
		return CIFAR
	case isText(string(start)) && foreignKind(string(start)) < 0:
		return Text
	}
	return Binary
}
