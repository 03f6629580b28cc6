// Package advice holds what nograd has to say about a problem: which method and settings suit it,
// and what reasons there are to doubt a result.
package advice

import (
	"errors"

	"github.com/nograd-go/nograd/internal/option"
)

// A Code is a reason to doubt a run's result, as a word for programs.
type Code string

// The advice for a search.
const (
	NotBelowStart    Code = "start"
	NotBelowEarlier  Code = "earlier"
	NotBelowConstant Code = "constant"
	OffsetInputs     Code = "inputs"
	NoBetterHeldOut  Code = "held-out"
	Overfit          Code = "overfit"
	Unconverged      Code = "unconverged"
	Unconfirmed      Code = "minima"
	Tethered         Code = "travel" // see search.Result.Tethered
)

// The advice for chains that have not mixed.
const (
	MoreSteps    Code = "steps"
	LongerWarmup Code = "warmup"
	OtherStep    Code = "step"
	NeedsPrior   Code = "prior"
)

// The advice on what chains sample.
const (
	Unmixed     Code = "unmixed" // the summary says how
	BadFit      Code = "fit"
	PriorInputs Code = "prior-inputs"
	SharedNoise Code = "noise"
)

var texts = map[Code]string{
	NotBelowStart:    "the search did not improve on its start, so that is the result; try a smaller {Sigma} or {LearningRate}, or a larger budget",
	NotBelowConstant: "the result is no better than a constant prediction; try a larger budget, {Standardize}, or another {Algorithm}",
	NotBelowEarlier:  "going on made the search worse, so the result is the earlier one; try a larger {Batch} in a new run",
	OffsetInputs:     "an input varies little beside its mean, which makes a search slow, so a much better fit may exist; add {Standardize}",
	NoBetterHeldOut:  "on held-out data the result is no better than a constant prediction; try more data, a smaller model, or a penalty such as l2",
	Overfit:          "the held-out loss has risen far above the least that it reached, so the model has learnt noise; try fewer {Evals}, a smaller model, or a penalty such as l2",
	Unconverged:      "the search stopped while its loss was still falling; give it more {Evals}",
	Unconfirmed:      "restarts ended at different losses, and only one found this one, so a better minimum may exist; give more {Evals}, a better start, or bounds",
	Tethered:         "the vector went as far as its steps allow, and a better one may lie farther; raise {LearningRate}, {Sigma} or the budget, or try {Algorithm sep-cmaes}",

	PriorInputs: "the default prior suits inputs of a size near 1, and may outweigh these data; add {Standardize}, or set {PriorStd}",
	SharedNoise: "the targets differ widely in spread, but share one level of noise, so their intervals are wrong; sample each apart, or scale them alike",
	BadFit:      "the draws fit worse than a constant prediction; try {Standardize}, a longer {Warmup}, or another {PriorStd}",

	MoreSteps:    "resume the run with more {Steps}",
	LongerWarmup: "start again with a longer {Warmup}, or from a search's result: proposals are fixed after warm-up, so more steps will not help",
	OtherStep:    "start again with another {Step}, or with none: nearly all moves, or nearly none, are accepted",
	NeedsPrior:   "start again with a {PriorStd}: with no prior the chains can drift for ever, so more steps will not help",
}

// Err returns the advice in words, as a [dataset.OptionError].
func (a Code) Err() error {
	if text, ok := texts[a]; ok {
		return option.Errorf(text)
	}
	return errors.New(string(a))
}
