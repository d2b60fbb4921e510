package ob1

import (
	"github.com/covey-mpi/covey/internal/base/request"
	"github.com/covey-mpi/covey/internal/data/datatype"
	"github.com/covey-mpi/covey/internal/mca/accelerator"
	"github.com/covey-mpi/covey/internal/mca/btl"
	"github.com/covey-mpi/covey/internal/mca/pml"
)

// state is where an operation stands, which also says which list holds it. wire.go says
// which packets a message of each length takes. A send goes through these:
//
//	queued ─┬─ eager ─────────────────────────────────────────────────────→ complete
//	        ├─ first fragment → sendingEager ─ last fragment ─────────────→ complete
//	        └─ RTS, or eager and synchronous → awaitingReply ─┬─ FIN ─────→ complete
//	           ┌─────────────────────── CTS ──────────────────┘
//	           └→ pushing ─ last fragment ─┬──────────────────────────────→ complete
//	                                       └→ awaitingFIN ─ FIN ──────────→ complete
//
// A receive that starts before its message is posted. A message that comes first waits for it
// (message.go). Either way, the first packet decides the rest:
//
//	posted ──────────┬─ eager ────────────────────────────────────────────→ complete
//	arrived ─────────┼─ first fragment → filling ─ last fragment ─────────→ complete
//	                 ├─ RTS, single copy ─────────────────────────────────→ complete
//	                 ├─ RTS → receiving ─ last fragment, or RDMA get ─────→ complete
//	                 └─ RTS → copyable ─ last fragment, or single copy ───→ complete
//
// A probe completes from probing. A failure ends an operation in any state. One that ends while a
// GPU or a network card still uses its buffer is draining until that stops.
type state uint8

const (
	queued        state = iota // a send, in its peer's outbound list
	sendingEager               // the same, with part of its multi-fragment eager message sent
	awaitingReply              // a send whose envelope has gone; it waits for an answer
	pushing                    // a send, in its peer's pushing list
	awaitingFIN                // a send that waits for the FIN
	posted                     // a receive, in the posted table
	interrupted                // the same, with its request interrupted by a loss
	probing                    // a probe, in the posted table
	filling                    // a receive that is its peer's partial
	receiving                  // a receive that waits for fragments
	copyable                   // the same, in its peer's copyable list: if they stop, it takes the rest by a single copy
	draining                   // it has ended, but its buffer is still in a copy
	arrived                    // the rest of a message that has no receive yet
)

func (s state) isSend() bool { return s < posted }

// operation is a send, a receive, a probe, or the rest of a message that arrived before its receive.
// What a short message touches comes first.
type operation struct {
	entry
	request.Request
	buf       datatype.Buffer
	module    *module
	index     uint32 // among those of module.batches
	state     state
	mode      pml.Mode // of the send, on both sides
	kind      kind     // of a message's first packet
	needsFIN  bool     // the FIN follows the fragments
	moving    bool     // it counts in transfers.moving
	sentRTS   bool     // it counts in transfers.longSends
	throttled bool     // it is a message that counts in lender.throttled

	peer     *peer
	localID  transferID // by which the peer names this operation, or 0
	remoteID transferID // by which this rank names the peer's
	size     int64      // of the whole message
	moved    int64      // bytes of buf that have been sent or received
	exposed  uint64     // the sender's buffer, for a single copy
	payload  []byte     // of an unexpected eager message; from the pool
	take     *pml.Message

	region btl.Region          // the sender's buffer, for an RDMA get
	copies int                 // that others are making to or from buf
	stages []*accelerator.Copy // of a buffer in GPU memory
}

func (m *module) newOperation() *operation {
	if m.free == nil {
		m.allocate()
	}
	return m.takeFree()
}

func (m *module) takeFree() *operation {
	o := m.free.operation()
	link(&m.free, o.next)
	return o
}

const batchSize = 32

// allocate makes operations in batches, since a program that needs one more often needs many.
func (m *module) allocate() {
	batch := new([batchSize]operation)
	for i := range batch {
		batch[i].module, batch[i].index = m, uint32(len(m.batches)*batchSize+i)
		batch[i].Init(m.engine, &batch[i])
		batch[i].Recycle()
	}
	m.batches = append(m.batches, batch)
}

func (o *operation) Recycle() { o.RecycleDirect() }

// RecycleDirect lets go of the caller's buffer, which nothing uses any more, and puts o on the free list.
func (o *operation) RecycleDirect() {
	o.buf.SetRooted(nil)
	link(&o.next, o.module.free)
	link(&o.module.free, &o.entry)
}

// Cancel withdraws what has not been matched.
func (o *operation) Cancel() error {
	m := o.module
	switch o.state {
	case queued, posted, interrupted, probing:
		o.Status.Cancelled = o.Err == nil // or else it is being recalled
		m.end(o)
	case awaitingReply:
		m.control(o.peer, sendHeader{kind: kindCancel, envelope: o.envelope, send: o.localID}.pack())
	default:
	}
	return nil
}

// end takes o out of whatever holds it, and completes it once nobody else uses its buffer.
func (m *module) end(o *operation) {
	switch o.state {
	case posted, interrupted, probing:
		m.posted.remove(&o.entry)
		m.unposted(o)
	case queued, sendingEager:
		o.peer.outbound.remove(&o.entry)
	case filling:
		o.peer.partial = nil
	case pushing:
		o.peer.pushing.remove(&o.entry)
	case copyable:
		o.peer.copyable.remove(&o.entry)
	default:
	}
	if o.localID != 0 {
		if o.copies > 0 {
			o.state = draining
			return
		}
		m.endTransfer(o)
	}
	o.Complete()
}
