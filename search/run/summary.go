package run

import (
	"cmp"
	"fmt"
	"math"

	"github.com/nograd-go/nograd/internal/option"
	"github.com/nograd-go/nograd/search"
	"github.com/nograd-go/nograd/search/run/internal/advice"
	"github.com/nograd-go/nograd/search/run/internal/folder"
)

// The reasons for a run to stop, beside a search's own.
const (
	OutOfSteps  search.Reason = "steps"
	Mixed       search.Reason = "mixed"       // the diagnostics hold
	Unmixed     search.Reason = "unmixed"     // they are far from that, and the budget is spent
	Interrupted search.Reason = "interrupted" // the context ended
	Failed      search.Reason = "failed"      // the run can be resumed once the cause is mended
)

// A Float is a float64 that is null in JSON unless it is finite.
type Float = folder.Float

// Advice is a reason to doubt a result, as a word for programs. docs/search.md and docs/mcmc.md list the words,
// and its method Err puts one in a sentence.
type Advice = advice.Code

// A Summary is the content of summary.json: the outcome, and the part for the run's kind. A figure that was not measured is nil.
type Summary struct {
	Outcome
	SearchSummary
	ChainSummary

	// Notes are what the user should be told of a run that came to its end. Warnings start with "warning: ".
	Notes     []error `json:"-"`
	Unchanged bool    `json:"-"` // the run had finished before
}

// An Outcome is what every run reports.
type Outcome struct {
	Loss Float `json:"loss"` // on all the training data: that of the best vector, or the mean of the draws'
	Score
	ConstantLoss *Float        `json:"constant_loss,omitempty"` // of the best constant prediction, without penalties
	Evals        int64         `json:"evals"`
	Seconds      float64       `json:"seconds"`
	Reason       search.Reason `json:"reason"`
	Warnings     []Advice      `json:"warnings,omitempty"` // every doubt about the result
}

// A SearchSummary is what only a search reports.
type SearchSummary struct {
	Generations int64 `json:"generations"`

	// The return is minus the loss, if a simulator assigns a reward. If the loss is noisy, it
	// is a mean over so many fresh episodes or calls, with that standard error.
	Return        *Float `json:"return,omitempty"`
	StandardError Float  `json:"standard_error,omitzero"`
	Episodes      int    `json:"episodes,omitzero"`

	// The metrics of the best vector, the size of a front or an archive, and the constraints that no vector has met.
	Metrics  map[string]Float `json:"metrics,omitempty"`
	Members  int              `json:"members,omitzero"`
	Violated []string         `json:"violated,omitempty"`

	StartLoss        *Float `json:"start_loss,omitempty"`
	ConstantTestLoss *Float `json:"constant_test_loss,omitempty"`
	ConstantAccuracy *Float `json:"constant_test_accuracy,omitempty"`
}

func (s *SearchSummary) setMetrics(result search.Result) {
	s.Metrics = map[string]Float{}
	for i, name := range result.MetricNames {
		s.Metrics[name] = Float(result.Metrics[i])
	}
	if len(s.Metrics) == 0 {
		s.Metrics = nil
	}
}

// A ChainSummary is what only a sampler reports. Draws and steps are those of one chain, after warm-up.
type ChainSummary struct {
	Posterior       bool     `json:"posterior,omitzero"`
	Chains          int      `json:"chains"`
	Draws           int64    `json:"draws"`
	Steps           int64    `json:"steps"`
	TestVectors     int64    `json:"test_vectors,omitzero"`
	Acceptance      Float    `json:"acceptance"`
	SamplesPerMove  float64  `json:"samples_per_move,omitzero"` // with minibatches
	BulkESS         Float    `json:"ess_bulk"`
	TailESS         Float    `json:"ess_tail"`
	RHat            Float    `json:"rhat"`
	PredictionRHat  *Float   `json:"prediction_rhat,omitempty"` // the worst among some outputs
	PredictionESS   *Float   `json:"prediction_ess,omitempty"`
	DiagnosticsThin int64    `json:"diagnostics_thin"`
	Warning         string   `json:"warning,omitzero"` // why the chains seem not to have mixed
	Advice          Advice   `json:"advice,omitzero"`  // on the warning
	Doubts          []Advice `json:"doubts,omitempty"` // of a posterior

	Priors     []Prior     `json:"priors,omitempty"`
	Parameters []Parameter `json:"parameters,omitempty"` // the free ones, if there are up to 1,000

	// The logarithm of the data's probability under the model, with its standard error. smc gives that if every prior is proper.
	LogEvidence      *Float `json:"log_evidence,omitempty"`
	LogEvidenceError *Float `json:"log_evidence_error,omitempty"`

	Threshold *Float `json:"threshold,omitempty"` // the distance within which ABC has accepted
}

// A Prior has the name of a Tensor, and its Prior in words.
type Prior = advice.Prior

// A Parameter sums up the draws of one.
type Parameter struct {
	Name    string `json:"name"`
	Mean    Float  `json:"mean"`
	SD      Float  `json:"sd"`
	Q05     Float  `json:"q05"`
	Q50     Float  `json:"q50"`
	Q95     Float  `json:"q95"`
	RHat    Float  `json:"rhat"`
	BulkESS Float  `json:"ess_bulk"`
	TailESS Float  `json:"ess_tail"`
}

// measured returns nil for NaN.
func measured(v float64) *Float {
	if math.IsNaN(v) {
		return nil
	}
	return new(Float(v))
}

// stored returns the parts that summary.json has for that kind of run.
func (s *Summary) stored(kind Kind) any {
	if kind == Sampling {
		return struct {
			Outcome
			ChainSummary
		}{s.Outcome, s.ChainSummary}
	}
	return struct {
		Outcome
		SearchSummary
	}{s.Outcome, s.SearchSummary}
}

// warnings puts the summary's doubts in words.
func (s *Summary) warnings(t *Task) (notes []error) {
	doubts := s.Warnings
	if s.Chains > 0 { // A sampler's warnings are its doubts, and one for chains that have not mixed.
		doubts = s.Doubts
	}
	for _, doubt := range doubts {
		notes = append(notes, fmt.Errorf("warning: %w", doubt.Err()))
	}
	if s.Warning != "" {
		notes = append(notes, fmt.Errorf("warning: %s; %w", s.Warning, cmp.Or(s.Advice, advice.MoreSteps).Err()))
	}
	if 2*s.SamplesPerMove > float64(t.Samples()) {
		notes = append(notes, option.Errorf("warning: {Minibatch} has saved nothing, since a move took over half of the samples; leave it out, or take a smaller {Step}"))
	}
	return notes
}
