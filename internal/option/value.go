package option

import (
	"cmp"
	"encoding"
	"errors"
	"fmt"
	"math"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
)

// A kind is a sort of number that options take.
type kind struct {
	expected, placeholder string
	least, most           float64
	parse                 func(text string) (float64, error)
}

// maxCount is the most that a count may be if it is written with an exponent, since that is read as a float64.
const maxCount = min(1e15, math.MaxInt)

var kinds = map[string]kind{
	"count":    {"a whole number of at least 1", "N", 1, math.MaxInt64, parseCount},
	"seed":     {"a whole number that is not negative", "N", 0, math.MaxUint64, parseCount},
	"positive": {"a positive number", "V", math.SmallestNonzeroFloat64, math.MaxFloat32, parseFloat},
	"finite":   {"a finite number", "V", -math.MaxFloat64, math.MaxFloat64, parseFloat},
	"share":    {"a share between 0 and 1, such as 0.2", "F", math.SmallestNonzeroFloat64, 1 - 0x1p-53, parseFloat},
	"size":     {"a size such as 500MB or 2GiB", "SIZE", 1, 1e18, parseSize},
	"time":     {"a time such as 90s or 1h30m", "D", 1, 1 << 62, parseTime},
}

func parseFloat(text string) (float64, error) { return strconv.ParseFloat(text, 64) }

// parseCount reads 250000, 250_000 or 2.5e5.
func parseCount(text string) (float64, error) {
	v, err := parseFloat(text)
	if v != math.Trunc(v) {
		return 0, strconv.ErrSyntax
	} else if v > maxCount {
		return 0, strconv.ErrRange
	}
	return v, err
}

func parseSize(text string) (float64, error) {
	if bytes, err := parseCount(text); err == nil {
		return bytes, nil
	}
	if strings.Contains(text, ",") { // The library would read 1,5GB as 15GB.
		return 0, strconv.ErrSyntax
	}
	bytes, err := humanize.ParseBytes(text)
	return float64(bytes), err
}

func parseTime(text string) (float64, error) {
	d, err := time.ParseDuration(text)
	return float64(d), err
}

// kind returns that of the option's numbers. It reports false if the option takes no numbers.
func (o Option) kind() (kind, bool) {
	t := o.value.Type()
	if t.Kind() == reflect.Slice || t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	name := map[reflect.Kind]string{
		reflect.Int: "count", reflect.Int64: "count", reflect.Uint64: "seed", reflect.Float64: "positive",
	}[t.Kind()]
	if o.IsTime() {
		name = "time"
	}
	k, ok := kinds[cmp.Or(o.tag.Get("is"), name)]
	if _, err := fmt.Sscan(o.tag.Get("within"), &k.least, &k.most); err == nil {
		k.expected = fmt.Sprintf("a number from %g to %g", k.least, k.most)
		if name == "count" {
			k.expected = "a whole" + strings.TrimPrefix(k.expected, "a")
		}
	}
	return k, ok
}

// word returns the word that the option takes in place of a number, and the value that it stands for.
func (o Option) word() (word string, value int64) {
	word, number, _ := strings.Cut(o.tag.Get("or"), "=")
	value, _ = strconv.ParseInt(number, 10, 64) // No number means zero.
	return word, value
}

// ZeroWord returns the word for the option's zero value, such as "none". It is empty if there is no such word.
func (o Option) ZeroWord() string {
	if word, value := o.word(); value == 0 && o.value.Kind() != reflect.Pointer {
		return word
	}
	return ""
}

func (o Option) takesZero() bool {
	k, numeric := o.kind()
	return !numeric || k.least <= 0 || o.ZeroWord() != ""
}

func (o Option) expected() string {
	k, _ := o.kind()
	if word, _ := o.word(); word != "" {
		return k.expected + ", or " + word
	}
	return k.expected
}

func (k kind) holds(v float64) bool { return v >= k.least && v <= k.most }

