package run

import (
	"encoding/binary"
	"io"
)

// More chains or points than these would hide each other.
const maxTracedChains, maxTracedDraws = 4, 400

// A Trace is evenly spaced draws of the first few chains.
type Trace struct {
	Steps           []float64   // after warm-up
	Loss, Parameter [][]float64 // by chain; the parameter is the first
}

func (r *Chains) saveTrace(h Hooks) (err error) {
	if h.Trace == nil {
		return r.store.remove(TraceFile) // which would be out of date
	}
	var t Trace
	draws := r.sampler.Draws()
	stride := strideFor(draws, maxTracedDraws)
	for draw := int64(0); draw < draws; draw += stride {
		t.Steps = append(t.Steps, float64((draw+1)*r.Config().Thin))
	}
	if t.Loss, err = r.losses().trace(stride); err != nil {
		return err
	}
	if t.Parameter, err = r.draws().trace(stride); err != nil {
		return err
	}
	return r.store.save(TraceFile, func(w io.Writer) error { return h.Trace(w, t) })
}

// trace returns the first value of every so many draws.
func (s series[T]) trace(stride int64) ([][]float64, error) {
	file, err := s.open(0)
	if err != nil {
		return nil, err
	}
	defer file.close()
	lines := make([][]float64, min(s.chains, maxTracedChains))
	for chain := range lines {
		for draw := int64(0); draw < file.draws; draw += stride {
			var v T
			if err := binary.Read(file.from(chain, draw), binary.LittleEndian, &v); err != nil {
				return nil, err
			}
			lines[chain] = append(lines[chain], float64(v))
		}
	}
	return lines, nil
}
