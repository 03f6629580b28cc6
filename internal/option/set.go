package option

import (
	"cmp"
	"reflect"
	"regexp"
	"slices"
	"strings"
)

// Zeros names the options of a struct that are given as zero. Any other zero stands for the default.
type Zeros []string

// An Option is a field of one struct value.
type Option struct {
	Name  string // in Go
	Group string

	tag   reflect.StructTag
	uses  []string // nil for all
	value reflect.Value
	zeros *Zeros // nil if the struct keeps none
}

// A Set is options in the order of their declarations. Several structs may each have one of the same name.
type Set []Option

// Of returns the options of some structs, which are given by pointers.
func Of(structs ...any) Set {
	var all Set
	for _, pointer := range structs {
		all = all.appendFields(reflect.ValueOf(pointer).Elem(), Option{})
	}
	return all
}

// appendFields adds the options in a struct. They inherit from outer.
func (s Set) appendFields(value reflect.Value, outer Option) Set {
	for field, v := range value.Fields() {
		if field.Type == reflect.TypeFor[Zeros]() {
			outer.zeros = v.Addr().Interface().(*Zeros)
		}
	}
	for field, v := range value.Fields() {
		o := Option{field.Name, cmp.Or(field.Tag.Get("group"), outer.Group), field.Tag, outer.uses, v, outer.zeros}
		if uses, ok := field.Tag.Lookup("for"); ok {
			o.uses = strings.Fields(uses)
		}
		if o.Help() != "" {
			s = append(s, o)
		} else if v.Kind() == reflect.Struct && (field.IsExported() || field.Anonymous) {
			s = s.appendFields(v, o)
		}
	}
	return s
}

func (s Set) filter(keep func(Option) bool) Set {
	return slices.DeleteFunc(slices.Clone(s), func(o Option) bool { return !keep(o) })
}

// For returns the options of one use, such as "search".
func (s Set) For(use string) Set {
	return s.filter(func(o Option) bool { return o.uses == nil || slices.Contains(o.uses, use) })
}

// Only returns the options with those names.
func (s Set) Only(names ...string) Set {
	return s.filter(func(o Option) bool { return slices.Contains(names, o.Name) })
}

// Without returns the options with other names.
func (s Set) Without(names ...string) Set {
	return s.filter(func(o Option) bool { return !slices.Contains(names, o.Name) })
}

// Given returns the options that have been given.
func (s Set) Given() Set { return s.filter(Option.given) }

func (o Option) given() bool {
	return !o.value.IsZero() || o.zeros != nil && slices.Contains(*o.zeros, o.Name)
}

// Names returns each name once.
func (s Set) Names() (names []string) {
	for _, o := range s {
		if !slices.Contains(names, o.Name) {
			names = append(names, o.Name)
		}
	}
	return names
}

// Take gives each option the value of its namesake in another set, if it has one there.
func (s Set) Take(from Set) {
	for _, other := range from {
		for _, o := range s {
			if o.Name == other.Name {
				o.value.Set(other.value)
			}
		}
	}
}

// Fill is Take for the options that have not been given.
func (s Set) Fill(defaults Set) { s.filter(func(o Option) bool { return !o.given() }).Take(defaults) }

// Check returns an [Error] for the first value that is out of its option's range.
func (s Set) Check() error {
	for _, o := range s {
		if o.given() && o.value.IsZero() && !o.takesZero() {
			return Errorf("{"+o.Name+"} is given as zero; expected %s", o.expected())
		}
		if !o.value.IsZero() && !o.inRange() {
			return Errorf("{"+o.Name+"} is %v; expected %s", reflect.Indirect(o.value), o.expected())
		}
	}
	return nil
}

// Help returns the option's description.
func (o Option) Help() string { return o.tag.Get("help") }

// Value returns the field's present value.
func (o Option) Value() any { return o.value.Interface() }

// irregularFlags are the flags of the options that are not named after them.
var irregularFlags = map[string]string{
	"Algorithm":         "algo",
	"LearningRate":      "lr",
	"Like":              "run",
	"Set.ChannelsFirst": "channels-last",
	"Starts":            "start",
	"Targets":           "target",
}

var wordStart = regexp.MustCompile(`([a-z])([A-Z])`)

// Flag returns an option's name on the command line, without the dashes before it.
func Flag(name string) string {
	return cmp.Or(irregularFlags[name], strings.ToLower(wordStart.ReplaceAllString(name, "$1-$2")))
}
