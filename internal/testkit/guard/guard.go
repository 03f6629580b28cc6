// Package guard gives tests memory beside an inaccessible page, so that a
// kernel that reads or writes past its buffer faults.
package guard

// Side says where the inaccessible page lies.
type Side int

// The two sides.
const (
	Before Side = iota
	After
)

// T is what a guard needs of a test, or of a property.
type T interface {
	Cleanup(func())
	Error(args ...any)
	Fatal(args ...any)
	Skip(args ...any)
}
