// Package checkpoint is the format in which searches and samplers keep their state:
//
//	"nograd checkpoint\n"
//	one line of JSON: {"version": 1, "kind": …, "settings": …}
//	the state's fields, little-endian, in an order that the settings decide
//	the CRC-32 of all that
package checkpoint

import (
	"bytes"
	"encoding"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"os"
)

// Version changes with any change to the fields of any kind. Older versions must stay readable.
const Version = 1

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
	for _, field := range fields {
		if err := binary.Write(summed, binary.LittleEndian, field); err != nil {
			return err
		}
	}
	return binary.Write(w, binary.LittleEndian, sum.Sum32())
}

// Reader holds the fields that have yet to be read.
type Reader struct{ rest []byte }

// Open checks a checkpoint, and decodes its settings.
func Open(data []byte, kind string, settings any) (*Reader, error) {
	body, ok := bytes.CutPrefix(data, []byte(magic))
	if !ok {
		return nil, errors.New("not a nograd checkpoint")
	}
	line, rest, _ := bytes.Cut(body, []byte("\n"))
	var h header
	switch err := json.Unmarshal(line, &h); {
	case err == nil && h.Version > Version:
		return nil, fmt.Errorf("the checkpoint has format version %d, but this nograd reads up to %d; use a newer one", h.Version, Version)
	case err != nil || len(rest) < 4 || crc32.ChecksumIEEE(data[:len(data)-4]) != binary.LittleEndian.Uint32(rest[len(rest)-4:]):
		return nil, ErrDamaged
	case h.Kind != kind:
		return nil, fmt.Errorf("the checkpoint is of kind %q; expected %q", h.Kind, kind)
	case json.Unmarshal(h.Settings, settings) != nil:
		return nil, ErrDamaged
	}
	return &Reader{rest[:len(rest)-4]}, nil
}

// Len returns the number of bytes left, against which to check sizes before memory is taken.
func (r *Reader) Len() int { return len(r.rest) }

// Read fills the next fields.
func (r *Reader) Read(fields ...any) error {
	for _, field := range fields {
		// Decode takes all that it is given for a []bool.
		n, err := binary.Decode(r.rest[:min(len(r.rest), binary.Size(field))], binary.LittleEndian, field)
		if err != nil {
			return ErrDamaged
		}
		r.rest = r.rest[n:]
	}
	return nil
}

// ReadLast is Read for the fields that end the checkpoint.
func (r *Reader) ReadLast(fields ...any) error {
	if r.Read(fields...) != nil || len(r.rest) > 0 {
		return ErrDamaged
	}
	return nil
}

// Load reads a file into a new T, and names the file in any error.
func Load[T any, P interface {
	*T
	encoding.BinaryUnmarshaler
}](path string) (*T, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	state := new(T)
	if err := P(state).UnmarshalBinary(data); err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return state, nil
}

// Reseal returns data with a correct checksum, so that fuzzing reaches past it.
func Reseal(data []byte) []byte {
	body := bytes.Clone(data[:max(0, len(data)-4)])
	return binary.LittleEndian.AppendUint32(body, crc32.ChecksumIEEE(body))
}
