package capi

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/nograd-go/nograd/internal/option"
	"github.com/nograd-go/nograd/internal/spelling"
)

// A Request is what the host gives to make an object.
type Request struct {
	Parent  Handle
	Options string // a JSON object, or empty
	Arrays  []Array
}

// renamed are the keywords that differ from their flags, since they may also name arrays.
var renamed = map[string]string{"Data": "x", "Labels": "y", "TestData": "test_x", "TestLabels": "test_y"}

// keyword returns an option's name as a key, and so in Python and Julia.
func keyword(name string) string {
	return cmp.Or(renamed[name], strings.ReplaceAll(option.Flag(name), "-", "_"))
}

// read sets the options that the host has given, and checks the names of the arrays.
func (r *Request) read(options option.Set, arrays ...string) error {
	var given map[string]json.RawMessage
	if err := json.Unmarshal([]byte(cmp.Or(r.Options, "{}")), &given); err != nil {
		return fmt.Errorf("the options are no JSON object: %w", err)
	}
	known := map[string]option.Set{}
	for _, name := range options.Names() {
		known[keyword(name)] = options.Only(name)
	}
	for _, key := range slices.Sorted(maps.Keys(given)) {
		if known[key] == nil {
			return spelling.Unknown("option", key, slices.Sorted(maps.Keys(known)))
		}
		if err := parseJSON(known[key], given[key]); err != nil {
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

// parseJSON gives an option a value, or a list of them. Null leaves it as it is.
func parseJSON(namesakes option.Set, value json.RawMessage) error {
	var items []json.RawMessage
	if json.Unmarshal(value, &items) != nil {
		items = []json.RawMessage{value}
	} else if items != nil && !namesakes[0].IsList() {
		return errors.New("expected one value")
	}
	for _, item := range items {
		text, err := asText(namesakes[0], item)
		if err == nil {
			err = namesakes.Parse(text)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// asText spells a JSON value as a flag's would be spelled.
func asText(o option.Option, value json.RawMessage) (string, error) {
	var decoded any
	_ = json.Unmarshal(value, &decoded) // What is left nil keeps its text, which the option refuses.
	switch v := decoded.(type) {
	case string:
		return v, nil
	case bool:
		if o.IsText() && o.Placeholder() != "yes|no" {
			return "", errNoText
		}
		return map[bool]string{true: "yes", false: "no"}[v], nil
	case float64:
		switch {
		case o.IsText():
			return "", errNoText
		case o.IsTime():
			return fmt.Sprintf("%.9fs", v), nil
		case v == 0:
			return cmp.Or(o.ZeroWord(), "0"), nil
		}
	}
	return string(value), nil
}

var errNoText = errors.New("expected text")

// array returns nil if there is none of that name.
func (r *Request) array(name string) *Array {
	if i := slices.IndexFunc(r.Arrays, func(a Array) bool { return a.Name == name }); i >= 0 {
		return &r.Arrays[i]
	}
	return nil
}
