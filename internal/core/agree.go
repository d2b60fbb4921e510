package core

import (
	"cmp"
	"errors"
	"slices"
	"syscall"

	"github.com/covey-mpi/covey/internal/base/errs"
	"github.com/covey-mpi/covey/internal/base/request"
	"github.com/covey-mpi/covey/internal/data/datatype"
	"github.com/covey-mpi/covey/internal/data/op"
	"github.com/covey-mpi/covey/internal/mca/coll"
)

// contribution is what one rank gives to an agreement. The rest is zero unless it has failed.
type contribution[T any] struct {
	value        T
	class, errno int16
	messageSize  int32
}

func contribute[T any](value T, own error) contribution[T] {
	errno, _ := errors.AsType[syscall.Errno](own)
	return contribution[T]{value, int16(errs.ClassOf(own)), int16(errno), int32(len(errs.Message(own)))}
}

func (c contribution[T]) failed() bool { return c.class != 0 }

// Agree is how a collective call fails on all ranks if it fails on one. It gives every rank of c the
// value of each, which must hold no pointer. It returns own if that is not nil, and else the error of
// the lowest rank that gave one, as "rank 3 could not <action>: <cause>". The values come with
// either error, and are nil only if the agreement itself failed.
func Agree[T any](c *Comm, mine T, own error, action string) ([]T, error) {
	if err := c.lock(); err != nil {
		return nil, err
	}
	defer c.unlock()
	return agreeLocked(c, mine, own, action)
}

func agreeLocked[T any](c *Comm, mine T, own error, action string) ([]T, error) {
	all, err := shareLocked(c, contribute(mine, own))
	if err != nil {
		return nil, cmp.Or(own, err)
	}
	values := make([]T, len(all))
	for rank := range all {
		values[rank] = all[rank].value
	}
	rank := slices.IndexFunc(all, contribution[T].failed)
	if rank < 0 {
		return values, nil
	}
	// The outcome is settled, so a failure to learn the message changes nothing.
	message, _ := c.whole().bcastBytesLocked(rank, []byte(errs.Message(own)), int64(all[rank].messageSize))
	return values, cmp.Or(own, all[rank].err(rank, action, string(message)))
}

// Combine is Agree where the ranks need only one value, which merge makes of theirs in any order.
// It costs an allreduce, and matches only another Combine. The value is zero if the agreement itself failed.
func Combine[T any](c *Comm, mine T, merge func(a, b T) T, own error, action string) (T, error) {
	if err := c.lock(); err != nil {
		return *new(T), err
	}
	defer c.unlock()
	return combineLocked(c, mine, merge, own, action)
}

func combineLocked[T any](c *Comm, mine T, merge func(a, b T) T, own error, action string) (T, error) {
	all, call := combineCall(c.whole(), mine, merge, own)
	err := c.checkConstructorLocked(all)
	if err == nil {
		err = c.whole().runLocked(&call)
	}
	if err != nil {
		return *new(T), cmp.Or(own, err)
	}
	if !all.failed() {
		return all.value, nil
	}
	message, _ := c.whole().bcastBytesLocked(int(all.rank), []byte(errs.Message(own)), int64(all.messageSize)) // as in agreeLocked
	return all.value, cmp.Or(own, all.err(int(all.rank), action, string(message)))
}

// combined is the contributions of some ranks: their merged value, and the failure of the lowest that has one.
type combined[T any] struct {
	contribution[T]
	rank int32
}

func combineCall[T any](c *Comm, mine T, merge func(a, b T) T, own error) (*combined[T], coll.Call) {
	all, call := allreduceCall([]combined[T]{{contribute(mine, own), int32(c.Rank())}}, func(a, b combined[T]) combined[T] {
		value := merge(a.value, b.value)
		if b.failed() && (!a.failed() || b.rank < a.rank) {
			a = b
		}
		a.value = value
		return a
	})
	return &all[0], call
}

// allreduceCall returns the call that merges the ranks' lists into all, element by element.
func allreduceCall[T any](mine []T, merge func(a, b T) T) (all []T, call coll.Call) {
	all = make([]T, len(mine))
	call.Send, call.Recv = datatype.Of(mine), datatype.Of(all)
	call.Shape = coll.Shape{Operation: coll.Allreduce, Commutes: true, Bytes: call.Send.Size(), Unit: call.Send.Size() / int64(len(mine))}
	call.Op = op.Kernel[T](func(dst, a, b []T) {
		for i := range dst {
			dst[i] = merge(a[i], b[i])
		}
	})
	return all, call
}

// bcastBytesLocked gives every rank of an intracommunicator the root's bytes, whose number all know.
func (c *Comm) bcastBytesLocked(root int, data []byte, size int64) ([]byte, error) {
	if c.Rank() != root {
		data = make([]byte, size)
	}
	if err := c.runLocked(&coll.Call{Shape: coll.Shape{Operation: coll.Bcast, Root: root, Bytes: size}, Recv: datatype.Bytes(data)}); err != nil {
		return nil, err
	}
	return data, nil
}

// Iagree starts an Agree that has no values, and that matches only another Iagree. The request
// fails with the error of the lowest rank that gave one, even if that is this rank, and
// without its message.
func Iagree(c *Comm, own error, action string) (request.Ref, error) {
	if err := c.lock(); err != nil {
		return request.Ref{}, err
	}
	defer c.unlock()
	all, call := combineCall(c.whole(), struct{}{}, func(none, _ struct{}) struct{} { return none }, own)
	r, err := c.whole().startLocked(&call)
	if err != nil {
		return request.Ref{}, err
	}
	return c.instance.joins.After(r, func(err error) error {
		if err == nil && all.failed() {
			return all.err(int(all.rank), action, "")
		}
		return err
	}).Ref(), nil
}

// PeerError is the cause of an agreed error. It tells that outcome from a failure of the agreement
// itself. It wraps the system's error on the rank that failed, if that had one, and else its class.
type PeerError struct {
	cause   error
	message string // that rank's own, or ""
}

func (e PeerError) Error() string { return cmp.Or(e.message, e.cause.Error()) }
func (e PeerError) Unwrap() error { return e.cause }

// err returns the error that other ranks get for the contribution of one that failed.
func (c contribution[T]) err(rank int, action, message string) error {
	var cause error = errs.Class(c.class)
	if c.errno != 0 {
		cause = syscall.Errno(c.errno)
	}
	return errs.New(errs.Class(c.class), "rank %d could not %s: %w", rank, action, PeerError{cause, message})
}
