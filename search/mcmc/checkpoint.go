package mcmc

import (
	"bytes"
	"io"

	"github.com/nograd-go/nograd/internal/files/atomicfile"
	"github.com/nograd-go/nograd/internal/files/checkpoint"
	"github.com/nograd-go/nograd/internal/files/floats"
)

const checkpointKind = "mcmc"

// settings is what a checkpoint needs before its fields can be read.
type settings struct {
	Config
	Dim    int    `json:"dim"`
	Whole  int    `json:"whole,omitzero"` // the parameters with the frozen ones, if there is an embedding
	Scaled bool   `json:"scaled,omitzero"`
	Label  string `json:"label,omitzero"`

	// With a target, the start is float64 and comes with the bounds.
	Target  bool    `json:"target,omitzero"`
	Float64 bool    `json:"float64,omitzero"`
	Bounds  [2]int  `json:"bounds,omitzero"` // their lengths
	Priors  []Prior `json:"priors,omitzero"`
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
	if e := s.walkers.embedding; e != nil {
		sp := e.space
		head.Whole, head.Scaled = len(e.first), sp.Scale != nil
		space := []any{e.first, sp.Frozen, sp.Centre, sp.Scale}
		if e.hasTarget() {
			head.Target, head.Float64, head.Bounds, head.Priors = true, e.precise, [2]int{len(sp.Lower), len(sp.Upper)}, sp.Priors
			space = append(space, e.start, sp.Lower, sp.Upper)
		}
		fields = append(space, fields...)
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
	start, err := head.readSpace(r)
	if err != nil {
		return nil, err
	}
	s, err := newSampler([][]float64{start}, head.Config, head.Float64)
	if err != nil {
		return nil, err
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

// readSpace fills in the Config's, and returns the start.
func (h *settings) readSpace(r *checkpoint.Reader) (start []float64, err error) {
	if h.Whole == 0 {
		return make([]float64, h.Dim), nil
	}
	rounded, sp := make([]float32, h.Whole), Space{Frozen: make([]bool, h.Whole), Priors: h.Priors}
	if h.Scaled {
		sp.Centre, sp.Scale = make([]float32, h.Whole), make([]float32, h.Whole)
	}
	err = r.Read(rounded, sp.Frozen, sp.Centre, sp.Scale)
	if start = floats.Convert[float64](rounded); h.Target && err == nil {
		if h.Bounds[0] != 0 {
			sp.Lower = make([]float64, h.Whole)
		}
		if h.Bounds[1] != 0 {
			sp.Upper = make([]float64, h.Whole)
		}
		err = r.Read(start, sp.Lower, sp.Upper)
	}
	if h.Space = sp; err != nil || sp.countFree(h.Whole) != h.Dim {
		return nil, checkpoint.ErrDamaged
	}
	return start, nil
}

// Save writes a checkpoint to a file. If that fails, or the process is killed, the file stays as it was.
func (s *Sampler) Save(path string) error { return atomicfile.Write(path, s.WriteCheckpoint) }

// Load reads a checkpoint. [Run] goes on from where that was written, with the
// same bits as if it had never stopped.
func Load(path string) (*Sampler, error) { return checkpoint.Load(path, read) }
