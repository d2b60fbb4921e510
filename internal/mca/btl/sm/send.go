package sm

import (
	"sync/atomic"
	"unsafe"

	"github.com/covey-mpi/covey/internal/base/goruntime"
	"github.com/covey-mpi/covey/internal/base/simd"
	"github.com/covey-mpi/covey/internal/mca/btl"
	"github.com/covey-mpi/covey/internal/rte/pmi"
)

// endpoint writes to one peer's segment.
type endpoint struct {
	queue
	private bool     // the queue is a ring of this writer's own
	next    position // the ring's tail
	link             // zero, like the queue, until the peer's greeting arrives
	blocks  blocks

	untilBusy int    // packets to go before it asks for a ring
	ring      int    // the ring that it has taken, or 0; it is not private until that is announced
	tenancy   uint64 // how many rings it has left
	isRefused bool   // it is in module.refused
	wanted    int    // the size of the packet last refused

	module     *module
	peer       pmi.Proc
	number     uint32 // the peer's, in this rank's segment
	missedWake bool   // the peer was to be woken before there was a link
	dropped    bool   // the peer has been lost
}

func (e *endpoint) linked() bool { return e.target.control != nil }

// describe needs the link.
func (e *endpoint) describe() btl.Endpoint {
	described := btl.Endpoint{Sender: e, Limits: e.limits(), Slots: e, Direct: e}
	if e.module.env.Params.Text(singleCopy) == "cma" && e.pid != 0 {
		described.SingleCopy = e
	}
	return described
}

func (e *endpoint) limits() btl.Limits {
	params := e.module.env.Params
	fragment := min(params.Int(maxSendSize), len(e.pool)/4, maxFragment)
	return btl.Limits{
		Eager:       params.Int(eagerLimit),
		MinFragment: min(8<<10, fragment),
		MaxFragment: fragment,
		// Copying through the pool is faster only while both ranks have a core to copy with.
		PreferSingleCopy: e.module.oversubscribed,
	}
}

// lookAhead is how many cells early a ring's writer asks for a line. Otherwise each publish in a
// stream would wait for its own.
const lookAhead = 8

func (e *endpoint) Send(h btl.Header, payload []byte) bool {
	if e.private && len(payload) <= inlineSize && e.sendInline(h, payload) {
		return true
	}
	space, at, length := e.reserve(len(payload))
	if space != nil {
		simd.Copy(space, payload, strategy(e.chosen.Load()) == byString)
		e.publish(at, h, length)
	}
	return space != nil
}

// sendInline puts a packet that fits a cell in a private ring, if that has room. It is allocate and publish
// in few instructions.
func (e *endpoint) sendInline(h btl.Header, payload []byte) bool {
	ticket := e.next.ticket
	if ticket-uint32(e.head.Load()) >= cellCount {
		return false
	}
	e.next.ticket++
	c, n := e.cell(position{ticket: ticket}), len(payload)
	c.info, c.header = e.writer<<lengthBits|uint32(n), h
	switch to, from := unsafe.Pointer(&c.inline), unsafe.Pointer(unsafe.SliceData(payload)); {
	case n >= 16:
		copyEnds[[16]byte](to, from, n)
	case n >= 8:
		copyEnds[[8]byte](to, from, n)
	case n >= 4:
		copyEnds[[4]byte](to, from, n)
	case n > 0:
		c.inline[0], c.inline[n/2], c.inline[n-1] = payload[0], payload[n/2], payload[n-1]
	}
	goruntime.StoreRelease(&c.turn, ticket+1)
	simd.Prefetch(unsafe.Pointer(e.cell(position{ticket: ticket + lookAhead})))
	e.Wake(0)
	return true
}

// copyEnds copies n bytes, which is from one to two times the size of a T.
func copyEnds[T any](to, from unsafe.Pointer, n int) {
	first := *(*T)(from)
	last := n - int(unsafe.Sizeof(first))
	*(*T)(to) = first
	*(*T)(unsafe.Add(to, last)) = *(*T)(unsafe.Add(from, last))
}

func (e *endpoint) SendPacked(h btl.Header, n int, p btl.Packer) bool {
	space, at, length := e.reserve(n)
	if space != nil {
		p.Pack(space)
		e.publish(at, h, length)
	}
	return space != nil
}

// reserve is allocate, but it moves a busy writer to a ring first, and remembers if there was no room.
func (e *endpoint) reserve(n int) (space []byte, at position, length int) {
	if !e.private && e.wantsRing() {
		e.enterRing()
	}
	space, at, length = e.allocate(n)
	if space != nil {
		return space, at, length
	}
	e.wanted = n
	if e.usesBlock(n) {
		e.wanted = 0
	}
	if !e.isRefused {
		e.isRefused = true
		e.module.refused = append(e.module.refused, e)
	}
	return nil, at, 0
}

func (e *endpoint) usesBlock(n int) bool {
	return n > inlineSize && n <= blockSize && e.blocks.count > 0
}

// allocate takes a cell and space for n bytes, and returns the length to publish. Space is nil if there is no room.
func (e *endpoint) allocate(n int) (space []byte, at position, length int) {
	var next position
	if e.usesBlock(n) {
		if !e.take(0, &at, &next) {
			return nil, at, 0
		}
		return e.giveBlock(e.cell(at))[:n], at, inBlock + n
	}
	if !e.take(n, &at, &next) {
		return nil, at, 0
	}
	return e.payload(e.cell(at), next, n), at, n
}

func (e *endpoint) take(n int, at, next *position) bool {
	for e.hasRoom(n, at, next) {
		if e.private {
			e.next = *next
			return true
		}
		if e.module.env.Job.FaultTolerant {
			if e.claim(*at, *next, n) {
				return true
			}
		} else if e.tail.CompareAndSwap(at.word(), next.word()) {
			return true
		}
	}
	return false
}

func (e *endpoint) hasRoom(n int, at, next *position) bool {
	for {
		*at = e.next
		if !e.private {
			*at = positionIn(&e.tail)
		}
		*next = e.advance(*at, n)
		if e.fits(*next) {
			return true
		}
		// Beside a newer head, an old tail makes the queue look full.
		if e.private || e.tail.Load() == at.word() {
			return false
		}
	}
}

// publish hands a cell to the reader, and wakes that. sleep.go says why a ring needs no fence between the two.
func (e *endpoint) publish(at position, h btl.Header, n int) {
	c := e.cell(at)
	c.info = e.writer<<lengthBits | uint32(n)
	c.header.A, c.header.B, c.header.C = h.A, h.B, h.C
	if e.private {
		goruntime.StoreRelease(&c.turn, at.ticket+1)
	} else {
		atomic.StoreUint32(&c.turn, at.ticket+1)
	}
	e.Wake(0)
}

func (e *endpoint) Memory() (own, theirs []byte) { return e.module.own.slots[:], e.target.slots[:] }
