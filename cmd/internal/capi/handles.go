// Package capi is what the C library does, in plain Go: objects behind handles, and jobs.
//
// It never calls its host. A job works in the background, and the host waits on it, so the
// host's own functions, signals and progress bars stay on the host's own thread.
package capi

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"strings"
	"sync"
)

// A Handle stands for an object. Zero is none.
type Handle uint64

type object interface {
	// describe returns the fields that are no arrays, as a value for JSON.
	describe() any

	// array returns the zero Array if there is none of that name.
	array(name string) (Array, error)

	close() error
}

var handles = struct {
	sync.RWMutex
	last    Handle
	objects map[Handle]object
}{last: Handle(rand.Uint64() >> 12), objects: map[Handle]object{}} // One that was saved by another process is stale.

// A Maker makes one kind of object.
type Maker func(*Request) (object, error)

// Make returns the handle of a new object.
func Make(maker Maker, r Request) (Handle, error) {
	o, err := maker(&r)
	if err != nil {
		return 0, err
	}
	return register(o), nil
}

func register(o object) Handle {
	handles.Lock()
	defer handles.Unlock()
	handles.last++
	handles.objects[handles.last] = o
	return handles.last
}

func find[T any](h Handle, kind string) (T, error) {
	handles.RLock()
	defer handles.RUnlock()
	return lookUp[T](h, kind)
}

// lookUp is find for a caller that holds the lock.
func lookUp[T any](h Handle, kind string) (T, error) {
	o, ok := handles.objects[h].(T)
	if !ok {
		return o, statusError{stale, fmt.Errorf("the handle %d has been freed, or is not that of %s", h, kind)}
	}
	return o, nil
}

// Free ends an object's life.
func Free(h Handle) error {
	handles.Lock()
	o := handles.objects[h]
	delete(handles.objects, h)
	handles.Unlock()
	if o == nil {
		return statusError{stale, fmt.Errorf("the handle %d has been freed, or never was one", h)}
	}
	return o.close()
}

// Get returns one of an object's arrays, or a part of its description, such as "summary.loss". The empty name is all of that, as JSON.
func Get(h Handle, name string) (Array, error) {
	o, err := find[object](h, "anything")
	if err != nil {
		return Array{}, err
	}
	if a, err := o.array(name); a.Type != 0 || err != nil {
		return a, err
	}
	text, err := json.Marshal(o.describe())
	for key := range strings.FieldsFuncSeq(name, func(r rune) bool { return r == '.' }) {
		var fields map[string]json.RawMessage
		if err != nil || json.Unmarshal(text, &fields) != nil || fields[key] == nil {
			return Array{}, fmt.Errorf("there is no field %.60q", name)
		}
		text = fields[key]
	}
	return fromJSON(text), err
}
