package run

import (
	"errors"

	"github.com/nograd-go/nograd/internal/option"
)

// Advice is a reason to doubt a run's result, as a word for programs.
type Advice string

// The advice for a search.
const (
	NotBelowStart    Advice = "start"
	NotBelowEarlier  Advice = "earlier"
	NotBelowConstant Advice = "constant"
	Overfitted       Advice = "held-out"
	Tethered         Advice = "travel" // see search.Result.Tethered
)

// The advice for chains that have not mixed.
const (
	MoreSteps    Advice = "steps"
	LongerWarmup Advice = "warmup"
	OtherStep    Advice = "step"
	NeedsPrior   Advice = "prior"
)

var adviceTexts = map[Advice]string{
	NotBelowStart:    "the search did not improve on its start, so that is the result; try a smaller {Sigma} or {LearningRate}, or a larger budget",
	NotBelowConstant: "the result is no better than a constant prediction; try a larger budget, {Standardize}, or another {Algorithm}",
	NotBelowEarlier:  "going on made the search worse, so the result is the earlier one; try a larger {Batch} in a new run",
	Overfitted:       "on held-out data the result is no better than a constant prediction; try more data, a smaller model, or a penalty such as l2",
	Tethered:         "the vector went as far as its steps allow, and a better one may lie farther; raise {LearningRate}, {Sigma} or the budget, or try {Algorithm sep-cmaes}",

	MoreSteps:    "resume the run with more {Steps}",
	LongerWarmup: "start again with a longer {Warmup}, or from a search's result: proposals are fixed after warm-up, so more steps will not help",
	OtherStep:    "start again with another {Step}, or with none: nearly all moves, or nearly none, are accepted",
	NeedsPrior:   "start again with a {PriorStd}: with no prior the chains can drift for ever, so more steps will not help",
}

// Explain returns the advice in words, as a [dataset.OptionError].
func (a Advice) Explain() error {
	if text, ok := adviceTexts[a]; ok {
		return option.Errorf(text)
	}
	return errors.New(string(a))
}
