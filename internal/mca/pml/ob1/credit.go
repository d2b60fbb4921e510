package ob1

import (
	"slices"
	"time"

	"github.com/covey-mpi/covey/internal/base/progress"
	"github.com/covey-mpi/covey/internal/base/request"
	"github.com/covey-mpi/covey/internal/data/datatype"
	"github.com/covey-mpi/covey/internal/mca/pml"
)

// A sender pays credit for each eager message, and the receiver gives it back once a receive has
// matched. RTS packets and control packets are free, so any number of sends can start.
//
// A sender with no credit is throttled: it flags the message and waits for the receive. A blocked
// receiver buffers such messages, which completes their sends, and lends more credit. The loan is a
// negative peer.owed, so the receives that follow pay it off before any credit goes back.
const (
	eagerOverhead = 256       // about what a message's record takes at the receiver
	creditBatch   = 256 << 10 // credit goes back in amounts of this, or of half a window
	loanSize      = 1 << 20
)

func (m *module) refund(p *peer, size int) {
	p.owed += int64(size) + eagerOverhead
	if p.owed >= p.batch {
		m.repay(p)
	}
}

func (m *module) repay(p *peer) {
	m.giveCredit(p, p.owed)
	p.owed = 0
}

func (m *module) giveCredit(p *peer, bytes int64) {
	m.control(p, creditHeader{bytes: bytes}.pack())
}

// lender watches for the rank to block while senders are throttled. It is polled only while some are.
type lender struct {
	module    *module
	limit     func() int64
	throttled int     // unexpected messages whose senders wait for want of credit
	peers     []*peer // those that have had such a message, and so may have a loan
	checked   time.Duration
	source    progress.Token
}

// add counts an unexpected message that is flagged as throttled, and remove undoes that.
func (l *lender) add(message *operation) {
	p := message.peer
	if !p.borrows {
		p.borrows = true
		l.peers = append(l.peers, p)
	}
	p.throttled++
	l.throttled++
	if !l.source.Held() {
		l.source, l.checked = l.module.engine.Enable(l), progress.Now()
	}
}

func (l *lender) remove(message *operation) {
	message.throttled = false
	message.peer.throttled--
	l.throttled--
	if l.throttled == 0 {
		l.source.Release()
	}
}

// Poll serves a rank that blocks by testing or probing in a loop.
func (l *lender) Poll() bool {
	now := progress.Now()
	if now-l.checked < pml.BlockedAfter {
		return false
	}
	l.checked = now
	worked := l.lend(func(p *peer) bool { return p.owed == p.owedAtCheck })
	for _, p := range l.peers {
		p.owedAtCheck = p.owed
	}
	return worked
}

func (l *lender) Arm() bool {
	return !l.module.engine.Waiting() || !l.lend(func(*peer) bool { return true })
}

func (*lender) Disarm() {}

// room returns how many more bytes may be lent.
func (l *lender) room() int64 {
	room := l.limit()
	l.peers = slices.DeleteFunc(l.peers, func(p *peer) bool {
		p.borrows = p.throttled > 0 || p.owed < 0
		room += min(p.owed, 0)
		return !p.borrows
	})
	return room
}

// lend lets the chosen senders go on, as far as the limit allows, and reports whether it let any.
func (l *lender) lend(chosen func(*peer) bool) (worked bool) {
	room := l.room()
	wanted := map[*peer]bool{}
	for _, p := range l.peers {
		if p.throttled > 0 && p.err == nil && chosen(p) {
			wanted[p] = true
		}
	}
	if room <= 0 || len(wanted) == 0 {
		return false
	}
	for _, message := range l.messages() {
		if p := message.peer; wanted[p] && room > 0 {
			room -= message.size + eagerOverhead
			l.remove(message)
			l.module.buffer(message)
			worked = true
		}
	}
	for p := range wanted {
		if loan := min(loanSize, room, 2*p.window); loan > 0 {
			room -= loan
			p.owed -= loan
			l.module.giveCredit(p, loan)
		}
	}
	return worked
}

// messages returns the throttled messages, those of each context oldest first.
func (l *lender) messages() (found []*operation) {
	gather := func(messages list) {
		for x := messages.final; x != nil && len(found) < l.throttled; x = x.previous {
			if o := x.message().rest; o != nil && o.throttled {
				found = append(found, o)
			}
		}
	}
	gather(l.module.late)
	for i := range l.module.contexts {
		gather(l.module.contexts[i].arrivals)
	}
	slices.Reverse(found)
	return found
}

// buffer turns a throttled message into an eager one, on borrowed credit, which completes its send.
func (m *module) buffer(message *operation) {
	p, send, cost := message.peer, message.remoteID, message.size+eagerOverhead
	p.owed -= cost
	message.remoteID = 0 // it can no longer be cancelled
	if message.kind == kindEagerSync {
		message.kind = kindEager
		m.giveCredit(p, cost) // the sender has paid for it too
		m.control(p, transferHeader{kindFIN, send}.pack())
		return
	}
	rts := message.payload
	message.kind, message.payload = kindBuffering, m.pool.Get(int(message.size))
	o := m.newOperation()
	o.envelope, o.peer, o.remoteID, o.size = message.envelope, p, send, message.size
	o.exposed, o.mode, o.needsFIN, o.buf = message.exposed, message.mode, false, datatype.Bytes(message.payload)
	o.Then((*buffering)(message))
	m.rendezvous(o, rts[min(len(rts), rtsSize):])
	m.pool.Put(rts)
}

// buffering is a message whose data is on its way to its payload.
type buffering operation

func (b *buffering) Completed(transfer *request.Request) {
	message := (*operation)(b)
	_, message.Err = transfer.Finish()
	if message.Err == nil {
		message.kind = kindEager
	}
	if message.state == receiving {
		message.receive(message.buf)
	}
}

// receiveLater is receive for a message that is being buffered, or could not be.
func (o *operation) receiveLater(buf datatype.Buffer) *request.Request {
	o.buf, o.state = buf, receiving
	if o.Err != nil {
		o.payload = nil
		o.Complete()
	}
	return &o.Request
}
