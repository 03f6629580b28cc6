package option

import (
	"math"
	"reflect"
	"slices"
	"testing"
	"time"
)

type declared struct {
	Count  int64         `help:"-"`
	Batch  int           `or:"all=-1" help:"-"`
	Rate   float64       `help:"-"`
	Share  float64       `is:"share" help:"-"`
	Size   int64         `is:"size" or:"none" help:"-"`
	Time   time.Duration `help:"-"`
	Target *float64      `is:"finite" or:"none" help:"-"`
	Levels []float64     `within:"0 1" help:"-"`
	Seed   uint64        `help:"-"`
	On     bool          `help:"-"`
	Inner  struct {
		Name string `help:"-"`
	} `for:"some"`
	Plain int
	Zeros Zeros
}

func TestValuesAreRead(t *testing.T) {
	for name, texts := range map[string]map[string]any{ // Nil stands for a refusal.
		"Count": {
			"1": int64(1), "156_250": int64(156250), "2.5e5": int64(250000), "010": int64(10), "9223372036854775807": int64(math.MaxInt64),
			"0": nil, "-3": nil, "1.5": nil, "1,000": nil, "NaN": nil, "Inf": nil, "1e30": nil, "": nil, "all": nil,
		},
		"Batch":  {"All": -1, "3": 3, "-1": nil},
		"Rate":   {"1e-3": 0.001, "0": nil, "nan": nil, "1e39": nil},
		"Share":  {"0.2": 0.2, "1": nil},
		"Size":   {"500MB": int64(5e8), "1.5GiB": int64(3 << 29), "2 kb": int64(2000), "1e9": int64(1e9), "none": int64(0), "1,5GB": nil, "5X": nil, "0": nil},
		"Time":   {"1h30m": 90 * time.Minute, "5": nil, "-1s": nil},
		"Target": {"0": new(0.0), "-2": new(-2.0), "none": (*float64)(nil), "inf": nil},
		"Levels": {"0": []float64{0}, "1.1": nil},
		"Seed":   {"18446744073709551615": uint64(math.MaxUint64), "0": uint64(0), "-1": nil},
		"On":     {"true": true, "no": false, "2": nil},
	} {
		for text, want := range texts {
			o := Of(new(declared)).Only(name)
			err := o.Parse(text)
			if (err != nil) != (want == nil) || err == nil && (!reflect.DeepEqual(o[0].Value(), want) || (len(o.Given()) == 0) != (want == false)) {
				t.Errorf("%s %q: got %v and the error %v, want %v", name, text, o[0].Value(), err, want)
			}
		}
	}
}

func TestANumberThatIsTooLargeIsToldItsLimit(t *testing.T) {
	for name, want := range map[string]string{"Count": "expected at most 1e+15", "Rate": "expected at most 3.4e+38"} {
		if err := Of(new(declared)).Only(name).Parse("1e39"); err == nil || err.Error() != want {
			t.Errorf("%s: got %v, want %s", name, err, want)
		}
	}
}

func TestDefaultsFillOnlyWhatIsNotGiven(t *testing.T) {
	got := declared{Count: 1, Zeros: Zeros{"Seed"}}
	Of(&got).Fill(Of(&declared{Count: 2, Seed: 3, Rate: 4, Plain: 5}))
	if want := (declared{Count: 1, Rate: 4, Zeros: Zeros{"Seed"}}); !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, want %+v", got, want)
	}
}

func TestNestedOptionsInheritTheirUses(t *testing.T) {
	all := Of(new(declared))
	if !slices.Contains(all.For("some").Names(), "Name") || !slices.Equal(all.For("other").Names(), all.Without("Name").Names()) {
		t.Errorf("got %v and %v", all.For("some").Names(), all.For("other").Names())
	}
}

func TestValuesFromGoHaveTheSameRanges(t *testing.T) {
	for want, value := range map[string]declared{
		"Count is -1; expected a whole number of at least 1":         {Count: -1},
		"Batch is -2; expected a whole number of at least 1, or all": {Batch: -2},
		"Target is NaN; expected a finite number, or none":           {Target: new(math.NaN())},
		"Levels is [0 2]; expected a number from 0 to 1":             {Levels: []float64{0, 2}},
		"Rate is given as zero; expected a positive number":          {Zeros: Zeros{"Rate"}},
	} {
		if err := Of(&value).Check(); err == nil || err.Error() != want {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

// Whatever is read passes the check.
func FuzzParse(f *testing.F) {
	for _, seed := range []string{"1", "2.5e5", "1_000", "All", "none", "-1", "nan", "1e999", "0x1p62", "1.5GiB", "2562047h"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		for _, name := range Of(new(declared)).Names() {
			if o := Of(new(declared)).Only(name); o.Parse(text) == nil && o.Check() != nil {
				t.Errorf("%q is read, and then: %v", text, o.Check())
			}
		}
	})
}
