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
	Dim int `json:"dim"`
}

func (s *Sampler) fields() []any {
	w := s.walkers
	return append([]any{&w.tally, w.data, w.loss, w.squares}, s.algorithm.fields()...)
}

func (s *Sampler) write(w io.Writer) error {
	return checkpoint.Write(w, checkpointKind, settings{s.Config(), s.walkers.dim}, s.fields()...)
}

// MarshalBinary returns a checkpoint: the settings, and all the state.
func (s *Sampler) MarshalBinary() ([]byte, error) {
	var b bytes.Buffer
	err := s.write(&b)
	return b.Bytes(), err
}

// UnmarshalBinary makes s the sampler in a checkpoint. After an error s is unchanged.
func (s *Sampler) UnmarshalBinary(data []byte) error {
	var head settings
	r, err := checkpoint.Open(data, checkpointKind, &head)
	if err != nil {
		return err
	}
	if head.Dim < 1 || head.Chains < 1 || float64(head.Dim)*float64(head.Chains)*float64(head.replicas()) > float64(r.Len()) {
		return checkpoint.ErrDamaged
	}
	restored, err := New([][]float32{make([]float32, head.Dim)}, head.Config)
	if err != nil {
		return err
	}
	if err := r.ReadLast(restored.fields()...); err != nil {
		return err
	}
	if a, ok := restored.algorithm.(interface{ restore() bool }); ok && !a.restore() || restored.Steps() < 0 || restored.Steps() > maxSteps {
		return checkpoint.ErrDamaged
	}
	*s = *restored
	return nil
}

// Save writes a checkpoint to a file. If that fails, or the process is killed, the file stays as it was.
func (s *Sampler) Save(path string) error { return atomicfile.Write(path, s.write) }

// Load reads a checkpoint. [Run] goes on from where that was written, with the
// same bits as if it had never stopped.
func Load(path string) (*Sampler, error) { return checkpoint.Load[Sampler](path) }
