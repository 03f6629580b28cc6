package capi

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"time"

	"github.com/nograd-go/nograd/internal/spelling"
	"github.com/nograd-go/nograd/search"
	"github.com/nograd-go/nograd/search/run"
)

// A Request is what the host gives to make an object.
type Request struct {
	Parent  Handle
	Options string // a JSON object, or empty
	Arrays  []Array
}

// read fills in a struct of options, and checks the names of the arrays.
func (r *Request) read(options any, arrays ...string) error {
	var given map[string]json.RawMessage
	if err := json.Unmarshal([]byte(cmp.Or(r.Options, "{}")), &given); err != nil {
		return fmt.Errorf("the options are no JSON object: %w", err)
	}
	fields, value := map[string][]int{}, reflect.ValueOf(options).Elem()
	for _, field := range reflect.VisibleFields(value.Type()) {
		if key := field.Tag.Get("json"); key != "" {
			fields[key] = field.Index
		}
	}
	for _, key := range slices.Sorted(maps.Keys(given)) {
		if fields[key] == nil {
			return spelling.Unknown("option", key, slices.Sorted(maps.Keys(fields)))
		}
		field := value.FieldByIndex(fields[key])
		err := json.Unmarshal(given[key], field.Addr().Interface())
		if err == nil && (field.CanUint() || field.CanFloat()) && field.IsZero() && string(given[key]) != "null" && !slices.Contains(mayBeZero, key) {
			err = errors.New("expected more, or no such option for the default")
		}
		if e, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
			err = errors.New("expected " + cmp.Or(expected[e.Type.Kind()], "something else"))
		}
		if err != nil {
			return fmt.Errorf("`%s` is %.60s; %w", key, given[key], err)
		}
	}
	for _, a := range r.Arrays {
		if !slices.Contains(arrays, a.Name) {
			return spelling.Unknown("array", a.Name, arrays)
		}
	}
	return nil
}

// Zero means none or all for these, and would stand for the default of any other.
var mayBeZero = []string{"holdout", "workers", "memory", "length", "limit", "patience"}

var expected = map[reflect.Kind]string{
	reflect.Bool: "true or false", reflect.String: "text", reflect.Float64: "a number", reflect.Slice: "a list",
	reflect.Uint32: "a whole number that is not negative, and under 2³²", reflect.Uint64: "a whole number that is not negative",
}

// array returns nil if there is none of that name.
func (r *Request) array(name string) *Array {
	if i := slices.IndexFunc(r.Arrays, func(a Array) bool { return a.Name == name }); i >= 0 {
		return &r.Arrays[i]
	}
	return nil
}

// names are one name or position, or a list of them.
type names []string

func (n *names) UnmarshalJSON(value []byte) error {
	var list []any
	if json.Unmarshal(value, &list) != nil {
		list = make([]any, 1)
		_ = json.Unmarshal(value, &list[0]) // It is valid JSON.
	}
	for _, name := range list {
		*n = append(*n, fmt.Sprint(name))
	}
	return nil
}

// A duration is seconds, or text such as "1m30s".
type duration time.Duration

func (d *duration) UnmarshalJSON(value []byte) error {
	var text string
	if seconds := 0.0; json.Unmarshal(value, &text) != nil && json.Unmarshal(value, &seconds) == nil {
		text = fmt.Sprintf("%fs", seconds)
	}
	v, err := time.ParseDuration(text)
	if *d = duration(v); err != nil || v <= 0 {
		return errors.New(`expected a positive number of seconds, or a time such as "1m30s"`)
	}
	return nil
}

// A batchSize is a number or "all".
type batchSize int

func (b *batchSize) UnmarshalJSON(value []byte) error {
	if string(value) == `"all"` {
		*b = search.AllSamples
	} else if json.Unmarshal(value, (*int)(b)) != nil || *b < 1 {
		return errors.New(`expected a number of samples, or "all"`)
	}
	return nil
}

type computeOptions struct {
	Workers uint32      `json:"workers"`
	Device  *run.Device `json:"device"`
	Memory  uint64      `json:"memory"`
}

// over returns c with what the options set.
func (o computeOptions) over(c run.Compute) run.Compute {
	return run.Compute{Workers: cmp.Or(int(o.Workers), c.Workers), Device: *cmp.Or(o.Device, &c.Device), Memory: cmp.Or(int64(o.Memory), c.Memory)}
}

// A seed is 1 by default, as the command's is.
type seedOption struct {
	Seed *uint64 `json:"seed"`
}

func (o seedOption) seed() uint64 { return *cmp.Or(o.Seed, new(uint64(1))) }
