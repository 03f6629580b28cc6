package cli

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"math"
	"path/filepath"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/nograd-go/nograd/internal/files/array"
	"github.com/nograd-go/nograd/internal/spelling"
	"github.com/nograd-go/nograd/search/run"
)

func (s session) searchReport(summary run.Summary, r run.Request, best string) table {
	t := resultTable(summary)
	t.add("strategy", s.method(r))
	t.add("stopped", r.Explain(summary.Reason))
	t.add("best vector", best)
	t.addValues(s.task.Model, best)
	if summary.Members > 0 {
		t.add("members", fmt.Sprintf("%s, in %s and members.csv", spelling.Count(summary.Members), filepath.Join(filepath.Dir(best), run.MembersFile)))
	}
	if start := summary.StartLoss; start != nil && summary.Return != nil {
		t.add("at start", fmt.Sprintf("a return of %.6g", 0-*start))
	} else if start != nil {
		t.add("at start", fmt.Sprintf("a loss of %.6g", *start))
	}
	t.addConstant(summary)
	return t
}

// addValues lists a vector in a file, if it is short and the model's author has named its parameters.
func (t *table) addValues(model run.Model, path string) {
	const most = 20
	if model.Len() > most || len(model.Params()) == 0 {
		return
	}
	vector, _ := array.Read(path) // The run has just written it, and a failure only leaves the list out.
	for i, value := range vector.Floats {
		t.add("  "+model.Names()[i], fmt.Sprintf("%.7g", value))
	}
}

// resultTable says how good a search's result is, and what it took.
func resultTable(s run.Summary) (t table) {
	noise := ""
	if s.Episodes > 0 {
		noise = fmt.Sprintf(" ± %.2g, on %s fresh episodes", s.StandardError, spelling.Count(s.Episodes))
	}
	if s.Return != nil {
		t.add("return", fmt.Sprintf("%.6g", *s.Return)+noise)
		noise = ""
	}
	t.add("loss", fmt.Sprintf("%.6g", s.Loss)+noise)
	for _, name := range slices.Sorted(maps.Keys(s.Metrics)) {
		t.add("metric "+name, fmt.Sprintf("%.6g", s.Metrics[name]))
	}
	t.addScore(s.Score)
	t.addRate(s.Outcome)
	return t
}

func (s session) chainReport(summary run.Summary, r run.Request, draws string) (t table) {
	c := summary.ChainSummary
	t.add("mean loss", fmt.Sprintf("%.6g", summary.Loss))
	t.addConstant(summary)
	t.addScore(summary.Score)
	t.add("acceptance", figure("%.1f%%", 100*c.Acceptance))
	if c.SamplesPerMove > 0 {
		t.add("minibatches", spelling.Count(int64(c.SamplesPerMove))+" samples a move")
	}
	t.add("bulk ESS", figure("%.0f", c.BulkESS))
	t.add("tail ESS", figure("%.0f", c.TailESS))
	t.add("R-hat", figure("%.3f", c.RHat))
	if c.PredictionRHat != nil && c.PredictionESS != nil {
		t.add("predictions", "R-hat "+figure("%.3f", *c.PredictionRHat)+" and ESS "+figure("%.0f", *c.PredictionESS)+", at worst")
	}
	if c.DiagnosticsThin > 1 {
		t.add("diagnosed", fmt.Sprintf("one draw in %s, to bound memory; all draws may have a larger ESS", spelling.Count(c.DiagnosticsThin)))
	}
	if c.LogEvidence != nil && c.LogEvidenceError != nil {
		t.add("log evidence", fmt.Sprintf("%.2f ± %.2f", *c.LogEvidence, *c.LogEvidenceError))
	}
	if c.Threshold != nil {
		t.add("threshold", fmt.Sprintf("a distance of %.6g", *c.Threshold))
	}
	for _, p := range c.Priors {
		t.add("prior", p.Tensor+": "+p.Prior)
	}
	t.addRate(summary.Outcome)
	t.add("sampler", s.method(r))
	t.add("draws", fmt.Sprintf("%s chains × %s, in %s", spelling.Count(c.Chains), spelling.Count(c.Draws), draws))
	return t
}

// writeParameters prints a table of a sampler's parameters. A net's weights mean nothing one by one, so it shows only its other parameters.
func (s session) writeParameters(summary run.Summary) error {
	const most = 50
	shown := summary.Parameters
	if len(s.task.Model.Tensors())-len(s.task.Model.Params()) > 2 {
		shown = slices.DeleteFunc(slices.Clone(shown), func(p run.Parameter) bool { return !strings.HasPrefix(p.Name, "loss.") })
	}
	if len(shown) == 0 {
		return nil
	}
	w := tabwriter.NewWriter(s.con.out, 0, 0, 2, ' ', 0)
	text := "\nparameter\tmean\tsd\t5%\t50%\t95%\tR-hat\tbulk ESS\n"
	for _, p := range shown[:min(most, len(shown))] {
		// The digits reach to a hundredth of the deviation.
		digits := 3
		if ratio := math.Abs(float64(p.Mean / p.SD)); ratio > 1 {
			digits += int(min(6, math.Log10(ratio+1)))
		}
		text += fmt.Sprintf("%s\t%.*g\t%.3g\t%.[2]*[5]g\t%.[2]*[6]g\t%.[2]*[7]g\t%[8]s\t%[9]s\n",
			p.Name, digits, p.Mean, p.SD, p.Q05, p.Q50, p.Q95, figure("%.3f", p.RHat), figure("%.0f", p.BulkESS))
	}
	if len(shown) > most {
		text += fmt.Sprintf("and %d more, which are in summary.json\n", len(shown)-most)
	}
	_, err := io.WriteString(w, text)
	return cmp.Or(err, w.Flush())
}

// figure formats a number that may be undefined.
func figure(format string, v run.Float) string {
	if math.IsNaN(float64(v)) || math.IsInf(float64(v), 0) {
		return "undefined"
	}
	return fmt.Sprintf(format, v)
}

func (t *table) addScore(s run.Score) {
	if s.TestLoss != nil {
		t.add("test loss", fmt.Sprintf("%.6g", *s.TestLoss))
	}
	if s.TestAccuracy != nil {
		t.add("test accuracy", fmt.Sprintf("%.1f%%", 100**s.TestAccuracy))
	}
}

func (t *table) addRate(o run.Outcome) {
	rate := float64(o.Evals) / max(o.Seconds, 1e-6)
	t.add("evaluations", fmt.Sprintf("%s in %.1f s, %s a second", spelling.Count(o.Evals), o.Seconds, spelling.Count(int64(rate))))
}

func (t *table) addConstant(s run.Summary) {
	if s.ConstantLoss == nil {
		return
	}
	text := fmt.Sprintf("a loss of %.6g", *s.ConstantLoss)
	if s.ConstantTestLoss != nil {
		text += fmt.Sprintf(", a test loss of %.6g", *s.ConstantTestLoss)
	}
	if s.ConstantAccuracy != nil {
		text += fmt.Sprintf(", a test accuracy of %.1f%%", 100**s.ConstantAccuracy)
	}
	t.add("a constant", text)
}
