package array

import (
	"fmt"
	"slices"
	"strings"

	"github.com/nograd-go/nograd/internal/option"
)

const expected = "expected a .npy, .npz or IDX file"

// foreignKinds lists what people take for an array file, by its first bytes.
var foreignKinds = []struct {
	what, advice string
	magics       []string
}{
	{"a zip archive, such as a workbook, a PyTorch .pt file, or a .npz file in gzip or a pipe", "save it as CSV or with numpy.save, and a state_dict with safetensors.torch.save_file", []string{zipMagic, "PK\x05\x06"}},
	{"a Python pickle", "save an array with numpy.save, and a state_dict with safetensors.torch.save_file", []string{"\x80\x02", "\x80\x03", "\x80\x04", "\x80\x05"}},
	{"an HDF5 file", "save the array with numpy.save", []string{"\x89HDF"}},
	{"a MATLAB file", "save the array with numpy.save", []string{"MATLAB "}},
	{"a Parquet file", "save the columns with numpy.save", []string{"PAR1\x15"}},
	{"an image", "stack the images and save them with numpy.save", []string{"\x89PNG", "\xff\xd8\xff"}},
	{"data compressed with bzip2, xz or zstd", "decompress it first", []string{"BZh", "\xfd7zXZ", "\x28\xb5\x2f\xfd"}},
	{"a gzip file", "decompress it once first", []string{gzipMagic}},
	{"a Git LFS pointer", "fetch the data with git lfs pull", []string{"version https://git-lfs"}},
	{"text in the encoding UTF-32", "save a table as UTF-8", []string{"\xff\xfe\x00\x00", "\x00\x00\xfe\xff"}},
	{"a web page", "check the download", []string{"<!DOCTYPE", "<!doctype", "<html"}},
}

// foreignError says what content that is no array seems to be instead.
func foreignError(start []byte, gzipped bool) error {
	verb := "is"
	if gzipped {
		verb = "decompresses to"
	}
	text := string(start)
	switch {
	case text == "" && gzipped:
		return fmt.Errorf("decompresses to nothing; %s", expected)
	case text == "":
		return fmt.Errorf("is empty; %s", expected)
	case strings.HasPrefix(npyMagic, text):
		return fmt.Errorf("is truncated: it ends inside the header, after %d bytes", len(text))
	}
	if i := foreignKind(text); i >= 0 {
		return fmt.Errorf("%s %s; %s, so %s", verb, foreignKinds[i].what, expected, foreignKinds[i].advice)
	}
	if isText(text) {
		return fmt.Errorf("%s text, such as CSV; %s, so read it with numpy.loadtxt and save it with numpy.save", verb, expected)
	}
	return option.Errorf("%s data of an unknown kind, starting with the bytes % .8x; %s, or a table whose {Encoding} is named", verb, start, expected)
}

// foreignKind returns an index into foreignKinds, or -1.
func foreignKind(start string) int {
	for i, kind := range foreignKinds {
		if slices.ContainsFunc(kind.magics, func(magic string) bool { return strings.HasPrefix(start, magic) }) {
			return i
		}
	}
	return -1
}

// isText reports whether start has a UTF-16 byte-order mark, or has no control
// characters but those of white space, and a stray few after its first line.
func isText(start string) bool {
	if strings.HasPrefix(start, "\xff\xfe") || strings.HasPrefix(start, "\xfe\xff") {
		return true
	}
	lines, strays := 0, 0
	for _, c := range []byte(start) {
		switch {
		case c == '\r' || c == '\n':
			lines++
		case c >= ' ' || c == '\t':
		case lines == 0:
			return false
		default:
			strays++
		}
	}
	return strays <= len(start)/32
}
