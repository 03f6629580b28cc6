package search

import (
	"bytes"
	"io"
	"slices"

	"github.com/nograd-go/nograd/internal/files/atomicfile"
	"github.com/nograd-go/nograd/internal/files/checkpoint"
)

const checkpointKind = "search"

// settings is what a checkpoint needs before its fields can be read.
type settings struct {
	Config
	Lengths [5]int `json:"lengths"` // of the start, Lower, Upper, Frozen and Scale
}

func (s *Strategy) fields() []any {
	return append([]any{&s.space.generation, &s.tally}, s.algorithm.fields()...)
}

func (s *Strategy) write(w io.Writer) error {
	c, start := s.Config(), s.space.start
	head := settings{c, [5]int{len(start), len(c.Lower), len(c.Upper), len(c.Frozen), len(c.Scale)}}
	return checkpoint.Write(w, checkpointKind, head, slices.Concat([]any{start, c.Lower, c.Upper, c.Frozen, c.Scale}, s.fields())...)
}

// MarshalBinary returns a checkpoint: the settings, and all the state.
func (s *Strategy) MarshalBinary() ([]byte, error) {
	var b bytes.Buffer
	err := s.write(&b)
	return b.Bytes(), err
}

// UnmarshalBinary makes s the strategy in a checkpoint. After an error s is unchanged.
func (s *Strategy) UnmarshalBinary(data []byte) error {
	var head settings
	r, err := checkpoint.Open(data, checkpointKind, &head)
	if err != nil {
		return err
	}
	n, c := head.Lengths, head.Config
	if slices.Min(n[:]) < 0 || slices.Max(n[:]) > r.Len() {
		return checkpoint.ErrDamaged
	}
	start := zeros[float32](n[0])
	c.Lower, c.Upper, c.Frozen, c.Scale = zeros[float32](n[1]), zeros[float32](n[2]), zeros[bool](n[3]), zeros[float32](n[4])
	if err := r.Read(start, c.Lower, c.Upper, c.Frozen, c.Scale); err != nil {
		return err
	}
	restored, err := New(start, c)
	if err != nil {
		return err
	}
	if err := r.ReadLast(restored.fields()...); err != nil {
		return err
	}
	if a, ok := restored.algorithm.(interface{ restore() bool }); ok && !a.restore() {
		return checkpoint.ErrDamaged
	}
	*s = *restored
	return nil
}

func zeros[T any](n int) []T {
	if n == 0 {
		return nil
	}
	return make([]T, n)
}

// Save writes a checkpoint to a file. If that fails, or the process is killed, the file stays as it was.
func (s *Strategy) Save(path string) error { return atomicfile.Write(path, s.write) }

// Load reads a checkpoint. [Run] goes on from where that was written, with the
// same bits as if it had never stopped.
func Load(path string) (*Strategy, error) { return checkpoint.Load[Strategy](path) }
