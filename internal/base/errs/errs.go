// Package errs holds MPI's error classes and an error type that keeps its class through
// errors.Is. It is part of the base.
package errs

import (
	"errors"
	"fmt"
	"strings"

	"github.com/covey-mpi/covey/internal/base/descriptor"
)

// Error is a failure with an MPI class.
type Error struct {
	class Class
	cause error
	// These are the arguments of New, for InElements.
	format string
	args   []any
}

// New returns an error of the given class. The format may wrap another error with %w.
// If that one is a lack of descriptors, the message gains the limit.
func New(class Class, format string, args ...any) error {
	return &Error{class: class, cause: descriptor.Explain(fmt.Errorf(format, args...)), format: format, args: args}
}

// WithAdvice returns e with a clause added to its message.
func (e *Error) WithAdvice(clause string) error { return New(e.class, e.format+"; "+clause, e.args...) }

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

// Message returns the text of err without the name of its class, for another error to quote. It is
// "" for nil.
func Message(err error) string {
	if err == nil {
		return ""
	}
	return strings.TrimSuffix(err.Error(), " ("+ClassOf(err).Name()+")")
}
