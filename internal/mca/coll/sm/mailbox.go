package sm

import (
	"sync/atomic"
	"unsafe"

	"github.com/covey-mpi/covey/internal/base/shm"
	"github.com/covey-mpi/covey/internal/base/simd"
	"github.com/covey-mpi/covey/internal/mca/btl"
)

// mailbox carries one message.
type mailbox struct {
	// state is the call's number, which has 56 bits and never wraps, above the message's size or
	// failedSize. Storing it publishes the data.
	state atomic.Uint64
	data  [maxBytes]byte
}

const (
	maxBytes   = 248
	sizeBits   = 8
	failedSize = 1<<sizeBits - 1
)

// slot is where one peer writes for one series. Calls use its two mailboxes in turn: a peer can be
// in the next call while this rank still reads, but never in the one after.
//
// It has a pointer to each. Go would check a pointer to both for nil by reading the first, and take that line from its writer.
type slot [2]*mailbox

const slotSize = 512

func slotAt(memory []byte, index int) slot {
	both := shm.At[[2]mailbox](memory, index*slotSize)
	return slot{&both[0], &both[1]}
}

// mailboxes is this rank's side of a series.
type mailboxes struct {
	number uint64 // of the running call
	side   uint8  // the mailbox of each slot that it uses
	peers  []peer

	module    *module
	first     int  // the slot that the first peer writes to; the others' follow it
	abandoned bool // a call has ended before all its messages came
}

type peer struct {
	btl.Slots
	in, out slot
}

func (b *mailboxes) Connect(slots []int32) {
	for i, p := range b.peers {
		_, theirs := p.Memory()
		b.peers[i].out = slotAt(theirs, int(slots[i]))
	}
}

// sideOf returns which mailbox of each slot a call uses.
func (b *mailboxes) sideOf(call uint64) uint8 {
	if call != b.number {
		b.number, b.side = call, b.side^1
	}
	return b.side & 1
}

func (b *mailboxes) SendDirect(call uint64, index int, data []byte, failed bool) {
	p := &b.peers[index]
	box, size := p.out[b.sideOf(call)], uint64(len(data))
	if failed {
		size = failedSize
	} else if size > 0 {
		copy(box.data[:], data)
	}
	box.state.Store(call<<sizeBits | size)
	p.Wake(len(data))
}

func (b *mailboxes) PeekDirect(call uint64, index, tries int) (data []byte, arrived, sound bool) {
	p, side := &b.peers[index], b.sideOf(call)
	box := p.in[side]
	for range tries {
		state := box.state.Load()
		if state>>sizeBits != call {
			continue
		}
		simd.Prefetch(unsafe.Pointer(p.out[side^1])) // the next call's line, which the peer has finished with
		if size := state & failedSize; size != failedSize {
			return box.data[:size], true, true
		}
		return nil, true, false
	}
	return nil, false, false
}

func (b *mailboxes) Expect() { b.peers[0].Expect() }

// Abandon leaves the next call this one's mailboxes, since a peer may still be reading the others.
func (b *mailboxes) Abandon(call uint64) { b.abandoned, b.side = true, b.sideOf(call)^1 }

// Close gives back the slots, unless a peer may still write to them.
func (b *mailboxes) Close() {
	if b.abandoned {
		return
	}
	for _, p := range b.peers {
		p.in[0].state.Store(0)
		p.in[1].state.Store(0)
	}
	clear(b.module.taken[b.first:][:len(b.peers)])
}
