package ob1

import (
	"github.com/covey-mpi/covey/internal/base/request"
	"github.com/covey-mpi/covey/internal/mca/pml"
)

// Matching pairs messages with receives. Each has an envelope: a context, a source and a tag. A
// receive matches a message if the three are equal, except that its source may be AnySource and
// its tag AnyTag. MPI adds an ordering rule, in two halves:
//
//  1. A message goes to the receive that was posted first, of those that match it.
//  2. A receive takes the message that was sent first, of those from one sender that match it.
//
// Whichever of the two comes second finds the other, and whichever finds nothing waits:
//
//	a message arrives (Deliver)   takePosted finds its receive, or keepMessage makes it wait
//	a receive starts (Irecv)      findMessage finds its message for takeMessage, or post makes it wait
//
// So no waiting receive ever matches a waiting message, and each half of the rule needs only one
// search for the oldest.
//
// The first half is takePosted's. A receive waits in a hash table under its own envelope, wildcards
// and all, behind older ones with the same envelope. Only four envelopes can match a message from
// source s with tag t: (s, t), (any, t), (s, any) and (any, any). The oldest receive is thus at the
// head of one of four queues, and entry.order says which. A context in which no wildcard is
// posted needs only the first lookup.
//
// The second half is findMessage's. A sender starts its messages to a peer in order (peer.outbound),
// a transport keeps that order, and a message is matched when its first packet arrives, whatever
// protocol then moves its data. So the oldest to arrive was the first to be sent. A waiting message
// is both in a hash table, where a receive without wildcards finds it at the head of its
// envelope's queue, and in its context's list, which a receive with wildcards searches from the
// oldest on. A cursor and a sourceIndex keep such searches from passing the same messages again.
//
// A probe is matched as a receive is, but unless it is to take the message, the search for a
// receive goes on after it (arrive).

// matcher is the state of matching.
type matcher struct {
	posted     table  // receives and probes that wait for a message
	unexpected table  // messages that wait for a receive
	posts      uint64 // how many have ever entered posted; the order of the newest
	arrivals   uint64 // the same for unexpected
	bySource   sourceIndex

	contexts  []context // by index
	allocator *pml.Contexts
	late      list // messages whose context's index has been reused; they are in no table, and match nothing
}

func newMatcher(allocator *pml.Contexts) matcher {
	m := matcher{posted: newTable(), unexpected: newTable(), allocator: allocator}
	m.bySource.resize(len(m.unexpected.buckets))
	return m
}

func (e envelope) wild() bool { return e.source() == request.AnySource || e.tag() == request.AnyTag }

// covers reports whether a receive for e matches a message of the same context. AnyTag does not
// match a negative tag, which belongs to a collective.
func (e envelope) covers(message envelope) bool {
	return (e.source() == request.AnySource || e.source() == message.source()) &&
		(e.tag() == message.tag() || e.tag() == request.AnyTag && message.tag() >= 0)
}

// post has a receive or a probe wait for its message, or fails it if that cannot come.
func (m *module) post(o *operation) {
	var err error
	if m.wary {
		m.watch(o.envelope)
		err = m.hopeless(o.envelope)
	}
	m.posted.makeRoom()
	m.count(&m.contexts[o.context.Index()], o)
	m.posted.add(&o.entry)
	if err != nil {
		m.giveUp(o, err)
	}
}

// count precedes the entry of an operation into m.posted.
func (m *module) count(ctx *context, o *operation) {
	m.posts++
	o.order = m.posts
	ctx.posted++
	if o.wild() {
		ctx.wildcards++
	}
}

// unposted updates the context of an operation that has left m.posted.
func (m *module) unposted(o *operation) {
	ctx := &m.contexts[o.context.Index()]
	ctx.uncount(o)
	if ctx.detached {
		m.releaseIfIdle(ctx)
	}
}

func (ctx *context) uncount(o *operation) {
	ctx.posted--
	if ctx.wildcards > 0 && o.wild() {
		ctx.wildcards--
	}
}

// findPosted returns the slot of the oldest receive or probe that matches a message. It may hold nil.
func (m *module) findPosted(message envelope) **entry {
	slot := m.posted.find(message)
	if i := message.context.Index(); i < len(m.contexts) && m.contexts[i].wildcards > 0 {
		return m.olderWildcard(slot, message)
	}
	return slot
}

