// Package errs holds MPI's error classes and an error type that keeps its class through
// errors.Is. It imports only the standard library.
package errs

import (
	"errors"
	"fmt"
)

// Error is a failure with an MPI class.
type Error struct {
	class Class
	cause error
}

// New returns an error of the given class. The format may wrap another error with %w.
func New(class Class, format string, args ...any) error {
	return &Error{class: class, cause: fmt.Errorf(format, args...)}
}

func (e *Error) Error() string { return e.cause.Error() + " (" + e.class.Name() + ")" }

// Unwrap puts the class first, so that it wins over the class of a wrapped cause.
func (e *Error) Unwrap() []error { return []error{e.class, e.cause} }

// ClassOf returns the class of err: Success for nil, and Other if it carries none.
func ClassOf(err error) Class {
	if err == nil {
		return Success
	}
	if class, ok := errors.AsType[Class](err); ok {
		return class
	}
	return Other
}
