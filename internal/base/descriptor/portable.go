//go:build !linux || portable

package descriptor

import (
	"errors"
	"syscall"
)

// Exhausted reports whether err says that the process or its host has run out of descriptors.
func Exhausted(err error) bool {
	return errors.Is(err, syscall.EMFILE) || errors.Is(err, syscall.ENFILE)
}

// Explain returns err as it is, since the limit is unknown.
func Explain(err error) error { return err }

// Require leaves it to the first call that needs a descriptor to fail.
func Require(int) error { return nil }
