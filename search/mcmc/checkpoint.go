package mcmc

import (
	"bytes"
	"io"

	"github.com/nograd-go/nograd/internal/files/atomicfile"
	"github.com/nograd-go/nograd/internal/files/checkpoint"
)

const checkpointKind = "mcmc"

// settings is what a checkpoint needs before its fields can be read.
type settings struct {
	Config
	Dim    int    `json:"dim"`
	Whole  int    `json:"whole,omitzero"` // the parameters with the frozen ones, if there is an embedding
	Scaled bool   `json:"scaled,omitzero"`
	Label  string `json:"label,omitzero"`
}

func (s *Sampler) fields() []any {
	w := s.walkers
	fields := append([]any{&w.tally, w.data, w.loss, w.squares}, s.algorithm.fields()...)
	if w.Minibatch {
		fields = append(fields, &w.used)
	}
	return fields
}

// WriteCheckpoint writes what [Sampler.Save] puts in its file.
func (s *Sampler) WriteCheckpoint(w io.Writer) error {
	head, fields := settings{Config: s.Config(), Dim: s.walkers.dim, Label: s.Label}, s.fields()
	if f := s.walkers.embedding; f != nil {
		head.Whole, head.Scaled, fields = len(f.start), f.scale != nil, append([]any{f.start, f.frozen, f.centre, f.scale}, fields...)
	}
	return checkpoint.Write(w, checkpointKind, head, fields...)
}

// MarshalBinary returns a checkpoint: the settings, and all the state.
func (s *Sampler) MarshalBinary() ([]byte, error) {
	var b bytes.Buffer
	err := s.WriteCheckpoint(&b)
	return b.Bytes(), err
}

// UnmarshalBinary makes s the sampler in a checkpoint. After an error s is unchanged.
func (s *Sampler) UnmarshalBinary(data []byte) error {
	restored, err := read(checkpoint.Bytes(data))
	if err == nil {
		*s = *restored
	}
	return err
}

func read(data *io.SectionReader) (*Sampler, error) {
	var head settings
	r, err := checkpoint.Open(data, checkpointKind, &head)
	if err != nil {
		return nil, err
	}
	if head.Dim < 1 || head.Chains < 1 || head.Whole < 0 || int64(head.Whole) > r.Len() || float64(head.Dim)*float64(head.Chains)*float64(head.replicas()) > float64(r.Len()) {
		return nil, checkpoint.ErrDamaged
	}
	s, err := New([][]float32{make([]float32, head.Dim)}, head.Config)
	if err != nil {
		return nil, err
	}
	if head.Whole > 0 {
		start, space := make([]float32, head.Whole), Space{Frozen: make([]bool, head.Whole)}
		if head.Scaled {
			space.Centre, space.Scale = make([]float32, head.Whole), make([]float32, head.Whole)
		}
		if err = r.Read(start, space.Frozen, space.Centre, space.Scale); err == nil {
			s.walkers.embedding, err = space.embed(start)
		}
		if err != nil || space.countFree(head.Whole) != head.Dim {
			return nil, checkpoint.ErrDamaged
		}
		s.walkers.Space = s.walkers.embedding.space()
	}
	fields := s.fields()
	if _, ok := s.algorithm.(*adaptive); ok && r.Version == 1 {
		fields = fields[:len(fields)-1] // It had no pauses.
	}
	if err := r.ReadLast(fields...); err != nil {
		return nil, err
	}
	if a, ok := s.algorithm.(interface{ restore() bool }); ok && !a.restore() || s.Steps() < 0 || s.Steps() > maxSteps || s.Elapsed() < 0 {
		return nil, checkpoint.ErrDamaged
	}
	s.Label = head.Label
	return s, nil
}

// Save writes a checkpoint to a file. If that fails, or the process is killed, the file stays as it was.
func (s *Sampler) Save(path string) error { return atomicfile.Write(path, s.WriteCheckpoint) }

// Load reads a checkpoint. [Run] goes on from where that was written, with the
// same bits as if it had never stopped.
func Load(path string) (*Sampler, error) { return checkpoint.Load(path, read) }
