package mpi

import (
	"cmp"

	"github.com/covey-mpi/covey/internal/base/codec"
	"github.com/covey-mpi/covey/internal/base/errs"
	"github.com/covey-mpi/covey/internal/core"
	"github.com/covey-mpi/covey/internal/data/datatype"
	"github.com/covey-mpi/covey/internal/mca/coll"
)

// ReduceValue returns at the root the combination of the values of all ranks, and elsewhere the zero value.
// The op gets copies, so it may change an operand and return it, as one that merges maps will.
// No reduction of values works on an intercommunicator.
func ReduceValue[T any](c *Comm, value T, op Op[T], root int) (T, error) {
	return reduceValue(c, "ReduceValue", coll.Reduce, value, op, root)
}

// AllreduceValue is [ReduceValue] with the result on every rank.
func AllreduceValue[T any](c *Comm, value T, op Op[T]) (T, error) {
	return reduceValue(c, "AllreduceValue", coll.Allreduce, value, op, 0)
}

// ScanValue returns the combination of this rank's value and those of all lower ranks.
func ScanValue[T any](c *Comm, value T, op Op[T]) (T, error) {
	return reduceValue(c, "ScanValue", coll.Scan, value, op, 0)
}

// ExscanValue is [ScanValue] without a rank's own value. Rank 0 gets the zero value.
func ExscanValue[T any](c *Comm, value T, op Op[T]) (T, error) {
	return reduceValue(c, "ExscanValue", coll.Exscan, value, op, 0)
}

func reduceValue[T any](c *Comm, name string, o coll.Operation, value T, op Op[T], root int) (zero T, err error) {
	if err := c.inner.CheckIntra(); err != nil {
		return zero, c.wrap(name, err)
	}
	if codec.Flat[T]() {
		both := []T{value, zero}
		err := collective(c, name, o, both[:1], both[1:], op, root)
		return both[1], err
	}
	if op == nil {
		return zero, c.wrap(name, errNilOp)
	}
	if _, _, err := c.inner.BlockCounts(o, root); err != nil {
		return zero, c.wrap(name, err)
	}
	own := pack(c, value)
	return abandonable(c, name, func() (T, error) {
		r := &reduction[T]{comm: c, op: op}
		r.value, r.err = unpack[T](own)
		if o == coll.Scan || o == coll.Exscan {
			r.scan(o == coll.Exscan)
		} else {
			r.reduce(o == coll.Allreduce, root)
		}
		if r.err != nil {
			return *new(T), r.err
		}
		return r.value, nil
	})
}

// reduction is one rank's state in a reduction of encoded values. After an error it still sends and receives,
// and what it sends is that error.
type reduction[T any] struct {
	comm  *Comm
	op    Op[T]
	value T
	err   error
}

func (r *reduction[T]) fail(err error) { r.err = cmp.Or(r.err, err) }

// reduce combines along a binomial tree, in which each rank has the values of those that follow it.
func (r *reduction[T]) reduce(toAll bool, root int) {
	rank, size := r.comm.Rank(), r.comm.Size()
	for distance := 1; distance < size; distance *= 2 {
		if rank&distance != 0 {
			r.exchange(rank-distance, ProcNull)
			break
		}
		if rank+distance < size {
			higher := r.exchange(ProcNull, rank+distance)
			r.combine(r.value, higher)
		}
	}
	switch {
	case toAll:
		r.bcast()
	case root != 0 && rank == 0:
		r.exchange(root, ProcNull)
	case root != 0 && rank == root:
		r.value = r.exchange(ProcNull, 0)
	}
	if !toAll && rank != root {
		r.value = *new(T)
	}
}

// bcast has rank 0 decode the result too, so that it is the same everywhere.
func (r *reduction[T]) bcast() {
	var p parcel
	if r.comm.Rank() == 0 {
		p = r.parcel()
	}
	p, err := r.comm.bcastParcel(p, 0)
	if err == nil {
		r.value, err = unpack[T](p)
	}
	r.fail(err)
}

// scan doubles in each round the number of lower ranks whose values a rank has.
func (r *reduction[T]) scan(exclusive bool) {
	rank, size := r.comm.Rank(), r.comm.Size()
	shift := func(distance int) T {
		dest, source := rank+distance, rank-distance
		if dest >= size {
			dest = ProcNull
		}
		if source < 0 {
			source = ProcNull
		}
		return r.exchange(dest, source)
	}
	for distance := 1; distance < size; distance *= 2 {
		if lower := shift(distance); rank >= distance {
			r.combine(lower, r.value)
		}
	}
	if exclusive {
		r.value = shift(1)
	}
}

func (r *reduction[T]) combine(lower, higher T) {
	if r.err != nil {
		return
	}
	defer func() {
		if value := recover(); value != nil {
			r.err = errs.New(errs.Op, "the reduction panicked: %v", value)
		}
	}()
	both := []T{lower, higher}
	r.op(both[:1], both[:1], both[1:])
	r.value = both[0]
}

func (r *reduction[T]) parcel() parcel {
	if r.err != nil {
		return r.comm.failedParcel(r.err)
	}
	return pack(r.comm, r.value)
}

// exchange sends the value to dest, and returns that of source. Either may be ProcNull.
func (r *reduction[T]) exchange(dest, source int) (value T) {
	if dest != ProcNull {
		send, err := r.comm.inner.IsendPrivate(datatype.Of(r.parcel()), dest, core.ReductionTag, core.Standard)
		r.fail(err)
		defer func() {
			_, err := send.Wait()
			r.fail(err)
		}()
	}
	if source != ProcNull {
		var data []byte
		receive, err := r.comm.inner.IrecvPrivate(source, core.ReductionTag, into(&data))
		if err == nil {
			_, err = receive.Wait()
		}
		if err == nil {
			value, err = unpack[T](data)
		}
		r.fail(err)
	}
	return value
}
