package mpi

import (
	"cmp"
	"errors"

	"github.com/covey-mpi/covey/internal/base/codec"
	"github.com/covey-mpi/covey/internal/base/errs"
	"github.com/covey-mpi/covey/internal/data/datatype"
	"github.com/covey-mpi/covey/internal/mca/coll"
)

// BcastValue returns the root's value on every rank.
//
// It and the other collective calls on values take what [SendValue] can send, and every rank gives the same type.
// Numbers, and arrays and structs of them with exported fields, need no encoding and cost what a slice of one
// does. If a value cannot be encoded, its rank and those that need it get [ErrType].
func BcastValue[T any](c *Comm, value T, root int) (T, error) {
	const name = "BcastValue"
	if codec.Flat[T]() {
		data := []T{value}
		err := collective(c, name, coll.Bcast, nil, data, nil, root)
		return data[0], err
	}
	var sent parcel
	if c.isRoot(root) {
		sent = pack(c, value)
	}
	got, err := abandonable(c, name, func() (parcel, error) { return c.bcastParcel(sent, root) })
	switch {
	case err != nil || root == ProcNull:
	case c.isRoot(root):
		err = c.wrap(name, got.failure())
	default:
		value, err = unpack[T](got)
		err = c.wrap(name, err)
	}
	return value, err
}

func (c *Comm) bcastParcel(p parcel, root int) (parcel, error) {
	bcast := func(data datatype.Buffer) error {
		return c.typed().Collective(&coll.Call{Shape: coll.Shape{Operation: coll.Bcast, Root: root}, Recv: data}, elements[byte]())
	}
	length := []int64{int64(len(p))}
	if err := cmp.Or(bcast(datatype.Of(length)), checkAnnounced[byte](length[0], 0)); err != nil {
		return nil, err
	}
	if !c.isRoot(root) {
		p = make(parcel, length[0])
	}
	return p, bcast(datatype.Of(p))
}

// GatherValue returns the value of each rank at the root, and nil elsewhere.
func GatherValue[T any](c *Comm, value T, root int) ([]T, error) {
	return moveValues(c, "GatherValue", coll.Gather, []T{value}, root)
}

// AllgatherValue is [GatherValue] with the result on every rank.
func AllgatherValue[T any](c *Comm, value T) ([]T, error) {
	return moveValues(c, "AllgatherValue", coll.Allgather, []T{value}, 0)
}

// ScatterValue returns to each rank its own of the root's values. Other ranks may pass nil.
func ScatterValue[T any](c *Comm, values []T, root int) (value T, err error) {
	in, err := moveValues(c, "ScatterValue", coll.Scatter, values, root)
	if in == nil {
		return value, err
	}
	return in[0], nil
}

// AlltoallValue sends out[i] to rank i, and returns what each rank sent to this one.
func AlltoallValue[T any](c *Comm, out []T) ([]T, error) {
	return moveValues(c, "AlltoallValue", coll.Alltoall, out, 0)
}

// NeighborAlltoallValue sends out[i] to this rank's destination i, and returns what each of its sources sent.
// That of a missing source is the zero value.
func NeighborAlltoallValue[T any](c *Comm, out []T) ([]T, error) {
	return moveValues(c, "NeighborAlltoallValue", coll.NeighborAlltoall, out, 0)
}

func moveValues[T any](c *Comm, name string, o coll.Operation, out []T, root int) ([]T, error) {
	sends, recvs, err := c.inner.BlockCounts(o, root)
	if err == nil && sends > 0 && len(out) != sends {
		err = errs.New(errs.Count, "there are %d values to send, but %d ranks to receive them", len(out), sends)
	}
	if err != nil {
		return nil, c.wrap(name, err)
	}
	out, in := out[:sends], make([]T, recvs)
	if codec.Flat[T]() {
		err = collective(c, name, o, out, in, nil, root)
	} else {
		err = moveEncoded(c, name, o, out, in, root)
	}
	if err != nil || recvs == 0 {
		return nil, err
	}
	return in, nil
}

func moveEncoded[T any](c *Comm, name string, o coll.Operation, out, in []T, root int) (failure error) {
	sent := make([][]byte, len(out))
	for i, value := range out {
		sent[i] = pack(c, value)
		failure = cmp.Or(failure, parcel(sent[i]).failure())
	}
	got, err := abandonable(c, name, func() ([][]byte, error) { return moveVaried(c, o, sent, root) })
	if err != nil {
		return err
	}
	for i, p := range got {
		if len(p) > 0 { // or else the neighbour is missing
			in[i], err = unpack[T](p)
			failure = cmp.Or(failure, err)
		}
	}
	return c.wrap(name, failure)
}

// parcel is a rank's part in a collective call on values: an encoded value and then 0, or else the text and then the
// class of an error. A rank that has failed thus still takes part, and the others do not wait for it in vain.
type parcel []byte

func pack[T any](c *Comm, value T) parcel {
	data, err := encode(nil, value)
	if err != nil {
		return c.failedParcel(err)
	}
	return append(data, byte(errs.Success))
}

func (c *Comm) failedParcel(err error) parcel {
	if _, passedOn := errors.AsType[parcelError](err); !passedOn {
		err = errs.New(errs.ClassOf(err), "rank %d failed: %s", c.Rank(), errs.Message(err))
	}
	return append(parcel(errs.Message(err)), byte(errs.ClassOf(err)))
}

// parcelError is an error that has come in a parcel, and so names its rank.
type parcelError struct{ error }

func (e parcelError) Unwrap() error { return e.error }

func (p parcel) failure() error {
	switch last := len(p) - 1; {
	case last < 0:
		return errs.New(errs.Type, "a peer has sent no value; is it in another call?")
	case p[last] != byte(errs.Success):
		return parcelError{errs.New(errs.Class(p[last]), "%s", p[:last])}
	}
	return nil
}

func unpack[T any](p parcel) (value T, err error) {
	if err := p.failure(); err != nil {
		return value, err
	}
	return decode[T](p[:len(p)-1])
}
