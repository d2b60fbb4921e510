package core

import (
	"errors"
	"syscall"

	"github.com/covey-mpi/covey/internal/base/errs"
	"github.com/covey-mpi/covey/internal/base/request"
)

// contribution is what one rank gives to an agreement. Its class is zero unless it has failed.
type contribution[T any] struct {
	value        T
	class, errno int32
}

func contribute[T any](value T, own error) contribution[T] {
	errno, _ := errors.AsType[syscall.Errno](own)
	return contribution[T]{value, int32(errs.ClassOf(own)), int32(errno)}
}

// Agree is how a collective call fails on all ranks if it fails on one. It gives every rank of c the
// value of each, which must hold no pointer. It returns own if that is not nil, and else the error of
// the lowest rank that gave one, as "rank 3 could not <action>: <cause>".
func Agree[T any](c *Comm, mine T, own error, action string) ([]T, error) {
	if err := c.lock(); err != nil {
		return nil, err
	}
	defer c.unlock()
	return agreeLocked(c, mine, own, action)
}

func agreeLocked[T any](c *Comm, mine T, own error, action string) ([]T, error) {
	all, err := share(c, contribute(mine, own))
	if own != nil {
		return nil, own
	}
	if err != nil {
		return nil, err
	}
	values := make([]T, len(all))
	for rank := range all {
		values[rank] = all[rank].value
	}
	return values, firstFailure(all, action)
}

// Iagree starts an Agree that has no values, and that matches only another Iagree. The request
// fails with the error of the lowest rank that gave one, even if that is this rank.
func Iagree(c *Comm, own error, action string) (request.Ref, error) {
	if err := c.lock(); err != nil {
		return request.Ref{}, err
	}
	defer c.unlock()
	all, call := sharing(c.whole(), contribute(struct{}{}, own))
	r, err := c.whole().start(&call)
	if err != nil {
		return request.Ref{}, err
	}
	return c.instance.joins.After(r, func(err error) error {
		if err != nil {
			return err
		}
		return firstFailure(all, action)
	}).Ref(), nil
}

// PeerError is the cause of an agreed error: the system's error on the rank that failed, if it had
// one, and else its class. It tells that outcome from a failure of the agreement itself.
type PeerError struct{ error }

func (e PeerError) Unwrap() error { return e.error }

func firstFailure[T any](all []contribution[T], action string) error {
	for rank, c := range all {
		if c.class == 0 {
			continue
		}
		var cause error = errs.Class(c.class)
		if c.errno != 0 {
			cause = syscall.Errno(c.errno)
		}
		return errs.New(errs.Class(c.class), "rank %d could not %s: %w", rank, action, PeerError{cause})
	}
	return nil
}
