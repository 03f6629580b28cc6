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
	Lengths [5]int   `json:"lengths"` // of the start, Lower, Upper, Frozen and Scale
	Label   string   `json:"label,omitzero"`
	Ended   bool     `json:"ended,omitzero"`
	Earlier bool     `json:"earlier,omitzero"`
	Variant int      `json:"sites,omitzero"`    // For nodes, that is what it counts.
	Float64 bool     `json:"float64,omitzero"`  // a frame follows the start and the bounds
	Integer bool     `json:"integer,omitzero"`  // Config.Integer follows the scale
	Metrics []string `json:"metrics,omitempty"` // the evaluator's, if the strategy has seen them
}

func (s *Strategy) fields() []any {
	own := []any{&s.space.generation, &s.tally, &s.course, &s.space.repeats, s.space.earlier}
	return slices.Concat(own, s.space.record.fields(), s.method.fields())
}

// WriteCheckpoint writes what [Strategy.Save] puts in its file.
func (s *Strategy) WriteCheckpoint(w io.Writer) error {
	c, start := s.Config(), s.space.start
	head := settings{
		Config: c, Lengths: [5]int{len(start), len(c.Lower), len(c.Upper), len(c.Frozen), len(c.Scale)},
		Label: s.Label, Ended: s.ended, Earlier: s.space.earlier != nil, Variant: s.method.variant(), Float64: s.space.frame != nil,
		Integer: c.Integer != nil,
	}
	if m, ok := s.method.(*measuring); ok {
		head.Metrics = m.base().metrics
	}
	return checkpoint.Write(w, checkpointKind, head, slices.Concat([]any{start, c.Lower, c.Upper, c.Frozen, c.Scale, c.Integer}, s.space.frame.fields(), s.fields())...)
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
	if min(head.Variant, slices.Min(n[:])) < 0 || int64(max(head.Variant, slices.Max(n[:]))) > r.Len() {
		return nil, checkpoint.ErrDamaged
	}
	start := zeros[float32](n[0])
	c.Lower, c.Upper, c.Frozen, c.Scale = zeros[float32](n[1]), zeros[float32](n[2]), zeros[bool](n[3]), zeros[float32](n[4])
	if head.Integer {
		c.Integer = zeros[bool](n[0])
	}
	var f *frame
	if head.Float64 {
		f = emptyFrame(len(start))
	}
	if err := r.Read(append([]any{start, c.Lower, c.Upper, c.Frozen, c.Scale, c.Integer}, f.fields()...)...); err != nil {
		return nil, err
	}
	s, err := newStrategy(start, c, f)
	if err != nil {
		return nil, err
	}
	s.Label, s.ended = head.Label, head.Ended || r.Version == 1
	if head.Earlier {
		s.space.earlier = make([]float32, len(start))
	}
	if m, ok := s.method.(*measuring); ok && head.Metrics != nil && m.base().bind(head.Metrics) != nil {
		return nil, checkpoint.ErrDamaged
	}
	s.method.setVariant(head.Variant)
	if r.Version < checkpoint.Version {
		err = s.readEarlier(r.Version, r.Read)
	} else {
		err = r.Read(s.fields()...)
	}
	if err != nil || r.Len() > 0 || !s.countsAreSound() || !s.method.restore() {
		return nil, checkpoint.ErrDamaged
	}
	return s, nil
}

// countsAreSound reports whether a search could have come to these counts.
func (s *Strategy) countsAreSound() bool {
	const most = 1 << 62 // so that adding to a count cannot overflow
	t := s.tally
	return 0 <= s.Generations() && s.Generations() <= t.Evals && t.Evals < most && t.Elapsed >= 0 && s.space.repeats.isSound()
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
