package cli

import (
	"encoding/binary"
	"fmt"

	"github.com/nograd-go/nograd/internal/cli/chart"
)

// More chains or points than these would hide each other.
const maxTracedChains, maxTracedDraws = 4, 400

// saveTrace plots the loss and the first parameter of the assembled draws.
func (r sampleRun) saveTrace() error {
	config := r.sampler.Config()
	loss, err := trace(r.losses(), config.Thin)
	if err != nil {
		return err
	}
	parameter, err := trace(r.draws(), config.Thin)
	if err != nil {
		return err
	}
	for chain := range parameter {
		parameter[chain].Name = fmt.Sprint("chain ", chain)
	}
	figure := chart.Figure{
		Title: config.Algorithm, Label: "steps after warm-up",
		Panels: []chart.Panel{{Label: "loss", Series: loss}, {Label: "parameter 0", Series: parameter}},
	}
	if config.Chains > len(loss) {
		figure.Title += fmt.Sprintf(", %d of %s chains", len(loss), grouped(config.Chains))
	}
	return r.folder.save(traceFile, figure.WritePNG)
}

// trace returns the first value of evenly spaced draws, against their steps.
func trace[T float32 | float64](s series[T], thin int64) ([]chart.Series, error) {
	file, err := s.open(0)
	if err != nil {
		return nil, err
	}
	defer file.close()
	lines := make([]chart.Series, min(s.chains, maxTracedChains))
	for chain := range lines {
		line := &lines[chain]
		for draw := int64(0); draw < file.draws; draw += strideFor(file.draws, maxTracedDraws) {
			var v T
			if err := binary.Read(file.from(chain, draw), binary.LittleEndian, &v); err != nil {
				return nil, err
			}
			line.X, line.Y = append(line.X, float64((draw+1)*thin)), append(line.Y, float64(v))
		}
	}
	return lines, nil
}
