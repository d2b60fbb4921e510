package mpi

import (
	"cmp"
	"maps"
	"slices"

	"github.com/covey-mpi/covey/internal/base/errs"
	"github.com/covey-mpi/covey/internal/base/request"
	"github.com/covey-mpi/covey/internal/core"
	"github.com/covey-mpi/covey/internal/data/datatype"
	"github.com/covey-mpi/covey/internal/mca/coll"
)

// SparseAlltoall sends out[i] to each rank i in the map, and returns what was sent to this rank, by sender.
// No rank needs to know who sends to it. It is collective, and costs one barrier beside its messages, so
// unlike [Alltoallv] it stays cheap in a large job where each rank has few peers.
func SparseAlltoall[T any](c *Comm, out map[int][]T) (map[int][]T, error) {
	if err := checkElement[T](); err != nil {
		return nil, c.wrap("SparseAlltoall", err)
	}
	if c.ctx != nil {
		out = maps.Clone(out)
		for rank, block := range out {
			out[rank] = cloneOf(block)
		}
	}
	return abandonable(c, "SparseAlltoall", func() (map[int][]T, error) { return exchangeSparse(c, out) })
}

// SparseAlltoallValue is [SparseAlltoall] for values that [SendValue] can send.
func SparseAlltoallValue[T any](c *Comm, out map[int]T) (map[int]T, error) {
	sent := make(map[int][]byte, len(out))
	var failure error
	for rank, value := range out {
		sent[rank] = pack(c, value)
		failure = cmp.Or(failure, parcel(sent[rank]).failure())
	}
	got, err := abandonable(c, "SparseAlltoallValue", func() (map[int][]byte, error) { return exchangeSparse(c, sent) })
	if err != nil {
		return nil, err
	}
	in := make(map[int]T, len(got))
	for rank, p := range got {
		in[rank], err = unpack[T](p)
		failure = cmp.Or(failure, err)
	}
	if failure != nil {
		return nil, c.wrap("SparseAlltoallValue", failure)
	}
	return in, nil
}

// sparseExchange is one rank's state in the nonblocking consensus of Hoefler, Siebert and Lumsdaine. A rank
// receives all the while, and enters a barrier once its synchronous sends have been matched. When the barrier
// completes, every message has been matched.
type sparseExchange[T any] struct {
	comm    *Comm
	tag     core.PrivateTag
	receive request.Ref // zero once receiving has failed
	block   []T         // of that receive
	in      map[int][]T
	err     error // the first; the rank still takes part, so that the others finish
}

func exchangeSparse[T any](c *Comm, out map[int][]T) (map[int][]T, error) {
	x := sparseExchange[T]{comm: c, tag: core.EvenExchangeTag, in: map[int][]T{}}
	if c.exchanges.Add(1)%2 == 1 {
		x.tag = core.OddExchangeTag
	}
	x.post()
	var sends []request.Ref
	for _, rank := range slices.Sorted(maps.Keys(out)) {
		err := c.inner.CheckSend(rank, 0)
		if err == nil && rank != ProcNull {
			var send request.Ref
			send, err = c.inner.IsendPrivate(placed(datatype.Of(out[rank])), rank, x.tag, core.Synchronous)
			sends = append(sends, send)
		}
		x.fail(err)
	}
	for _, send := range sends {
		x.receiveUntil(send)
	}
	barrier, err := c.typed().Icollective(&coll.Call{Shape: coll.Shape{Operation: coll.Barrier}}, nil)
	x.fail(err)
	x.receiveUntil(barrier)
	if x.receive.Cancel() == nil {
		x.keep(x.receive.Wait())
	}
	if x.err != nil {
		return nil, x.err
	}
	return x.in, nil
}

func (x *sparseExchange[T]) fail(err error) { x.err = cmp.Or(x.err, err) }

func (x *sparseExchange[T]) post() {
	var err error
	x.receive, err = x.comm.inner.IrecvPrivate(AnySource, x.tag, into(&x.block))
	x.fail(err)
}

// receiveUntil returns once another operation has completed. That may be the zero Ref.
func (x *sparseExchange[T]) receiveUntil(other request.Ref) {
	for done := other.Request == nil; !done; {
		if x.receive.Request == nil { // a rank has been lost, so others have stopped receiving too
			_ = other.Cancel() // a barrier refuses, and fails by itself
		}
		var status request.Status
		var outcome error
		_, err := setOf([]Request{{ref: other}, {ref: x.receive}}).Collect(request.Any, request.Wait, func(i int, s request.Status, err error) {
			done, status, outcome = i == 0, s, err
		})
		switch {
		case done || err != nil:
			x.fail(cmp.Or(err, outcome))
			return
		case outcome != nil:
			x.fail(outcome)
			x.receive = request.Ref{}
		default:
			x.keep(status, nil)
			x.post()
		}
	}
}

func (x *sparseExchange[T]) keep(status request.Status, err error) {
	switch size := sizeOf[T](); {
	case err != nil:
		x.fail(err)
	case status.Cancelled:
	case size > 0 && status.Bytes%int64(size) != 0:
		x.fail(errs.New(errs.Type, "the %d bytes from rank %d are no whole number of %d-byte elements", status.Bytes, status.Source, size))
	default:
		x.in[int(status.Source)] = x.block
	}
}
