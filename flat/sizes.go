package flat

import (
	"fmt"
	"maps"

	"github.com/nograd-go/nograd/internal/engine/formula"
)

// checkSizes finds a product of constants and of parameters at their start that float32 cannot hold, as those of SI units may be.
func (m *Model) checkSizes() error {
	for _, n := range flatten(nil, m.nodes) {
		if l, ok := n.Layer.(Formula); ok {
			if _, err := formula.CheckSizes(l.Code, startValues(l.Params)); err != nil {
				return fmt.Errorf("%s: %w", n.Name, err)
			}
		}
	}
	if m.loss.Code != "" {
		if _, err := formula.CheckSizes(m.loss.Code, startValues(m.loss.Params)); err != nil {
			return fmt.Errorf("the loss: %w", err)
		}
	}
	if m.simulation != nil {
		return m.simulation.checkSizes()
	}
	return nil
}

func (s *simulation) checkSizes() error {
	known := startValues(s.Params)
	for _, part := range s.parts() {
		if *part.code == "" {
			continue
		}
		assigned, err := formula.CheckSizes(*part.code, known)
		if err != nil {
			return s.locate(partError(part.key, err))
		}
		if part.key == "start" { // Its names are constants, unless the step changes them.
			maps.DeleteFunc(assigned, func(name string, _ float64) bool { return s.outlines["step"].Line[name] > 0 })
			known = assigned
		}
	}
	return nil
}

// startValues returns those of the parameters whose entries all start at one number.
func startValues(params []Param) map[string]float64 {
	starts := map[string]float64{}
	for _, p := range params {
		if p.Init == Constant && p.distinct() == 1 {
			starts[p.Name] = valueAt(p.Values, 0, p.Value)
		}
	}
	return starts
}
