package run

import (
	"context"
	"math"

	"github.com/nograd-go/nograd/eval/dataset"
	"github.com/nograd-go/nograd/internal/files/array"
	"github.com/nograd-go/nograd/search"
)

// A SearchSummary is the content of a search's summary.json.
type SearchSummary struct {
	Loss Float `json:"loss"` // on all the training data
	Score
	Evals       int64         `json:"evals"`
	Generations int64         `json:"generations"`
	Seconds     float64       `json:"seconds"`
	Reason      search.Reason `json:"reason"`

	// Of a simulator. The return is minus the loss, if it assigns a reward. If it draws random
	// numbers, the loss is a mean over so many fresh episodes, with that standard error.
	Return        *Float `json:"return,omitempty"`
	StandardError Float  `json:"standard_error,omitzero"`
	Episodes      int    `json:"episodes,omitzero"`

	// What the result is to be compared with; nil where that was not measured.
	StartLoss        *Float `json:"start_loss,omitempty"`
	ConstantLoss     *Float `json:"constant_loss,omitempty"` // without penalties
	ConstantTestLoss *Float `json:"constant_test_loss,omitempty"`
	ConstantAccuracy *Float `json:"constant_test_accuracy,omitempty"`

	Warnings []Advice `json:"warnings,omitempty"`
	Checksum string   `json:"checksum,omitzero"` // of the rest, the run's id and the vector

	Unchanged bool `json:"-"` // the run had finished before
}

// sealed reports whether the summary and the vector are as the run wrote them, so far as its checksum tells.
func (s SearchSummary) sealed(run settings, best dataset.Array) bool {
	stated := s.Checksum
	s.Checksum = ""
	return stated == run.seal([]any{s, hash(array.Memory(best))})
}

// SummarizeSearch returns what can be said of a result without its task.
func SummarizeSearch(r search.Result) SearchSummary {
	s := SearchSummary{Loss: Float(r.Loss), Evals: r.Evals, Generations: r.Generations, Seconds: r.Elapsed.Seconds(), Reason: r.Reason}
	if math.IsNaN(r.Loss) && r.Reason == "" { // It did not come to its end.
		return s
	}
	switch s.StartLoss = new(Float(r.StartLoss)); {
	case r.Reason == search.ReachedLoss:
	case r.Loss >= r.StartLoss:
		s.Warnings = append(s.Warnings, NotBelowStart)
	case r.KeptEarlier:
		s.Warnings = append(s.Warnings, NotBelowEarlier)
	case r.Tethered:
		s.Warnings = append(s.Warnings, Tethered)
	}
	return s
}

// compare sets a result beside a constant prediction, and warns if it is no better.
func (s *SearchSummary) compare(ctx context.Context, result search.Result, t *Task) error {
	if t.Model.Rewards() {
		s.Return = new(0 - s.Loss)
	}
	if t.Train.Noisy() {
		s.StandardError, s.Episodes = Float(result.StandardError), result.Trials*t.Train.Data().Len()
	}
	constant, held, err := bestConstant(ctx, t)
	if err != nil {
		return err
	}
	if !math.IsNaN(constant) {
		s.ConstantLoss = new(Float(constant))
	}
	if !math.IsNaN(held.loss) {
		s.ConstantTestLoss = new(Float(held.loss))
	}
	if !math.IsNaN(held.accuracy) {
		s.ConstantAccuracy = new(Float(held.accuracy))
	}
	penalty, loss := 0.0, t.Model.Loss()
	for _, x := range result.Best {
		penalty += loss.L1*math.Abs(float64(x)) + loss.L2*float64(x)*float64(x)
	}
	switch {
	case result.Loss-penalty >= constant && result.Reason != search.ReachedLoss:
		s.Warnings = append(s.Warnings, NotBelowConstant)
	case s.TestLoss != nil && float64(*s.TestLoss)-penalty >= held.loss && (s.TestAccuracy == nil || float64(*s.TestAccuracy) <= held.accuracy):
		s.Warnings = append(s.Warnings, Overfitted)
	case result.Loss-penalty > constant/100 && t.unscaled(func(mean, deviation float64) bool { return math.Abs(mean) > 20*deviation }):
		s.Warnings = append(s.Warnings, OffsetInputs)
	}
	return nil
}
