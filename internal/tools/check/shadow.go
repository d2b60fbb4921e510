package check

import (
	"slices"

	"github.com/covey-mpi/covey/internal/data/datatype"
	"github.com/covey-mpi/covey/internal/mca/coll"
)

// shadow is a copy of a buffer, to which a pending call writes in its place. Any change to the buffer
// itself is then the program's.
type shadow struct {
	buf, copy datatype.Buffer
	before    uint64 // the sum of both as the call began
}

// shadows are those of one call.
type shadows []shadow

func roomFor(buf datatype.Buffer) datatype.Buffer { return datatype.Bytes(make([]byte, buf.Size())) }

// mayShadow reports whether all the buffers are the host's memory, and can be read.
func (k *Checker) mayShadow(buffers ...datatype.Buffer) bool {
	return !k.ignores("buffer") && !slices.ContainsFunc(buffers, func(b datatype.Buffer) bool { return b.Device() != nil || sum(b) == 0 })
}

// shadowResults makes a call write to shadows in place of the buffers that u names.
func (c *checkedCall) shadowResults(call *coll.Call, u use) (list shadows) {
	if len(u.writes) == 0 || !c.checker.mayShadow(u.writes...) {
		return nil
	}
	given := *call
	c.comm.CompleteCall(&given)
	call.Recv = roomFor(call.Recv)
	if call.Blocks != nil {
		blocks := *call.Blocks
		call.Blocks, blocks.Recv = &blocks, slices.Clone(blocks.Recv)
		for i, block := range blocks.Recv {
			blocks.Recv[i] = roomFor(block)
		}
	}
	if given.InPlace {
		keepInPlace(call, c.comm.Rank())
	}
	_, copies := c.describe(*call, "")
	for i, buf := range u.writes {
		list = append(list, shadow{buf: buf, copy: copies.writes[i]})
	}
	return list
}

// keepInPlace moves what a call in place sends into its new Recv, since all ranks may have to agree that it is in place.
func keepInPlace(call *coll.Call, rank int) {
	switch size := call.Send.Size(); {
	case call.Operation == coll.ReduceScatter || size > call.Recv.Size() && call.Operation.Reduces():
		call.Send = roomFor(call.Send)
		call.Recv = call.Send.Slice(0, call.Recv.Size())
	case call.Blocks != nil && len(call.Blocks.Send) > 0:
		call.Blocks.Send = call.Blocks.Recv
	case call.Blocks != nil:
		call.Send = call.Blocks.Recv[rank]
	case size == call.Recv.Size():
		call.Send = call.Recv
	default:
		call.Send = call.Recv.Slice(int64(rank)*size, size)
	}
}

// fill precedes each start of the call.
func (list shadows) fill() {
	for i := range list {
		s := &list[i]
		datatype.Copy(s.copy, s.buf)
		s.before = sum(s.copy)
	}
}

// deliverLocked reports a buffer that the program has changed, and stores what the call has changed.
func (list shadows) deliverLocked(o *operation) []datatype.Buffer {
	if o.guards() && slices.ContainsFunc(list, func(s shadow) bool { return sum(s.buf) != s.before }) {
		o.reportChanged()
	}
	for _, s := range list {
		if sum(s.copy) != s.before {
			datatype.Copy(s.buf, s.copy)
		}
	}
	return o.writes
}
