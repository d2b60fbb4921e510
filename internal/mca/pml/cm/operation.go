package cm

import (
	"slices"

	"github.com/covey-mpi/covey/internal/base/goruntime"
	"github.com/covey-mpi/covey/internal/base/request"
	"github.com/covey-mpi/covey/internal/data/datatype"
	"github.com/covey-mpi/covey/internal/mca/mtl"
	"github.com/covey-mpi/covey/internal/mca/pml"
)

// state is where an operation stands, which also says what holds it.
type state uint8

const (
	idle         state = iota
	deferred           // a send, in its peer's queue
	sending            // a send, in the library
	sent               // a send that waits for its receipt, or for the answer to its cancel
	probing            // a probe, in the waiting list
	held               // a receive, in the waiting list
	posted             // a receive, in the library's matching
	taken              // a message that a probe took
	filling            // the receive of such a message
	transferring       // a one-sided transfer, in the library or waiting for room there
)

// operation is a send, a receive, a probe, or a message that a probe took.
type operation struct {
	request.Request
	module  *module
	id      mtl.ID
	state   state
	pattern mtl.Pattern // of a send, its envelope
	source  int32       // as the caller gave it; of a send, the rank's own
	buf     datatype.Buffer
	packed  []byte        // from the pool; nil if the library uses buf itself
	gpu     mtl.GPUMemory // nil unless the library uses buf on a GPU, in place or through stages
	next    *operation    // in the free list

	peer        *peer // of a send
	number      int   // of a send that has started, in its peer's history
	synchronous bool  // of a send, also a sample
	covers      int64 // of a sample, the part of the backlog that it stands for; else 0
	sampled     *peer // of a receipt that has outlived its sample
	cancelling  bool
	split       *split       // of a send in pieces, whose buf is only the head
	answered    bool         // a message has come as its receipt
	receipt     *operation   // what tells a synchronous send or a sample that it has matched
	comm        *pml.Comm    // of a receive or a probe; nil for that of a receipt
	take        *pml.Message // of a probe
	owner       pml.Wanter   // of a probe from IprobeFor
	revoked     error        // why it is being cancelled, if not by its caller
	transfer    *transfer
}

func (m *module) newOperation() *operation {
	if m.free != nil {
		return m.takeFree()
	}
	o := &operation{module: m, id: mtl.ID(len(m.operations))}
	o.Init(m.engine, o)
	m.operations = append(m.operations, o)
	return o
}

func (m *module) takeFree() *operation {
	o := m.free
	goruntime.StoreRooted(&m.free, o.next)
	return o
}

func (o *operation) Recycle() { o.RecycleDirect() }

// RecycleDirect puts o on the free list, unless the library may still have it.
func (o *operation) RecycleDirect() {
	if m := o.module; m.failure == nil {
		o.buf.SetRooted(nil)
		goruntime.StoreRooted(&o.next, m.free)
		goruntime.StoreRooted(&m.free, o)
	}
}

// failed returns a request that has ended with err.
func (m *module) failed(err error) *request.Request {
	o := m.newOperation()
	o.Fail(err)
	return &o.Request
}

// end lets go of all that o holds, and completes it.
func (o *operation) end(err error) {
	m := o.module
	o.dropBuffer()
	if o.comm != nil {
		m.contexts[o.comm.Context.Index()].receives--
		m.releaseIfIdle(o.comm.Context)
	}
	if p := o.peer; p != nil {
		if !o.isInternal() {
			p.sends--
		}
		if p.sends == 0 {
			p.history.forget(len(p.history.envelopes))
		}
		m.dropSend()
	}
	o.state, o.split, o.comm, o.peer, o.take, o.owner = idle, nil, nil, nil, nil, nil
	if o.revoked != nil {
		err, o.revoked, o.Status.Cancelled = o.revoked, nil, false
	}
	o.Fail(err)
}

// Cancel withdraws an operation that has not matched.
func (o *operation) Cancel() error {
	m := o.module
	switch o.state {
	case posted:
		m.network.Cancel(o.id)
		m.engine.Nudge()
	case probing, held:
		if (o.state == held || o.owner != nil) && m.look(o) {
			break // it would have matched, had the library been given it
		}
		remove(&m.waiting, o)
		o.Status.Cancelled = true
		o.end(nil)
	case deferred:
		remove(&o.peer.queue, o)
		o.Status.Cancelled = true
		o.end(nil)
	case sending, sent:
		o.askToCancel()
	default:
	}
	return nil
}

// remove takes constant time for the first of a long list, and lets a short one keep its memory.
func remove(list *[]*operation, o *operation) {
	if i := slices.Index(*list, o); i == 0 && len(*list) > 64 {
		*list = (*list)[1:]
	} else {
		*list = slices.Delete(*list, i, i+1)
	}
}