func (o Option) inRange() bool {
	k, numeric := o.kind()
	_, special := o.word()
	switch v := reflect.Indirect(o.value); {
	case !numeric, v.CanUint():
		return true
	case v.CanInt():
		return k.holds(float64(v.Int())) || v.Int() == special
	case v.CanFloat():
		return k.holds(v.Float())
	}
	return !slices.ContainsFunc(o.Value().([]float64), func(v float64) bool { return !k.holds(v) })
}

// IsSwitch reports whether the option is on or off, so that its flag needs no value.
func (o Option) IsSwitch() bool { return o.value.Kind() == reflect.Bool }

// IsText reports whether the option is one word, name or path.
func (o Option) IsText() bool { return o.value.Kind() == reflect.String }

// IsTime reports whether the option is a length of time.
func (o Option) IsTime() bool { return o.value.Type() == reflect.TypeFor[time.Duration]() }

// IsList reports whether the option takes several items.
func (o Option) IsList() bool { return o.value.Kind() == reflect.Slice }

// SplitsAtCommas reports whether commas separate the items of a list that comes as one text.
func (o Option) SplitsAtCommas() bool { return o.IsList() && o.tag.Get("sep") != "none" }

// Placeholder returns what stands for the value in the help.
func (o Option) Placeholder() string {
	k, _ := o.kind()
	return cmp.Or(o.tag.Get("show"), k.placeholder, "NAME")
}

// Parse gives every option in the set the value that text spells, or adds that to a list.
// An error says only what was expected.
func (s Set) Parse(text string) error {
	for _, o := range s {
		if err := o.parse(text); err != nil {
			return err
		}
		if o.zeros != nil && o.value.IsZero() && !o.IsSwitch() { // A switch that is off is as if it were left out.
			*o.zeros = append(*o.zeros, o.Name)
		}
	}
	return nil
}

func (o Option) parse(text string) error {
	if word, value := o.word(); word != "" && strings.EqualFold(text, word) {
		o.value.SetZero()
		if value != 0 {
			o.value.SetInt(value)
		}
		return nil
	}
	switch o.value.Kind() {
	case reflect.Slice:
		o.value.Set(reflect.Append(o.value, reflect.Zero(o.value.Type().Elem())))
		return o.parseInto(o.value.Index(o.value.Len()-1), text)
	case reflect.Pointer:
		o.value.Set(reflect.New(o.value.Type().Elem()))
	}
	return o.parseInto(reflect.Indirect(o.value), text)
}

var switches = map[string]bool{"true": true, "yes": true, "1": true, "false": false, "no": false, "0": false}

func (o Option) parseInto(v reflect.Value, text string) error {
	if reader, ok := v.Addr().Interface().(encoding.TextUnmarshaler); ok {
		return reader.UnmarshalText([]byte(text))
	}
	switch v.Kind() {
	case reflect.String:
		v.SetString(text)
		return nil
	case reflect.Bool:
		on, ok := switches[strings.ToLower(text)]
		if !ok {
			return errors.New("expected true or false")
		}
		v.SetBool(on)
		return nil
	}
	// A whole number may have more digits than a float64 holds.
	k, _ := o.kind()
	if exact, err := strconv.ParseUint(text, 10, 64); err == nil && v.CanUint() {
		v.SetUint(exact)
		return nil
	}
	if exact, err := strconv.ParseInt(text, 10, 64); err == nil && v.CanInt() && !o.IsTime() && !v.OverflowInt(exact) && k.holds(float64(exact)) {
		v.SetInt(exact)
		return nil
	}
	number, err := k.parse(text)
	switch unlimited := o.tag.Get("within") == "" && o.tag.Get("is") == ""; {
	case unlimited && errors.Is(err, strconv.ErrRange) && !v.CanFloat():
		return fmt.Errorf("expected at most %g", float64(maxCount))
	case unlimited && err == nil && number > k.most && v.CanFloat():
		return fmt.Errorf("expected at most %.2g", k.most)
	case err != nil || !k.holds(number):
		return errors.New("expected " + o.expected())
	}
	v.Set(reflect.ValueOf(number).Convert(v.Type()))
	return nil
}
