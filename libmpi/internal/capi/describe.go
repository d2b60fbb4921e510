package capi

import (
	"github.com/covey-mpi/covey/internal/core"
	"github.com/covey-mpi/covey/internal/mca/coll"
)

// describer is the core.Describer of the call that this thread is in. It is that call's frame, in
// C's memory, because a pointer to the call itself would move every call to the heap.
type describer [16]int64

func (c *call) describer() core.Describer { return (*describer)(c.frame) }

// Describe reads the arguments, which the call has checked.
func (d *describer) Describe(blocks *coll.Blocks) core.Types {
	function, _ := host.CurrentCall()
	c := &call{frame: (*[16]int64)(d), function: uint32(function)}
	s := c.signature()
	types := core.Types{Send: c.describeType(s.send), Recv: c.describeType(s.recv)}
	if blocks != nil {
		types.Recvs = c.describeTypes(s.recv, len(blocks.Recv))
	}
	switch {
	case c.inPlace(area(s.send.address)):
		types.Send, types.Sends = types.Recv, types.Recvs
	case c.inPlace(area(s.recv.address)):
		types.Recv = types.Send
	case blocks != nil:
		types.Sends = c.describeTypes(s.send, len(blocks.Send))
	}
	if s.op != 0 {
		types.Op = c.op(int(s.op)).describe()
	}
	return types
}

func (c *call) describeType(b bufferParams) core.Type {
	if b.datatype == 0 {
		return core.Type{}
	}
	return describeHandle(c.handle(int(b.datatype)))
}

// describeTypes returns nil unless the buffer has an array of datatypes.
func (c *call) describeTypes(b bufferParams, length int) (types []core.Type) {
	if b.datatypes != 0 {
		for _, h := range array[handle](b.datatypes).slice(c, length) {
			types = append(types, describeHandle(h))
		}
	}
	return types
}

// describeHandle takes any handle, since a call may ignore its datatype.
func describeHandle(h handle) core.Type {
	if t := typeOf(h); t != nil {
		return core.Type{Layout: t.Type, Name: typeNames[h]}
	}
	return core.Type{}
}

func (o *operation) describe() string {
	switch {
	case o.function == 0:
		return o.predefined.String()
	case o.commutes:
		return core.CommutingOp
	}
	return core.OrderedOp
}
