package errs

import (
	"errors"
	"fmt"
	"slices"
	"strings"
)

// Bytes is a length among the arguments of New. With %v it reads "24 bytes", until InElements restates it.
type Bytes int64

func (b Bytes) String() string { return fmt.Sprintf("%d bytes", int64(b)) }

// InElements returns err with its lengths counted in elements of a size, if all are whole numbers of those.
func InElements(err error, size int) error {
	e, ok := errors.AsType[*Error](err)
	if !ok || size <= 1 {
		return err
	}
	args := slices.Clone(e.args)
	for i, arg := range args {
		switch n, ok := arg.(Bytes); {
		case !ok:
		case n%Bytes(size) != 0:
			return err
		case n == Bytes(size):
			args[i] = "1 element"
		default:
			args[i] = fmt.Sprintf("%d elements", int64(n)/int64(size))
		}
	}
	return restated{err, strings.Replace(err.Error(), fmt.Errorf(e.format, e.args...).Error(), fmt.Errorf(e.format, args...).Error(), 1)}
}

// restated is an error in other words.
type restated struct {
	cause error
	text  string
}

func (r restated) Error() string { return r.text }
func (r restated) Unwrap() error { return r.cause }
