package source

import (
	"cmp"

	"github.com/nograd-go/nograd/eval/dataset"
	"github.com/nograd-go/nograd/eval/dataset/tabular"
)

// A Preparation is how files became samples. A run keeps it, since its vectors are of no use on data prepared otherwise.
type Preparation struct {
	Version      int              `json:"version,omitzero"` // of the rules for reading
	Table        *tabular.Schema  `json:"table,omitzero"`
	Header       tabular.Header   `json:"header,omitzero"`
	Decimal      tabular.Decimal  `json:"decimal,omitzero"`
	Missing      tabular.Missing  `json:"missing,omitzero"`
	Encoding     string           `json:"encoding,omitzero"`
	ChannelsLast []int            `json:"channels_last,omitzero"` // the shape of a sample in its file
	Series       bool             `json:"series,omitzero"`
	Holdout      Holdout          `json:"holdout,omitzero"`
	Scaling      *dataset.Scaling `json:"standardize,omitzero"`
	ScalesFirst  bool             `json:"scales_first,omitzero"` // inputs are standardized before they are rounded to float32
}

// A Holdout is the arguments of [dataset.Set.Split].
type Holdout struct {
	Share float64 `json:"share"`
	Seed  uint64  `json:"seed"`
}

// standardize passes on a nil set.
func (p Preparation) standardize(data *dataset.Set) (*dataset.Set, error) {
	if p.Scaling == nil || data == nil {
		return data, nil
	}
	if !p.ScalesFirst || p.hasFirstRules() {
		data = rounded(data)
	}
	return data.Standardize(*p.Scaling)
}

// preparation takes over what an earlier run's vectors depend on, and leaves what only described its files.
func (s Source) preparation() Preparation {
	p := s.Like
	p.Version, p.Header, p.Decimal, p.Holdout = rulesVersion, s.Header, s.Decimal, Holdout{}
	p.Missing, p.Encoding, p.Series = cmp.Or(s.Missing, p.Missing), cmp.Or(s.Encoding, p.Encoding), s.Series || p.Series
	if s.Keep != nil { // Names and categories must match the run's, which proves its encoding. Nothing proves the text that is kept.
		p.Encoding = s.Encoding
	}
	if s.Holdout != 0 {
		p.Holdout = Holdout{s.Holdout, s.Seed}
	}
	return p
}

// set returns the set of inputs that have no labels.
func (p Preparation) set(inputs dataset.Array) (*dataset.Set, error) {
	if p.Missing == tabular.SkipGaps {
		return dataset.WithGaps(inputs)
	}
	return dataset.FromArrays(inputs, dataset.Array{})
}
