package search

import (
	"bytes"
	"cmp"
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
	Label   string `json:"label,omitzero"`
	Ended   bool   `json:"ended,omitzero"`
	Earlier bool   `json:"earlier,omitzero"`
	Sites   int    `json:"sites,omitzero"` // of nodes
}

func (s *Strategy) fields() []any {
	return append([]any{&s.space.generation, &s.tally, &s.course, s.space.earlier}, s.algorithm.fields()...)
}

// WriteCheckpoint writes what [Strategy.Save] puts in its file.
func (s *Strategy) WriteCheckpoint(w io.Writer) error {
	c, start := s.Config(), s.space.start
	head := settings{c, [5]int{len(start), len(c.Lower), len(c.Upper), len(c.Frozen), len(c.Scale)}, s.Label, s.ended, s.space.earlier != nil, 0}
	if a, ok := s.algorithm.(*nodes); ok {
		head.Sites = len(a.steps)
	}
	return checkpoint.Write(w, checkpointKind, head, slices.Concat([]any{start, c.Lower, c.Upper, c.Frozen, c.Scale}, s.fields())...)
}

// MarshalBinary returns a checkpoint: the settings, and all the state.
func (s *Strategy) MarshalBinary() ([]byte, error) {
	var b bytes.Buffer
	err := s.WriteCheckpoint(&b)
	return b.Bytes(), err
}

// UnmarshalBinary makes s the strategy in a checkpoint. After an error s is unchanged.
func (s *Strategy) UnmarshalBinary(data []byte) error {
	restored, err := read(checkpoint.Bytes(data))
	if err == nil {
		*s = *restored
	}
	return err
}

func read(data *io.SectionReader) (*Strategy, error) {
	var head settings
	r, err := checkpoint.Open(data, checkpointKind, &head)
	if err != nil {
		return nil, err
	}
	n, c := head.Lengths, head.Config
	if min(head.Sites, slices.Min(n[:])) < 0 || int64(max(head.Sites, slices.Max(n[:]))) > r.Len() {
		return nil, checkpoint.ErrDamaged
	}
	start := zeros[float32](n[0])
	c.Lower, c.Upper, c.Frozen, c.Scale = zeros[float32](n[1]), zeros[float32](n[2]), zeros[bool](n[3]), zeros[float32](n[4])
	if err := r.Read(start, c.Lower, c.Upper, c.Frozen, c.Scale); err != nil {
		return nil, err
	}
	s, err := New(start, c)
	if err != nil {
		return nil, err
	}
	if s.ended = head.Ended || r.Version == 1; head.Earlier {
		s.space.earlier = make([]float32, len(start))
	}
	if a, ok := s.algorithm.(*nodes); ok {
		a.steps = zeros[float32](head.Sites)
	}
	if s.Label = head.Label; r.Version == 1 {
		err = s.readVersion1(r.Read)
	} else {
		err = r.Read(s.fields()...)
	}
	if a, ok := s.algorithm.(interface{ restore() bool }); err != nil || r.Len() > 0 || ok && !a.restore() {
		return nil, checkpoint.ErrDamaged
	}
	return s, nil
}

// readVersion1 reads a state that has no course, and in which cmaes has eigenvectors.
func (s *Strategy) readVersion1(read func(...any) error) error {
	if err := read(&s.space.generation, &s.tally); err != nil {
		return err
	}
	s.course.Reach = cmp.Or(s.Config().LearningRate, s.Config().Sigma) * float64(s.space.generation) / 2 // if its budget was spent
	if a, ok := s.algorithm.(*cmaES); ok {
		return a.readVersion1(read)
	}
	return read(s.algorithm.fields()...)
}

func zeros[T any](n int) []T {
	if n == 0 {
		return nil
	}
	return make([]T, n)
}

// Save writes a checkpoint to a file. If that fails, or the process is killed, the file stays as it was.
func (s *Strategy) Save(path string) error { return atomicfile.Write(path, s.WriteCheckpoint) }

// Load reads a checkpoint. [Run] goes on from where that was written, with the
// same bits as if it had never stopped.
func Load(path string) (*Strategy, error) { return checkpoint.Load(path, read) }
