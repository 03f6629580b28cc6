package option

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
)

// An Error has a message that names options, as the cause or as the cure.
// It is public as dataset.OptionError.
type Error struct {
	format string
	args   []any
}

// Errorf is [fmt.Errorf] for a format in which {Name} stands for an option, and
// {Name value} for one with that value. Braces in the arguments mean nothing.
func Errorf(format string, args ...any) error { return &Error{format, args} }

var mention = regexp.MustCompile(`\{([A-Z][\w.]*) ?([^{}]*)\}`)

// Error calls options by their names in Go.
func (e *Error) Error() string { return e.Spell(inGo) }

func inGo(name, value string) string {
	if value == "" {
		return name
	}
	return name + "=" + value
}

// Spell returns the message with other words for its options. The value is empty where it names none.
func (e *Error) Spell(words func(name, value string) string) string { return e.render(words).Error() }

// Unwrap returns the cause, if there is one.
func (e *Error) Unwrap() error { return errors.Unwrap(e.render(inGo)) }

func (e *Error) render(words func(name, value string) string) error {
	return fmt.Errorf(mention.ReplaceAllStringFunc(e.format, func(text string) string {
		parts := mention.FindStringSubmatch(text)
		return words(parts[1], parts[2])
	}), e.args...)
}

// Spell returns any error's message with other words for the options in it and in its causes.
func Spell(err error, words func(name, value string) string) string {
	message := err.Error()
	for e, ok := errors.AsType[*Error](err); ok; e, ok = errors.AsType[*Error](e.Unwrap()) {
		message = strings.Replace(message, e.Error(), e.Spell(words), 1)
	}
	return message
}