// takePosted removes and returns that receive or probe, or nil.
func (m *module) takePosted(message envelope) *operation {
	slot := m.findPosted(message)
	o := (*slot).operation()
	if o != nil {
		m.posted.pop(slot)
		m.unposted(o)
	}
	return o
}

// olderWildcard looks up the three envelopes with wildcards that can match a message. It returns
// the slot to the oldest receive among those and best.
func (m *module) olderWildcard(best **entry, message envelope) **entry {
	for _, e := range [...]envelope{
		envelopeOf(message.context, request.AnySource, message.tag()),
		envelopeOf(message.context, message.source(), request.AnyTag),
		envelopeOf(message.context, request.AnySource, request.AnyTag),
	} {
		slot := m.posted.find(e)
		if *slot != nil && e.covers(message) && (*best == nil || (*slot).order < (*best).order) {
			best = slot
		}
	}
	return best
}

// cursor remembers how far the last search with AnySource got in a context's arrivals. A program
// that repeats one such receive therefore passes each message that it does not want only once.
//
// Invariant: passed is nil, or it is in arrivals and pattern covers no message from the first up to
// and including passed. New messages join at the far end, so only a removal can disturb that, and
// takeMessage then moves passed back by one.
type cursor struct {
	pattern envelope
	passed  *entry
}

// findMessage returns the oldest unexpected message that a receive for e matches, or nil.
func (m *module) findMessage(e envelope) *message {
	if !e.wild() {
		return (*m.unexpected.find(e)).message()
	}
	ctx := &m.contexts[e.context.Index()]
	if e.source() != request.AnySource {
		return m.oldestFromSource(ctx, e)
	}
	x := ctx.arrivals.first
	if ctx.cursor.passed != nil && ctx.cursor.pattern == e {
		x = ctx.cursor.passed.next
	}
	for steps := 1; x != nil && !e.covers(x.envelope); steps++ {
		if steps > ctx.sources && e.tag() != request.AnyTag {
			return m.oldestWithTag(e).message() // the walk has cost as much as that will
		}
		ctx.cursor.pattern = e
		link(&ctx.cursor.passed, x)
		x = x.next
	}
	return x.message()
}

// oldestWithTag is findMessage for AnySource and one tag, by a lookup for each source.
func (m *module) oldestWithTag(e envelope) (oldest *entry) {
	for source := range m.contexts[e.context.Index()].sources {
		x := *m.unexpected.find(envelopeOf(e.context, source, e.tag()))
		if x != nil && (oldest == nil || x.order < oldest.order) {
			oldest = x
		}
	}
	return oldest
}

// keepMessage has a message wait for its receive.
func (m *module) keepMessage(x *message) {
	ctx := m.contextOf(x.envelope)
	if ctx == nil {
		m.keepLate(x)
		return
	}
	if m.unexpected.crowded() {
		m.unexpected.grow()
		m.bySource.resize(len(m.unexpected.buckets))
	}
	m.linkMessage(ctx, x)
}

func (m *module) linkMessage(ctx *context, x *message) {
	m.arrivals++
	x.order = m.arrivals
	m.unexpected.add(&x.entry)
	ctx.arrivals.push(&x.entry)
	ctx.sources = max(ctx.sources, x.source()+1)
}

// takeMessage undoes keepMessage.
func (m *module) takeMessage(x *message) {
	if x.rest != nil && x.rest.throttled {
		m.lender.remove(x.rest)
	}
	if x.late {
		m.late.remove(&x.entry)
		x.late = false
	} else {
		m.unlinkMessage(x)
	}
}

func (m *module) unlinkMessage(x *message) {
	ctx := &m.contexts[x.context.Index()]
	if ctx.cursor.passed == &x.entry {
		link(&ctx.cursor.passed, x.previous)
	}
	if ctx.passed == x {
		link(&ctx.passed, x.previous.message())
	}
	if x.indexed {
		m.bySource.remove(x)
	}
	ctx.arrivals.remove(&x.entry)
	m.unexpected.remove(&x.entry)
}

// findSend returns the waiting message that a peer's send has started, or nil if it has matched.
func (m *module) findSend(p *peer, e envelope, send transferID) *message {
	started := func(x *message) bool { return x.peer == p && x.rest != nil && x.rest.remoteID == send }
	for x := *m.unexpected.find(e); x != nil; x = x.successor {
		if started(x.message()) {
			return x.message()
		}
	}
	for x := m.late.first; x != nil; x = x.next {
		if started(x.message()) {
			return x.message()
		}
	}
	return nil
}
