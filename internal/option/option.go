// Package option lets a library say which of its options is wrong, so that the
// server can point at the line of the setting that gave it.
package option

import "fmt"

// An Error is a fault in one option. Its text is that of Err alone.
type Error struct {
	// Name is the option's field, such as "MaxBody".
	Name string
	Err  error
}

func (e *Error) Error() string { return e.Err.Error() }
func (e *Error) Unwrap() error { return e.Err }

// Errorf returns an [*Error] about the named option.
func Errorf(name, format string, args ...any) error {
	return &Error{name, fmt.Errorf(format, args...)}
}
