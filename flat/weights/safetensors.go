package weights

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"

	"github.com/nograd-go/nograd/flat"
	"github.com/nograd-go/nograd/internal/files/floats"
)

// A file is a little-endian uint64, a JSON header of that many bytes, and the tensors' bytes.
const maxHeaderBytes = 16 << 20

var types = map[string]floats.Type{"F32": floats.F32, "F64": floats.F64, "F16": floats.F16, "BF16": floats.BF16}

type entry struct {
	Type    string     `json:"dtype"`
	Shape   flat.Shape `json:"shape"`
	Offsets [2]int64   `json:"data_offsets"`

	tied bool // it shares another's values, so a model may have no place for it
}

// safetensors is an open file. Its entries' offsets count from its start.
type safetensors struct {
	io.ReaderAt
	entries map[string]entry
}

func openSafetensors(r io.ReaderAt, size int64) (safetensors, error) {
	var start [9]byte
	if _, err := r.ReadAt(start[:], 0); err != nil && !errors.Is(err, io.EOF) {
		return safetensors{}, err
	}
	length := binary.LittleEndian.Uint64(start[:])
	switch {
	case start[8] != '{' && (bytes.HasPrefix(start[:], []byte("PK")) || start[0] == 0x80):
		return safetensors{}, errors.New("is a zip or pickle file, as torch.save writes; expected one from safetensors.torch.save_file")
	case start[8] != '{':
		return safetensors{}, errors.New("is not a safetensors file")
	case length > maxHeaderBytes || int64(length) > size-8:
		return safetensors{}, fmt.Errorf("promises a header of %d bytes, but has %d in all; the limit is %d", length, size, maxHeaderBytes)
	}
	f, base := safetensors{r, map[string]entry{}}, 8+int64(length)
	header := json.NewDecoder(io.NewSectionReader(r, 8, int64(length)))
	var metadata any
	_, err := header.Token()
	for err == nil && header.More() {
		var key json.Token
		var e entry
		if key, err = header.Token(); err != nil {
			break
		}
		name, _ := key.(string)
		if name == "__metadata__" {
			err = header.Decode(&metadata)
			continue
		}
		if err = header.Decode(&e); err != nil {
			break
		}
		if _, twice := f.entries[name]; twice {
			return f, fmt.Errorf("has two tensors named %.80q", name)
		}
		if e.Offsets[0] < 0 || e.Offsets[0] > e.Offsets[1] || e.Offsets[1] > size-base {
			return f, fmt.Errorf("is cut short: tensor %.80q lies at bytes %d to %d of %d", name, e.Offsets[0], e.Offsets[1], size-base)
		}
		e.Offsets = [2]int64{base + e.Offsets[0], base + e.Offsets[1]}
		f.entries[name] = e
	}
	if err == nil {
		_, err = header.Token()
	}
	if err != nil {
		return f, fmt.Errorf("has a malformed header: %w", err)
	}
	f.addTied(metadata)
	return f, nil
}

// addTied adds the tensors that safetensors.torch.save_model leaves out, since another holds their values. It names that one under each.
func (f safetensors) addTied(metadata any) {
	notes, _ := metadata.(map[string]any)
	stored := maps.Clone(f.entries)
	for name, note := range notes {
		other, _ := note.(string)
		if _, own := stored[name]; !own && stored[other].Type != "" {
			tied := stored[other]
			tied.tied = true
			f.entries[name] = tied
		}
	}
}

// read fills dst, which has the size of the tensor's shape.
func (f safetensors) read(dst []float32, name string) error {
	e := f.entries[name]
	t, ok := types[e.Type]
	if !ok {
		return fmt.Errorf("tensor %.80q has the type %.20q; expected F32, F64, F16 or BF16", name, e.Type)
	}
	if size := e.Offsets[1] - e.Offsets[0]; size != int64(len(dst))*int64(t.Size()) {
		return fmt.Errorf("tensor %.80q has %d bytes, which is not %v of %s", name, size, e.Shape, e.Type)
	}
	data := make([]byte, len(dst)*t.Size())
	if _, err := f.ReadAt(data, e.Offsets[0]); err != nil {
		return err
	}
	if err := t.Decode(dst, data); err != nil {
		return fmt.Errorf("tensor %.80q: %w", name, err)
	}
	return nil
}

type tensor struct {
	shape  flat.Shape
	values []float32
}

func writeSafetensors(w io.Writer, tensors map[string]tensor, typeName string) error {
	t, ok := types[typeName]
	if !ok {
		return fmt.Errorf("unknown type %q; expected F32, F64, F16 or BF16", typeName)
	}
	names := slices.SortedFunc(maps.Keys(tensors), func(a, b string) int { return cmp.Or(compareNatural(a, b), cmp.Compare(a, b)) })
	header, end := map[string]any{"__metadata__": map[string]string{"format": "pt"}}, int64(0)
	for _, name := range names {
		start := end
		end += int64(len(tensors[name].values) * t.Size())
		header[name] = entry{Type: typeName, Shape: tensors[name].shape, Offsets: [2]int64{start, end}}
	}
	text, err := json.Marshal(header)
	if err != nil {
		return err
	}
	text = append(text, "       "[:-len(text)&7]...) // so that the numbers are aligned
	data := append(binary.LittleEndian.AppendUint64(nil, uint64(len(text))), text...)
	if _, err := w.Write(data); err != nil {
		return err
	}
	for _, name := range names {
		if data, err = t.Append(data[:0], tensors[name].values); err != nil {
			return fmt.Errorf("tensor %s: %w", name, err)
		}
		if _, err := w.Write(data); err != nil {
			return err
		}
	}
	return nil
}
