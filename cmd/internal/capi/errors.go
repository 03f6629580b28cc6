package capi

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"runtime/debug"
	"strings"

	"github.com/nograd-go/nograd/internal/option"
)

// The statuses of nograd.h.
const (
	invalid = iota + 1
	stale
	file
	cancelled
	failed
)

type statusError struct {
	status int
	error
}

func (e statusError) Unwrap() error { return e.error }

// A Misuse is a panic for an argument that cannot be right.
type Misuse string

// Guard turns a panic into an error, and so a fault at an address that is not mapped.
func Guard(f func() error) (err error) {
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		switch cause := recover().(type) {
		case nil:
		case Misuse:
			err = errors.New(string(cause))
		default:
			err = statusError{failed, fmt.Errorf("%v", cause)}
		}
	}()
	return f()
}

// Explain returns an error's status, and its message as one line.
func Explain(err error) (status int, message string) {
	status = invalid
	if e, ok := errors.AsType[statusError](err); errors.Is(err, context.Canceled) {
		status = cancelled
	} else if errors.As(err, new(*fs.PathError)) {
		status = file
	} else if ok {
		status = e.status
	}
	return status, spell(err)
}

// spell calls options by their keywords.
func spell(err error) string {
	return strings.ReplaceAll(option.Spell(err, func(name, value string) string {
		if value == "" {
			return "`" + keyword(name) + "`"
		}
		return fmt.Sprintf("`%s=%q`", keyword(name), value)
	}), "\n", `\n`)
}

func spellAll(notes []error) []string {
	texts := []string{}
	for _, note := range notes {
		texts = append(texts, spell(note))
	}
	return texts
}
