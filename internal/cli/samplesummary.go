package cli

import (
	"bufio"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math"

	"github.com/nograd-go/nograd/search"
	"github.com/nograd-go/nograd/search/mcmc"
)

// reasonSteps is why a sampler stops, unless it is interrupted.
const reasonSteps search.Reason = "steps"

// These bound the memory and time of a summary, however long the run.
const (
	maxDiagnosed   = 1 << 20 // losses of all chains,
	leastDiagnosed = 16      // unless that leaves a chain fewer than these
	maxScored      = 100     // vectors
)

// sampleSummary is the content of a sampler's summary.json.
type sampleSummary struct {
	Loss jsonFloat `json:"loss"`
	testScore
	TestVectors     int64         `json:"test_vectors,omitzero"`
	Acceptance      jsonFloat     `json:"acceptance"`
	BulkESS         jsonFloat     `json:"ess_bulk"`
	TailESS         jsonFloat     `json:"ess_tail"`
	RHat            jsonFloat     `json:"rhat"`
	DiagnosticsThin int64         `json:"diagnostics_thin"`
	Warning         string        `json:"warning,omitzero"`
	Chains          int           `json:"chains"`
	Draws           int64         `json:"draws"`
	Steps           int64         `json:"steps"`
	Evals           int64         `json:"evals"`
	Seconds         float64       `json:"seconds"`
	Reason          search.Reason `json:"reason"`
}

// summarise reads the assembled draws. After Ctrl-C it leaves out the held-out score.
func (r sampleRun) summarise(ctx context.Context, e evaluators) (sampleSummary, error) {
	config, draws := r.sampler.Config(), r.sampler.Draws()
	thin := strideFor(draws, int64(max(leastDiagnosed, maxDiagnosed/config.Chains)))
	losses, mean, err := readLosses(r.losses(), draws, thin)
	if err != nil {
		return sampleSummary{}, err
	}
	d := mcmc.Diagnose(losses)
	s := sampleSummary{
		Loss: jsonFloat(mean), Acceptance: jsonFloat(r.sampler.Acceptance()),
		BulkESS: jsonFloat(d.BulkESS), TailESS: jsonFloat(d.TailESS), RHat: jsonFloat(d.RHat), DiagnosticsThin: thin, Warning: d.Warning,
		Chains: config.Chains, Draws: draws, Steps: max(0, r.sampler.Steps()-config.Warmup),
		Evals: r.sampler.Evals(), Seconds: r.sampler.Elapsed().Seconds(), Reason: reasonInterrupted,
	}
	if s.Steps < r.settings.Steps {
		return s, nil
	}
	if e.test != nil {
		test, vectors, err := r.scoreDraws(ctx, e.newScorer())
		if errors.Is(err, context.Canceled) {
			return s, nil
		} else if err != nil {
			return s, err
		}
		s.testScore, s.TestVectors = e.testScore(test), vectors
	}
	s.Reason = reasonSteps
	return s, nil
}

// strideFor returns the least stride that visits no more than most of n things.
func strideFor(n, most int64) int64 { return max(1, (n+most-1)/most) }

// readLosses returns every thin'th loss of each chain, and the mean of all losses.
func readLosses(s series[float64], draws, thin int64) (chains [][]float64, mean float64, err error) {
	file, err := s.open(draws)
	if err != nil {
		return nil, 0, err
	}
	defer file.close()
	chains = make([][]float64, s.chains)
	in, word, sum := bufio.NewReaderSize(nil, 64<<10), make([]byte, 8), 0.0
	for chain := range chains {
		in.Reset(file.from(chain, 0))
		chains[chain] = make([]float64, 0, draws/thin+1)
		for draw := range draws {
			if _, err := io.ReadFull(in, word); err != nil {
				return nil, 0, err
			}
			loss := math.Float64frombits(binary.LittleEndian.Uint64(word))
			if sum += loss; draw%thin == 0 {
				chains[chain] = append(chains[chain], loss)
			}
		}
	}
	return chains, sum / (float64(draws) * float64(s.chains)), nil
}

// scoreDraws returns the mean held-out score of some vectors, which are spread
// evenly over the chains and their draws, and take turns within a trajectory.
func (r sampleRun) scoreDraws(ctx context.Context, scorer *scorer) (mean heldOut, vectors int64, err error) {
	draws, dim := r.draws(), scorer.train.Dim()
	file, err := draws.open(r.sampler.Draws())
	if err != nil {
		return unscored, 0, err
	}
	defer file.close()
	all, length, draw := int64(draws.chains)*file.draws, int64(draws.each[0]/dim), make([]float32, draws.each[0])
	vectors = min(maxScored, all*length)
	for i := range vectors {
		at := (2*i + 1) * all / (2 * vectors)
		if err := binary.Read(file.from(int(at/file.draws), at%file.draws), binary.LittleEndian, draw); err != nil {
			return unscored, 0, err
		}
		test, err := scorer.score(ctx, draw[int(i%length)*dim:][:dim])
		if err != nil {
			return unscored, 0, err
		}
		mean.loss += test.loss
		mean.accuracy += test.accuracy
	}
	return heldOut{mean.loss / float64(vectors), mean.accuracy / float64(vectors)}, vectors, nil
}

func (s sampleSummary) table() table {
	spell := func(format string, v jsonFloat) string {
		if math.IsNaN(float64(v)) || math.IsInf(float64(v), 0) {
			return "undefined"
		}
		return fmt.Sprintf(format, v)
	}
	var t table
	t.add("mean loss", fmt.Sprintf("%.6g", s.Loss))
	s.addTo(&t)
	t.add("acceptance", spell("%.1f%%", 100*s.Acceptance))
	t.add("bulk ESS", spell("%.0f", s.BulkESS))
	t.add("tail ESS", spell("%.0f", s.TailESS))
	t.add("R-hat", spell("%.3f", s.RHat))
	if s.DiagnosticsThin > 1 {
		t.add("diagnosed", fmt.Sprintf("one draw in %s, to bound memory; all draws may have a larger ESS", grouped(s.DiagnosticsThin)))
	}
	t.addRate(s.Evals, s.Seconds)
	return t
}
