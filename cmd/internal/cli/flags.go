package cli

import (
	"errors"
	"fmt"
	"reflect"
	"strings"

	"github.com/alecthomas/kong"

	"github.com/nograd-go/nograd/internal/option"
	"github.com/nograd-go/nograd/search/run"
)

// A declarer is a command with options that are declared as package option describes, mostly by the libraries.
// Its other flags, which concern only files and the terminal, are declared for kong.
type declarer interface{ options() option.Set }

func optionsOf(command *kong.Node) option.Set {
	if d, ok := command.Target.Addr().Interface().(declarer); ok {
		return d.options()
	}
	return nil
}

// addFlags gives each command a flag for each of its options. Options of one name share a flag.
func addFlags(parser *kong.Kong) error {
	for _, command := range parser.Model.Children {
		options := optionsOf(command)
		options.Only("Seed").Take(option.Of(&run.Source{Seed: run.DefaultSeed}))
		for _, name := range options.Names() {
			command.Flags = append(command.Flags, newFlag(options.Only(name)))
		}
	}
	return nil
}

func newFlag(namesakes option.Set) *kong.Flag {
	o := namesakes[0]
	unused := reflect.ValueOf(new("")) // kong wants a place for the value, and tells a switch by its type.
	if o.IsSwitch() {
		unused = reflect.ValueOf(new(false))
	}
	decode := func(ctx *kong.DecodeContext, _ reflect.Value) error { return parseFlag(ctx, namesakes) }
	value := &kong.Value{Name: option.Flag(o.Name), Help: o.Help(), Tag: new(kong.Tag), Target: unused.Elem(), Mapper: kong.MapperFunc(decode)}
	value.Flag = &kong.Flag{Value: value, PlaceHolder: o.Placeholder()}
	if o.Group != "" {
		value.Flag.Group = &kong.Group{Key: o.Group, Title: o.Group}
	}
	return value.Flag
}

func parseFlag(ctx *kong.DecodeContext, namesakes option.Set) error {
	if namesakes[0].IsSwitch() && ctx.Scan.Peek().Type != kong.FlagValueToken {
		return namesakes.Parse("true")
	}
	text, err := popValue(ctx)
	if err != nil {
		return err
	}
	items := []string{text}
	if namesakes[0].SplitsAtCommas() {
		items = kong.SplitEscaped(text, ',')
	}
	for _, item := range items {
		if err := namesakes.Parse(item); err != nil {
			return fmt.Errorf("got %q; %w", item, err)
		}
	}
	return nil
}

// popValue takes a flag's value even if it starts with a minus sign, which kong would read as another flag.
func popValue(ctx *kong.DecodeContext) (string, error) {
	token := ctx.Scan.Pop()
	if token.IsEOL() || token.String() == "" || strings.HasPrefix(token.String(), "--") {
		return "", errors.New("expected a value")
	}
	return token.String(), nil
}

// flagsOf returns the flags that give the options their present values.
func flagsOf(options option.Set) string {
	var words []string
	for _, o := range options.Given() {
		value := fmt.Sprint(o.Value())
		if o.IsList() {
			value = strings.ReplaceAll(strings.Trim(value, "[]"), " ", ",")
		}
		words = append(words, "--"+option.Flag(o.Name)+" "+value)
	}
	return strings.Join(words, " ")
}

// withFlags returns a library's message, with flags for the options in it.
func withFlags(err error) string {
	return option.Spell(err, func(name, value string) string {
		return strings.TrimSpace("--" + option.Flag(name) + " " + value)
	})
}

type modelArgument struct {
	Model string `arg:"" help:"The model file."`
}
