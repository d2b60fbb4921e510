package ob1

import (
	"github.com/covey-mpi/covey/internal/data/datatype"
	"github.com/covey-mpi/covey/internal/mca/pml"
)

// context is the state of one communicator's matching. It has three phases:
//
//	attached  comm is set.
//	detached  The communicator has gone, but some of its receives are still posted.
//	released  comm is nil, and the index may be allocated again. Until it is, unreceived messages
//	          stay here, where a queue dump shows them.
type context struct {
	id       pml.Context // of the latest communicator with this index
	comm     *pml.Comm
	detached bool
	watched  bool // ob1 has connected to every process of another job in comm, and so hears if one fails
	spared   int  // the latest value of module.losses at which comm was found to have none of them

	posted    int // how many entries of matcher.posted have this id
	wildcards int // how many of those have AnySource or AnyTag

	// arrivals holds the entries of matcher.unexpected that have this id, oldest first.
	arrivals list
	sources  int // greater than the source of each of them
	cursor   cursor
	passed   *message // the newest that a search for one source has passed, or nil; see sourceIndex
}

func (m *module) Attach(c *pml.Comm) {
	c.Context = m.allocator.Allocate(pml.MaxIndex, nil)
	m.openContext(c)
}

func (m *module) Adopt(c *pml.Comm) {
	m.wary = true
	m.share(c)
}

// share is Attach for a communicator that has its context from another module.
func (m *module) share(c *pml.Comm) {
	if !m.attached(c) {
		m.allocator.Hold(c.Context)
		m.openContext(c)
	}
}

func (m *module) attached(c *pml.Comm) bool {
	i := c.Context.Index()
	return i < len(m.contexts) && m.contexts[i].comm == c
}

// openContext starts to match the messages of c. What the last communicator with its index left
// unreceived becomes late.
func (m *module) openContext(c *pml.Comm) {
	for c.Context.Index() >= len(m.contexts) {
		m.contexts = append(m.contexts, context{})
	}
	ctx := &m.contexts[c.Context.Index()]
	for ctx.arrivals.first != nil {
		x := ctx.arrivals.first.message()
		m.unlinkMessage(x)
		m.keepLate(x)
	}
	*ctx = context{id: c.Context, comm: c}
	m.dropLate()
}

func (m *module) Detach(c *pml.Comm) {
	if m.attached(c) {
		ctx := &m.contexts[c.Context.Index()]
		ctx.detached = true
		m.releaseIfIdle(ctx)
	}
}

// releaseIfIdle releases a detached context unless a receive is still posted in it.
func (m *module) releaseIfIdle(ctx *context) {
	if ctx.posted == 0 {
		ctx.comm = nil
		m.allocator.Release(ctx.id)
	}
}

// contextOf returns the context in which a message is matched, or nil if the message is late: its
// communicator has gone, and another has the index.
func (m *module) contextOf(message envelope) *context {
	if i := message.context.Index(); i < len(m.contexts) && m.contexts[i].id == message.context {
		return &m.contexts[i]
	}
	return nil
}

func (m *module) keepLate(x *message) {
	x.late = true
	m.late.push(&x.entry)
}

// dropLate discards the late messages whose sends need no reply, which frees their memory and gives
// back their credit. The others stay, so that their senders can cancel them.
func (m *module) dropLate() {
	for x := m.late.first.message(); x != nil; {
		next := x.next.message()
		if x.rest == nil || x.rest.remoteID == 0 {
			m.takeMessage(x)
			x.Receive(datatype.Buffer{}).Detach()
		}
		x = next
	}
}
