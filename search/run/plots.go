package run

import (
	"io"

	"github.com/nograd-go/nograd/search/run/internal/advice"
	"github.com/nograd-go/nograd/search/run/internal/folder"
)

// A plot is a file of a run, and what draws it after the run has stopped. That is nil if no hook does.
type plot struct {
	name string
	draw func(io.Writer) error
}

func plotOf[T any](name string, hook func(io.Writer, T) error, content func() T) plot {
	if hook == nil {
		return plot{name: name}
	}
	return plot{name, func(w io.Writer) error { return hook(w, content()) }}
}

func (s *searching) plots(h Hooks) []plot {
	curve := plotOf(folder.CurveFile, h.Curve, func() Curve {
		return Curve{s.request.Search.Algorithm, s.task.Func == nil && s.task.Model.Rewards(), s.history}
	})
	return append([]plot{curve}, s.memberPlots(h)...)
}

func (s *sampling) plots(h Hooks) []plot {
	if len(s.seen.names) > 0 && advice.IsNet(s.task) { // Its weights mean nothing one by one.
		h.Corner = nil
	}
	return []plot{plotOf(folder.TraceFile, h.Trace, s.trace), plotOf(folder.CornerFile, h.Corner, s.corner)}
}

func (s *sampling) trace() Trace {
	const maxChains, maxDraws = 4, 150
	c, seen := s.request.Chains, &s.seen
	t := Trace{Algorithm: c.Algorithm, Chains: c.Chains}
	if s.sampler.Draws() == 0 || seen.columns == nil {
		return t
	}
	lines, kept := min(c.Chains, maxChains), int64(len(seen.columns[0][0]))
	t.Name, t.Loss, t.Parameter = seen.names[0], make([][]float64, lines), make([][]float64, lines)
	for k, stride := int64(0), advice.Stride(1, kept, maxDraws); k < kept; k += stride {
		draw := k * seen.columnStride
		t.Steps = append(t.Steps, float64((draw+1)*c.Thin))
		for chain := range lines {
			losses := seen.losses[chain]
			t.Loss[chain] = append(t.Loss[chain], losses[draw*int64(len(losses))/s.sampler.Draws()])
			t.Parameter[chain] = append(t.Parameter[chain], seen.columns[0][chain][k])
		}
	}
	return t
}

func (s *sampling) corner() Corner {
	const most = 6
	n := min(most, len(s.seen.columns))
	return Corner{s.seen.names[:n], s.seen.columns[:n]}
}
