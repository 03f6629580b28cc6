package run

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"math"

	"github.com/nograd-go/nograd/eval/ensemble"
	"github.com/nograd-go/nograd/internal/memory"
	"github.com/nograd-go/nograd/search/mcmc"
)

// diagnosePredictions returns the worst diagnostics among some outputs of some training samples. Chains can agree on the
// loss and yet predict differently. It reports false if there is nothing to judge by.
func (r *Chains) diagnosePredictions(ctx context.Context) (worst mcmc.Diagnostics, ok bool, err error) {
	const samples, outputs, vectors = 8, 2, 1 << 14
	model, draws := r.task.Model, r.sampler.Draws()
	if _, simulates := model.Simulator(); simulates || draws == 0 {
		return worst, false, nil
	}
	file, err := r.draws().open(draws)
	if err != nil {
		return worst, false, err
	}
	defer file.close()
	batch, size := spreadOver(r.task.Train.Data().Len(), samples), model.Output().Size()
	var watched []int
	for sample := range batch {
		for k := range min(size, outputs) {
			watched = append(watched, sample*size+(sample*outputs+k)*max(1, size/(samples*outputs))%size)
		}
	}
	values := make([][][]float64, len(watched)) // by output, chain and draw
	for i := range values {
		values[i] = make([][]float64, r.Config().Chains)
	}
	mean, workspace, vector := ensemble.Mean(model.Model), r.task.Train.NewWorkspace(), make([]float32, model.Len())
	prediction, stride := make([]float32, len(batch)*size), strideFor(draws, int64(max(leastDiagnosed, vectors/r.Config().Chains)))
	for chain := range r.Config().Chains {
		for draw := int64(0); draw < draws; draw += stride {
			if _, err := io.ReadFull(file.from(chain, draw), memory.Bytes(vector)); err != nil || ctx.Err() != nil {
				return worst, false, cmp.Or(err, ctx.Err())
			}
			workspace.BatchOutputs(prediction, vector, batch)
			prediction = mean.AppendProbabilities(prediction[:0], prediction)
			for i, at := range watched {
				values[i][chain] = append(values[i][chain], float64(prediction[at]))
			}
		}
	}
	for _, chains := range values {
		switch d := mcmc.Diagnose(chains); {
		case math.IsNaN(d.BulkESS): // An output may well be constant.
		case !ok:
			worst, ok = d, true
		default:
			worst.RHat, worst.BulkESS = max(worst.RHat, d.RHat), min(worst.BulkESS, d.BulkESS)
		}
	}
	return worst, ok, nil
}

// predictionWarning allows a higher R-hat than for the loss, since it is the worst of many.
func predictionWarning(d mcmc.Diagnostics, chains int) string {
	const mostRHat, leastESS = 1.02, 50 // for each chain
	switch {
	case d.RHat > mostRHat:
		return fmt.Sprintf("the chains predict differently: the R-hat of predictions is %.3f, and should be at most %g", d.RHat, mostRHat)
	case d.BulkESS < float64(leastESS*chains):
		return fmt.Sprintf("the predictions have not mixed enough: their effective sample size is %d, and should be at least %d", int(d.BulkESS), leastESS*chains)
	}
	return ""
}
