// Package option lets an option be declared once, as a field of a struct, for every entry point.
//
// The command makes its flags from these declarations, and the C library its keys, which are
// Python's and Julia's keywords. Go's callers fill in the struct itself. All get the same checks.
// An [Error] names options in such a way that each entry point can spell them as its users do.
//
// A field is an option if it has a help tag. Its type says what it takes: an integer takes a count,
// a float a positive number, a duration a time, and a slice a list. These tags refine that:
//
//	is:"size"        another kind of value: size (in bytes), share (between 0 and 1) or finite
//	within:"1 4096"  the least and the greatest value
//	or:"none"        a word for the zero value; or:"all=-1" is a word for another value
//	sep:"none"       commas do not separate the items of this list
//	for:"search"     the uses that have the option, if not all do
//	group, show      a heading and a placeholder, for the help
//
// The fields of a nested struct inherit its for and group tags.
//
// An option that is zero has not been given, unless the struct lists its name in a field of the type [Zeros].
package option
