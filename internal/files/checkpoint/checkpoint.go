// Package checkpoint is the format in which searches and samplers keep their state:
//
//	"nograd checkpoint\n"
//	one line of JSON: {"version": 3, "kind": …, "settings": …}
//	the state's fields, little-endian, in an order that the settings decide
//	the CRC-32 of all that
package checkpoint

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"iter"
	"os"
	"reflect"
	"slices"
)

// Version changes with any change to the fields of any kind. Older versions must stay readable.
const Version = 3

const magic = "nograd checkpoint\n"

// ErrDamaged is the error of a checkpoint that is not as it was written.
var ErrDamaged = errors.New("the checkpoint is damaged or incomplete")

type header struct {
	Version  int             `json:"version"`
	Kind     string          `json:"kind"`
	Settings json.RawMessage `json:"settings"`
}

// Write writes a checkpoint. Each field is a pointer to a number of fixed size, or a slice of them.
func Write(w io.Writer, kind string, settings any, fields ...any) error {
	text, err := json.Marshal(settings)
	if err == nil {
		text, err = json.Marshal(header{Version, kind, text})
	}
	if err != nil {
		return err
	}
	sum := crc32.NewIEEE()
	summed := io.MultiWriter(w, sum)
	if _, err := fmt.Fprintf(summed, "%s%s\n", magic, text); err != nil {
		return err
	}
	var buffer []byte
	for _, field := range fields {
		for piece := range pieces(field) {
			if buffer, err = binary.Append(buffer[:0], binary.LittleEndian, piece); err == nil {
				_, err = summed.Write(buffer)
			}
			if err != nil {
				return err
			}
		}
	}
	return binary.Write(w, binary.LittleEndian, sum.Sum32())
}

// pieces cuts up a slice, so that no field is ever copied whole.
func pieces(field any) iter.Seq[any] {
	const most = 1 << 13
	return func(yield func(any) bool) {
		v := reflect.ValueOf(field)
		if v.Kind() != reflect.Slice {
			yield(field)
			return
		}
		for i := 0; i < v.Len() && yield(v.Slice(i, min(v.Len(), i+most)).Interface()); i += most {
		}
	}
}

// Reader holds the fields that have yet to be read.
type Reader struct {
	Version int
	rest    io.LimitedReader
	buffer  []byte
}

// maxHeaderBytes is far more than any settings take.
const maxHeaderBytes = 1 << 20

// Open checks a whole checkpoint, and decodes its settings.
func Open(data *io.SectionReader, kind string, settings any) (*Reader, error) {
	start, err := io.ReadAll(io.NewSectionReader(data, 0, maxHeaderBytes))
	if err != nil {
		return nil, err
	}
	body, ok := bytes.CutPrefix(start, []byte(magic))
	if !ok {
		return nil, errors.New("not a nograd checkpoint")
	}
	line, _, _ := bytes.Cut(body, []byte("\n"))
	first, end := int64(len(magic)+len(line)+1), data.Size()-crc32.Size
	var h header
	switch err := json.Unmarshal(line, &h); {
	case err == nil && h.Version > Version:
		return nil, fmt.Errorf("the checkpoint has format version %d, but this nograd reads up to %d; use a newer one", h.Version, Version)
	case err != nil || end < first:
		return nil, ErrDamaged
	}
	switch err := verify(data, end); {
	case err != nil:
		return nil, err
	case h.Kind != kind:
		return nil, fmt.Errorf("the checkpoint is of kind %q; expected %q", h.Kind, kind)
	case json.Unmarshal(h.Settings, settings) != nil:
		return nil, ErrDamaged
	}
	return &Reader{Version: h.Version, rest: io.LimitedReader{R: io.NewSectionReader(data, first, end-first), N: end - first}}, nil
}

// verify compares the bytes before end with the checksum that follows them.
func verify(data io.ReaderAt, end int64) error {
	sum := crc32.NewIEEE()
	if _, err := io.Copy(sum, io.NewSectionReader(data, 0, end)); err != nil {
		return err
	}
	var stated uint32
	if binary.Read(io.NewSectionReader(data, end, crc32.Size), binary.LittleEndian, &stated) != nil || stated != sum.Sum32() {
		return ErrDamaged
	}
	return nil
}

// Len returns the number of bytes left, against which to check sizes before memory is taken.
func (r *Reader) Len() int64 { return r.rest.N }

// Read fills the next fields.
func (r *Reader) Read(fields ...any) error {
	for _, field := range fields {
		for piece := range pieces(field) {
			size := binary.Size(piece)
			r.buffer = slices.Grow(r.buffer[:0], size)[:size]
			_, err := io.ReadFull(&r.rest, r.buffer)
			if err == nil {
				_, err = binary.Decode(r.buffer, binary.LittleEndian, piece)
			}
			if err != nil {
				return ErrDamaged
			}
		}
	}
	return nil
}

// ReadLast is Read for the fields that end the checkpoint.
func (r *Reader) ReadLast(fields ...any) error {
	if r.Read(fields...) != nil || r.Len() > 0 {
		return ErrDamaged
	}
	return nil
}

// Bytes returns a checkpoint in memory as Open takes it.
func Bytes(data []byte) *io.SectionReader {
	return io.NewSectionReader(bytes.NewReader(data), 0, int64(len(data)))
}

// Load reads a file, and names it in any error. What is not a regular file, such as a pipe, is read into memory first.
func Load[T any](path string, read func(*io.SectionReader) (*T, error)) (*T, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close() //nolint:errcheck // Nothing was written.
	var data *io.SectionReader
	if info, err := file.Stat(); err == nil && info.Mode().IsRegular() {
		data = io.NewSectionReader(file, 0, info.Size())
	} else if all, err := io.ReadAll(file); err != nil {
		return nil, err
	} else {
		data = Bytes(all)
	}
	state, err := read(data)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return state, nil
}
