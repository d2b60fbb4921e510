//go:build linux && !portable

package descriptor

import (
	"errors"
	"fmt"
	"math"

	"golang.org/x/sys/unix"
)

// Exhausted reports whether err says that the process or its host has run out of descriptors.
func Exhausted(err error) bool { return errors.Is(err, unix.EMFILE) || errors.Is(err, unix.ENFILE) }

type explained struct{ error }

func (e explained) Unwrap() error { return e.error }

// Explain adds the limit, and how to raise it, to an error that is Exhausted. It returns any other
// error as it is, and one that it has explained before.
func Explain(err error) error {
	if _, done := errors.AsType[explained](err); done || !Exhausted(err) {
		return err
	}
	if errors.Is(err, unix.ENFILE) {
		return explained{fmt.Errorf("%w; raise the host's fs.file-max, and not ulimit -n, which is %d", err, Limit())}
	}
	return explained{fmt.Errorf("%w; the process may have %d descriptors, so raise ulimit -n", err, Limit())}
}

// Require returns an explained error unless the process can open n more descriptors.
func Require(n int) error {
	for range n {
		fd, err := unix.Eventfd(0, unix.EFD_CLOEXEC)
		if err != nil {
			return Explain(fmt.Errorf("%d free descriptors are needed: %w", n, err))
		}
		defer unix.Close(fd)
	}
	return nil
}

// Limit returns how many descriptors the process may have.
func Limit() int {
	var limit unix.Rlimit
	_ = unix.Getrlimit(unix.RLIMIT_NOFILE, &limit) // it fails only for a bad argument
	return int(min(limit.Cur, math.MaxInt32))
}
