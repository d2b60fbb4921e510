package cm

import (
	"slices"

	"github.com/covey-mpi/covey/internal/base/request"
	"github.com/covey-mpi/covey/internal/mca/pml"
)

// DumpQueues counts a send that has not ended twice, since the library's word of its end may be on
// its way when the message has long arrived.
func (m *module) DumpQueues() pml.QueueDump {
	dump := pml.QueueDump{Sent: m.given + uint64(m.sends), Received: m.taken, Opaque: true}
	dump.Throttling = slices.ContainsFunc(m.borrowers, func(p *peer) bool { return p.loan.wanted > 0 })
	for _, o := range m.operations {
		p := pml.Pending{Request: &o.Request, Context: pml.Context(o.pattern.Tag >> m.contextShift), Source: int(o.source), Tag: int(int32(o.pattern.Tag))}
		if uint32(o.pattern.Ignore) != 0 {
			p.Tag = request.AnyTag
		}
		switch {
		case o.state == deferred || o.state == filling || o.state == transferring:
			dump.Busy = true
		case o.state == idle || o.state == taken || o.owner != nil || o.isInternal():
		case o.peer != nil:
			p.To = o.peer.proc
			dump.Sends = append(dump.Sends, p)
		default:
			dump.Receives = append(dump.Receives, p)
		}
	}
	return dump
}

func (*module) CountQueues(*pml.Comm) (pml.QueueCounts, bool) { return pml.QueueCounts{}, false }
