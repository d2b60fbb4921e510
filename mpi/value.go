package mpi

import (
	"context"
	"slices"
	"sync"

	"github.com/covey-mpi/covey/internal/base/codec"
	"github.com/covey-mpi/covey/internal/base/errs"
	"github.com/covey-mpi/covey/internal/base/request"
	"github.com/covey-mpi/covey/internal/core"
	"github.com/covey-mpi/covey/internal/data/datatype"
)

// Incoming is a receive that makes its own room for the message. Wait for it as for any
// [Request], and then take its Value.
type Incoming[T any] struct {
	Request
	value func() (T, error)
}

// Value returns what was received: the zero value if the receive was cancelled or is from
// [ProcNull], its error if it failed, and [ErrRequest] if it has not completed.
func (in *Incoming[T]) Value() (value T, err error) {
	if done, _, _ := in.ref.Peek(); !done {
		return value, in.comm.wrap("Value", errs.New(errs.Request, "the receive has not completed"))
	}
	return in.value()
}

// IrecvNew starts a [RecvNew].
func IrecvNew[T any](c *Comm, source, tag int) (*Incoming[[]T], error) {
	defer c.enter("IrecvNew").Leave()
	in, err := irecvNew[T](c, "IrecvNew", source, tag)
	return in, c.wrap("IrecvNew", err)
}

func irecvNew[T any](c *Comm, call string, source, tag int) (*Incoming[[]T], error) {
	if err := checkElement[T](); err != nil {
		return nil, err
	}
	var data []T
	size := max(sizeOf[T](), 1)
	ref, err := c.typed().IrecvNew(elements[T](), source, tag, into(&data))
	if err != nil {
		return nil, err
	}
	outcome := &core.Outcome{}
	ref = c.core().Instance().Record(ref, outcome)
	c.core().Instance().TrackRequest(ref)
	return &Incoming[[]T]{Request{ref, c, size}, func() ([]T, error) {
		if _, err := c.outcome(call, outcome.Status, size, outcome.Err); err != nil {
			return nil, err
		}
		return data, nil
	}}, nil
}

func encode[T any](room []byte, value T) ([]byte, error) {
	data, err := codec.Append(room, value)
	if err != nil {
		return nil, errs.New(errs.Type, "a %T cannot be sent: %w", value, err)
	}
	return data, nil
}

func decode[T any](data []byte) (T, error) {
	value, err := codec.Decode[T](data)
	if err != nil {
		return value, errs.New(errs.Type, "the message holds no %T: %w", value, err)
	}
	return value, nil
}

// scratch is the memory that a blocking call needs for an encoded value.
type scratch struct {
	data    []byte
	message core.Message
}

var scratches = sync.Pool{New: func() any { return new(scratch) }}

func (s *scratch) release() {
	if cap(s.data) <= 64<<10 {
		s.message = core.Message{}
		scratches.Put(s)
	}
}

// receive fills s with the next message from source that has the tag.
func (s *scratch) receive(c *Comm, source, tag int) (request.Status, error) {
	_, status, err := c.probe(source, tag, true, &s.message)
	if err != nil {
		return status, err
	}
	s.data = slices.Grow(s.data[:0], int(status.Bytes))[:status.Bytes]
	ref, err := c.typed().Imrecv(&s.message, datatype.Bytes(s.data), elements[byte]())
	if err != nil {
		return status, err
	}
	return ref.Wait()
}

// SendValue is [Send] for any value that encoding/gob can carry: strings, maps, pointers, structs
// with exported fields. Unlike gob alone, it keeps pointers to zero values, negative zeros, and the
// difference between nil and empty. A small value takes about a microsecond, or about twenty if its
// type holds an interface or refers to itself.
func SendValue[T any](c *Comm, value T, dest, tag int) error {
	defer c.enter("SendValue").Leave()
	s := scratches.Get().(*scratch)
	defer s.release()
	var err error
	s.data, err = encode(s.data[:0], value)
	if err != nil {
		return c.wrap("SendValue", err)
	}
	return send(c, "SendValue", s.data, dest, tag, core.Standard)
}

// IsendValue starts a [SendValue]. The value may be changed at once.
func IsendValue[T any](c *Comm, value T, dest, tag int) (Request, error) {
	defer c.enter("IsendValue").Leave()
	data, err := encode(nil, value)
	if err != nil {
		return Request{}, c.wrap("IsendValue", err)
	}
	return isend(c, "IsendValue", data, dest, tag, core.Standard)
}

// IrecvValue starts to receive what [SendValue] sends. Its status counts encoded bytes.
func IrecvValue[T any](c *Comm, source, tag int) (*Incoming[T], error) {
	defer c.enter("IrecvValue").Leave()
	return irecvValue[T](c, "IrecvValue", source, tag)
}

func irecvValue[T any](c *Comm, call string, source, tag int) (*Incoming[T], error) {
	in, err := irecvNew[byte](c, call, source, tag)
	if err != nil {
		return nil, c.wrap(call, err)
	}
	return &Incoming[T]{in.Request, func() (value T, err error) {
		data, err := in.value()
		if data == nil {
			return value, err
		}
		value, err = decode[T](data)
		return value, c.wrap(call, err)
	}}, nil
}

// RecvValue waits for what [SendValue] sends. If the context ends before a message has matched,
// its error wraps the context's cause, and the message is left for a later receive.
func RecvValue[T any](ctx context.Context, c *Comm, source, tag int) (value T, status Status, err error) {
	defer c.enter("RecvValue").Leave()
	if ctx.Done() != nil {
		var stop func()
		c, stop = c.alsoUntil(ctx)
		defer stop()
	}
	s := scratches.Get().(*scratch)
	defer s.release()
	result, err := s.receive(c, source, tag)
	status, err = c.outcome("RecvValue", result, 1, err)
	if err != nil || source == ProcNull {
		return value, status, err
	}
	value, err = decode[T](s.data)
	return value, status, c.wrap("RecvValue", err)
}
