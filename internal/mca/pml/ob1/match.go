package ob1

import (
	"github.com/covey-mpi/covey/internal/base/request"
	"github.com/covey-mpi/covey/internal/mca/pml"
)

// context is the state of one communicator's matching.
type context struct {
	comm     *pml.Comm // nil if the context is spare
	posted   int
	arrivals list // the unexpected messages in order, for receives with wildcards
	sources  int  // above the source of each of them
	sought   envelope
	passed   *operation // sought matches no message up to this one, so its next search starts there
	detached bool
	watched  bool // each of its guests is
}

func (m *module) Attach(c *pml.Comm) {
	c.Context = m.allocator.Allocate()
	for !m.adopt(c) {
		c.Context = m.allocator.Allocate()
	}
}

// adopt accepts messages under the context that c has, unless an earlier owner's are in the way.
func (m *module) adopt(c *pml.Comm) bool {
	for c.Context.Index() >= len(m.contexts) {
		m.contexts = append(m.contexts, context{})
	}
	ctx := &m.contexts[c.Context.Index()]
	if ctx.comm == nil && m.late[c.Context] == nil {
		ctx.comm = c
	}
	return ctx.comm == c
}

func (m *module) Detach(c *pml.Comm) {
	ctx := &m.contexts[c.Context.Index()]
	ctx.detached = true
	m.retire(ctx, c.Context)
}

// contextOf returns where the unexpected messages of a context wait. Those that come after their
// communicator has gone match nothing, and are kept only so that their senders can cancel them.
func (m *module) contextOf(id pml.Context) *context {
	if i := id.Index(); i < len(m.contexts) && m.contexts[i].comm != nil && m.contexts[i].comm.Context == id {
		return &m.contexts[i]
	}
	if m.late[id] == nil {
		m.late[id] = &context{detached: true}
	}
	return m.late[id]
}

// retire frees a context once its communicator has gone and nothing is left in it.
func (m *module) retire(ctx *context, id pml.Context) {
	switch {
	case !ctx.detached || ctx.posted > 0 || ctx.arrivals.first != nil:
	case ctx.comm == nil:
		delete(m.late, id)
	case m.job == noJob: // the context is another module's
		*ctx = context{}
	default:
		*ctx = context{}
		m.allocator.Free(id)
	}
}

func (e envelope) wild() bool { return e.source() == request.AnySource || e.tag() == request.AnyTag }

// covers reports whether a receive for e matches a message of the same context.
func (e envelope) covers(message envelope) bool {
	return (e.source() == request.AnySource || e.source() == message.source()) &&
		(e.tag() == message.tag() || e.tag() == request.AnyTag && message.tag() >= 0)
}

// post has a receive or a probe wait for its message, or fails it if that cannot come.
func (m *module) post(o *operation) {
	if m.wary {
		m.watch(o.envelope)
		if err := m.hopeless(o.envelope); err != nil {
			o.Fail(err)
			return
		}
	}
	m.posts++
	o.order = m.posts
	if o.wild() {
		m.wildcards++
	}
	m.contexts[o.context.Index()].posted++
	m.posted.add(o)
}

func (m *module) unposted(o *operation) {
	if m.wildcards > 0 && o.wild() {
		m.wildcards--
	}
	ctx := &m.contexts[o.context.Index()]
	ctx.posted--
	if ctx.detached {
		m.retire(ctx, o.context)
	}
}

// takePosted removes and returns the oldest receive or probe that matches a message, or nil.
func (m *module) takePosted(message envelope) *operation {
	link := m.posted.link(message)
	if m.wildcards > 0 {
		link = m.olderWildcard(link, message)
	}
	o := *link
	if o != nil {
		m.posted.pop(link)
		m.unposted(o)
	}
	return o
}

// olderWildcard looks up the three other envelopes that match a message, and keeps the oldest.
func (m *module) olderWildcard(best **operation, message envelope) **operation {
	for _, e := range [...]envelope{
		envelopeOf(message.context, request.AnySource, message.tag()),
		envelopeOf(message.context, message.source(), request.AnyTag),
		envelopeOf(message.context, request.AnySource, request.AnyTag),
	} {
		link := m.posted.link(e)
		if *link != nil && e.covers(message) && (*best == nil || (*link).order < (*best).order) {
			best = link
		}
	}
	return best
}

// findMessage returns the oldest unexpected message that a receive for e matches, or nil.
func (m *module) findMessage(e envelope) *operation {
	if !e.wild() {
		return *m.unexpected.link(e)
	}
	ctx := &m.contexts[e.context.Index()]
	o := ctx.arrivals.first
	if ctx.passed != nil && ctx.sought == e {
		o = ctx.passed.next
	}
	for steps := 0; o != nil && !e.covers(o.envelope); o = o.next {
		if steps++; steps > ctx.sources && e.tag() != request.AnyTag {
			return m.oldestWithTag(e)
		}
		ctx.sought, ctx.passed = e, o
	}
	return o
}

// oldestWithTag looks up each source, which is quicker than passing a pile of other tags.
func (m *module) oldestWithTag(e envelope) (oldest *operation) {
	for source := range m.contexts[e.context.Index()].sources {
		o := *m.unexpected.link(envelopeOf(e.context, source, e.tag()))
		if o != nil && (oldest == nil || o.order < oldest.order) {
			oldest = o
		}
	}
	return oldest
}

func (m *module) keepMessage(o *operation) {
	m.posts++
	o.state, o.order = arrived, m.posts
	m.unexpected.add(o)
	ctx := m.contextOf(o.context)
	ctx.arrivals.push(o)
	ctx.sources = max(ctx.sources, o.source()+1)
}

func (m *module) takeMessage(o *operation) {
	o.state = taken
	if o.throttled {
		m.lender.remove(o)
	}
	m.unexpected.remove(o)
	ctx := m.contextOf(o.context)
	if ctx.passed == o {
		ctx.passed = o.previous
	}
	ctx.arrivals.remove(o)
	m.retire(ctx, o.context)
}
