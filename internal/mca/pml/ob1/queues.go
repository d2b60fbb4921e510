package ob1

import "github.com/covey-mpi/covey/internal/mca/pml"

func (m *module) DumpQueues() pml.QueueDump {
	dump := pml.QueueDump{Busy: len(m.busy) > 0 || m.table.Busy(), Throttling: m.lender.throttled > 0 && m.lender.room() <= 0}
	dump.Sent, dump.Received = m.table.Packets()
	for _, o := range m.posted.all() {
		dump.Receives = append(dump.Receives, o.operation().pending())
	}
	for o := range m.eachTransfer {
		dump.Busy = dump.Busy || o.state != awaitingReply
		if o.state.isSend() {
			send := o.pending()
			send.To = o.peer.proc
			dump.Sends = append(dump.Sends, send)
		}
	}
	for i := range m.contexts {
		for o := m.contexts[i].arrivals.first; o != nil; o = o.next {
			dump.Messages = append(dump.Messages, pml.Pending{Context: o.context, Source: o.source(), Tag: o.tag()})
		}
	}
	return dump
}

func (o *operation) pending() pml.Pending {
	return pml.Pending{Request: &o.Request, Context: o.context, Source: o.source(), Tag: o.tag()}
}

func (m *module) CountQueues(c *pml.Comm) (pml.QueueCounts, bool) {
	ctx := &m.contexts[c.Context.Index()]
	counts := pml.QueueCounts{Posted: ctx.posted, Posts: m.posts}
	for o := ctx.arrivals.first; o != nil; o = o.next {
		counts.Unexpected++
	}
	return counts, true
}
