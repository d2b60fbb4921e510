package check

import (
	"slices"

	"github.com/covey-mpi/covey/internal/base/bytepool"
	"github.com/covey-mpi/covey/internal/data/datatype"
	"github.com/covey-mpi/covey/internal/mca/coll"
)

// shadow is a copy of a buffer, to which a pending call writes in its place. Any change to the buffer
// itself is then the program's. What a call in place sends from needs no copy, and is its own shadow.
type shadow struct {
	buf, copy datatype.Buffer
	before    uint64 // the sum of both as the call began
}

// shadows are those of one call.
type shadows []shadow

// mayShadow reports whether all the buffers are the host's memory, and can be read.
func (k *Checker) mayShadow(buffers ...datatype.Buffer) bool {
	return !k.ignores("buffer") && !slices.ContainsFunc(buffers, func(b datatype.Buffer) bool { return b.Device() != nil || sum(b) == 0 })
}

// roomFor returns a new buffer of the size of each, or nil if there is not so much memory. The call then
// goes without shadows.
func roomFor(buffers ...datatype.Buffer) (copies []datatype.Buffer) {
	var total int64
	for _, buf := range buffers {
		total += buf.Size()
	}
	room, err := bytepool.Make(total)
	if err != nil {
		return nil
	}
	for _, buf := range buffers {
		copies, room = append(copies, datatype.Bytes(room[:buf.Size()])), room[buf.Size():]
	}
	return copies
}

// shadowResults makes a call receive into shadows.
func (c *checkedCall) shadowResults(call *coll.Call, sides sides) (list shadows) {
	writes := sides.use().writes
	if len(writes) == 0 || !c.checker.mayShadow(writes...) {
		return nil
	}
	copies := roomFor(append([]datatype.Buffer{call.Recv}, sides.in.list...)...)
	if copies == nil {
		return nil
	}
	call.Recv, sides.in.whole, sides.in.list = copies[0], copies[0], copies[1:]
	if len(sides.in.list) > 0 {
		call.Blocks = &coll.Blocks{Send: call.Blocks.Send, Recv: sides.in.list}
	}
	for i, buf := range sides.use().writes {
		list = append(list, shadow{buf: writes[i], copy: buf})
	}
	return list
}

// fill precedes each start of the call.
func (list shadows) fill() {
	for i := range list {
		s := &list[i]
		if s.copy != s.buf {
			datatype.Copy(s.copy, s.buf)
		}
		s.before = sum(s.copy)
	}
}

// deliverLocked reports a buffer that the program has changed, and stores what the call has changed.
func (list shadows) deliverLocked(o *operation) []datatype.Buffer {
	if o.guards() && slices.ContainsFunc(list, func(s shadow) bool { return sum(s.buf) != s.before }) {
		o.reportChanged()
	}
	for _, s := range list {
		if s.copy != s.buf && sum(s.copy) != s.before {
			datatype.Copy(s.buf, s.copy)
		}
	}
	return o.writes
}
