//go:build !linux || portable

package pmi

import (
	"errors"
	"os"
)

// awaitReader cannot see into a pipe.
func awaitReader(*os.File) {}

// hasExited cannot tell, since a connection does not show its process.
func hasExited(int) bool { return false }

func watchDeath(int, func()) (stop func()) { return func() {} }

func kill(int) error { return errors.ErrUnsupported }
