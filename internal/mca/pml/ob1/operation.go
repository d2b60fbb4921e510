package ob1

import (
	"github.com/covey-mpi/covey/internal/base/goruntime"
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
// A receive that starts before its message is posted. A message that comes first gets an operation
// of its own, which later becomes the receive. Either way, the first packet decides the rest:
//
//	posted ──────────┬─ eager ────────────────────────────────────────────→ complete
//	arrived → taken ─┼─ first fragment → filling ─ last fragment ─────────→ complete
//	   ↓             ├─ RTS, single copy ─────────────────────────────────→ complete
//	  late           ├─ RTS → receiving ─ last fragment, or RDMA get ─────→ complete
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
	probing                    // a probe, in the posted table
	filling                    // a receive that is its peer's partial
	receiving                  // a receive that waits for fragments
	copyable                   // the same, in its peer's copyable list: if they stop, it takes the rest by a single copy
	draining                   // it has ended, but its buffer is still in a copy
	arrived                    // a message, in the unexpected table and its context's list
	late                       // a message, in matcher.late
	taken                      // a message that a receive or a probe has taken out of matching
)

func (s state) isSend() bool { return s < posted }

// operation is a send, a receive, a probe, or a message that arrived before its receive.
type operation struct {
	request.Request
	envelope
	buf       datatype.Buffer
	state     state
	mode      pml.Mode // of the send, on both sides
	kind      kind     // of a message's first packet
	needsFIN  bool     // the FIN follows the fragments
	sentRTS   bool     // it counts in transfers.longSends
	throttled bool     // it is a message that counts in lender.throttled
	indexed   bool     // it is a message in matcher.bySource
	module    *module

	// Links in a table.
	successor *operation // the next with the same envelope; also links the free list
	last      *operation // the one before it with the same envelope, or for the oldest the newest
	chain     *operation // the oldest with the next envelope in the bucket
	order     uint64     // when it was posted, or arrived

	// Links in a list.
	previous, next *operation

	peer     *peer
	localID  transferID        // by which the peer names this operation, or 0
	remoteID transferID        // by which this rank names the peer's
	size     int64             // of the whole message
	moved    int64             // bytes of buf that have been sent or received
	exposed  uint64            // the sender's buffer, for a single copy
	payload  []byte            // of an unexpected eager message, unless it is inline; from the pool
	inline   *[inlineSize]byte // nil, or room for a short one that the operation keeps for all its uses
	take     *pml.Message

	region btl.Region          // the sender's buffer, for an RDMA get
	copies int                 // that others are making to or from buf
	stages []*accelerator.Copy // of a buffer in GPU memory

	sourceLinks
}

// link sets a pointer to an operation. Direct calls may do so, since module.batches keeps all alive.
func link(slot **operation, o *operation) { goruntime.StoreRooted(slot, o) }

func (m *module) newOperation() *operation {
	if m.free == nil {
		m.allocate()
	}
	return m.takeFree()
}

func (m *module) takeFree() *operation {
	o := m.free
	link(&m.free, o.successor)
	return o
}

// allocate makes operations in batches, since a program that needs one more often needs many.
func (m *module) allocate() {
	batch := make([]operation, 32)
	m.batches = append(m.batches, batch)
	for i := range batch {
		batch[i].module = m
		batch[i].Init(m.engine, &batch[i])
		batch[i].Recycle()
	}
}

func (o *operation) Recycle() { o.RecycleDirect() }

// RecycleDirect lets go of the caller's buffer, which nothing uses any more, and puts o on the free list.
func (o *operation) RecycleDirect() {
	o.buf.SetRooted(nil)
	link(&o.successor, o.module.free)
	link(&o.module.free, o)
}

// Cancel withdraws what has not been matched.
func (o *operation) Cancel() error {
	m := o.module
	switch o.state {
	case queued, posted, probing:
		o.Status.Cancelled = true
		m.end(o)
	case awaitingReply:
		m.control(o.peer, sendHeader{kind: kindCancel, envelope: o.envelope, send: o.localID}.pack())
	default:
	}
	return nil
}

// list is a queue of operations from which any can be removed.
type list struct{ first, final *operation }

func (l *list) push(o *operation) {
	link(&o.previous, l.final)
	link(&o.next, nil)
	if l.final == nil {
		link(&l.first, o)
	} else {
		link(&l.final.next, o)
	}
	link(&l.final, o)
}

func (l *list) remove(o *operation) {
	if o.previous == nil {
		link(&l.first, o.next)
	} else {
		link(&o.previous.next, o.next)
	}
	if o.next == nil {
		link(&l.final, o.previous)
	} else {
		link(&o.next.previous, o.previous)
	}
}

// transferID names an operation on the wire: a slot in the low half and a serial number above,
// so that a late packet for a finished transfer finds nothing.
type transferID uint64

// transfers holds the operations that a peer can name.
type transfers struct {
	slots     []*operation
	spare     []uint32
	serial    uint32
	longSends int // the sends among them that have sent an RTS
}

func (t *transfers) count() int { return len(t.slots) - len(t.spare) }

func (t *transfers) find(id transferID) *operation {
	if slot := uint32(id); uint64(slot) < uint64(len(t.slots)) && t.slots[slot] != nil && t.slots[slot].localID == id {
		return t.slots[slot]
	}
	return nil
}

// beginTransfer names o. A transfer needs progress until it ends.
func (m *module) beginTransfer(o *operation) {
	t := &m.transfers
	slot := uint32(len(t.slots))
	if n := len(t.spare); n > 0 {
		slot, t.spare = t.spare[n-1], t.spare[:n-1]
		t.slots[slot] = o
	} else {
		t.slots = append(t.slots, o)
	}
	t.serial++
	o.localID = transferID(t.serial|1<<31)<<32 | transferID(slot)
	m.keepMoving()
}

// end takes o out of whatever holds it, and completes it once nobody else uses its buffer.
func (m *module) end(o *operation) {
	switch o.state {
	case posted, probing:
		m.posted.remove(o)
		m.unposted(o)
	case queued, sendingEager:
		o.peer.outbound.remove(o)
	case filling:
		o.peer.partial = nil
	case pushing:
		o.peer.pushing.remove(o)
	case copyable:
		o.peer.copyable.remove(o)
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

func (m *module) endTransfer(o *operation) {
	if o.region != nil {
		o.region.Release()
		o.region = nil
	}
	for _, c := range o.stages {
		c.Free()
	}
	o.stages = o.stages[:0]
	t := &m.transfers
	if o.sentRTS {
		o.sentRTS = false
		t.longSends--
	}
	t.slots[uint32(o.localID)] = nil
	t.spare = append(t.spare, uint32(o.localID))
	o.localID = 0
	m.rest()
}
