package ob1

import "github.com/covey-mpi/covey/internal/mca/pml"

func (m *module) Inventory() pml.Inventory {
	list := pml.Inventory{Busy: len(m.busy) > 0, Throttling: m.lender.throttled > 0 && m.lender.room() <= 0}
	list.Sent, list.Received = m.transports.Packets()
	for _, o := range m.posted.all() {
		list.Receives = append(list.Receives, o.pending())
	}
	for _, o := range m.transfers.slots {
		if o == nil {
			continue
		}
		if list.Busy = list.Busy || o.state != awaitingReply; o.state < posted {
			send := o.pending()
			send.To = o.peer.proc
			list.Sends = append(list.Sends, send)
		}
	}
	for i := range m.contexts {
		for o := m.contexts[i].arrivals.first; o != nil; o = o.next {
			list.Messages = append(list.Messages, pml.Pending{Context: o.context, Source: o.source(), Tag: o.tag()})
		}
	}
	return list
}

func (o *operation) pending() pml.Pending {
	return pml.Pending{Request: &o.Request, Context: o.context, Source: o.source(), Tag: o.tag()}
}

// Queues returns how many receives and probes wait on a communicator, and how many messages.
func (m *module) Queues(c *pml.Comm) (posted, unexpected int) {
	ctx := &m.contexts[c.Context.Index()]
	for o := ctx.arrivals.first; o != nil; o = o.next {
		unexpected++
	}
	return ctx.posted, unexpected
}

// Posts returns how many receives and probes have had to wait for their message.
func (m *module) Posts() uint64 { return m.posts }
