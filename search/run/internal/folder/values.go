package folder

import (
	"encoding/json"
	"math"
	"time"
)

// A Float is null in JSON unless it is finite, since JSON has no NaN or infinity.
type Float float64

// MarshalJSON writes a number or null.
func (f Float) MarshalJSON() ([]byte, error) {
	if f-f != 0 {
		return []byte("null"), nil
	}
	return json.Marshal(float64(f))
}

// UnmarshalJSON reads null as NaN.
func (f *Float) UnmarshalJSON(text []byte) error {
	*f = Float(math.NaN()) // which null leaves as it is
	return json.Unmarshal(text, (*float64)(f))
}

// A Duration is text in JSON, such as "1m30s".
type Duration time.Duration

// MarshalText writes the time with its units.
func (d Duration) MarshalText() ([]byte, error) { return []byte(time.Duration(d).String()), nil }

// UnmarshalText reads what MarshalText writes.
func (d *Duration) UnmarshalText(text []byte) error {
	v, err := time.ParseDuration(string(text))
	*d = Duration(v)
	return err
}

// A Label is what a run keeps in its checkpoint: whose that is, and how to know the files that it builds on.
// It is empty in a checkpoint of version 1.
type Label struct {
	ID string `json:"id"`

	// Of a search: the history's last row, and the latest generation, which may have no row yet.
	Row    []Float `json:"row,omitzero"`
	Latest []Float `json:"latest,omitzero"`

	// Of chains: the checksums of the draws and of their losses.
	Sums []uint64 `json:"sums,omitzero"`
}

func (l Label) String() string {
	text, _ := json.Marshal(l) // A Label always marshals.
	return string(text)
}
