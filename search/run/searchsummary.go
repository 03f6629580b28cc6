package run

import (
	"context"
	"math"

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

	// What the result is to be compared with; nil where that was not measured.
	StartLoss        *Float `json:"start_loss,omitempty"`
	ConstantLoss     *Float `json:"constant_loss,omitempty"` // without penalties
	ConstantAccuracy *Float `json:"constant_test_accuracy,omitempty"`

	Warnings []Advice `json:"warnings,omitempty"`
	Checksum string   `json:"checksum,omitzero"` // of the rest, the run's id and the vector

	Unchanged bool `json:"-"` // the run had finished before
}

// compare sets a result beside its start and a constant prediction, and warns if it is no better.
func (s *SearchSummary) compare(ctx context.Context, result search.Result, t *Task, e *Evaluators) error {
	s.StartLoss = new(Float(result.StartLoss))
	constant, errorRate, err := bestConstant(ctx, t)
	if err != nil {
		return err
	}
	if !math.IsNaN(constant) {
		s.ConstantLoss = new(Float(constant))
	}
	if !math.IsNaN(errorRate) {
		s.ConstantAccuracy = new(Float(e.accuracy(errorRate)))
	}
	dataLoss, loss := result.Loss, t.Model.Loss()
	for _, x := range result.Best {
		dataLoss -= loss.L1*math.Abs(float64(x)) + loss.L2*float64(x)*float64(x)
	}
	switch {
	case result.Reason == search.ReachedLoss:
	case result.Loss >= result.StartLoss:
		s.Warnings = append(s.Warnings, NotBelowStart)
	case result.Tethered:
		s.Warnings = append(s.Warnings, Tethered)
	}
	if dataLoss >= constant && result.Reason != search.ReachedLoss {
		s.Warnings = append(s.Warnings, NotBelowConstant)
	}
	return nil
}
