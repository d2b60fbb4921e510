package cm

import (
	"slices"

	"github.com/covey-mpi/covey/internal/base/request"
	"github.com/covey-mpi/covey/internal/mca/pml"
)

// Inventory counts a send that has not ended twice, since the library's word of its end may be on
// its way when the message has long arrived.
func (m *module) Inventory() pml.Inventory {
	list := pml.Inventory{Sent: m.given + uint64(m.sends), Received: m.taken, Opaque: true}
	list.Throttling = slices.ContainsFunc(m.borrowers, func(p *peer) bool { return p.loan.wanted > 0 })
	for _, o := range m.operations {
		s := m.status(o.pattern.Tag, 0)
		p := pml.Pending{Request: &o.Request, Context: pml.Context(o.pattern.Tag >> m.contextShift), Source: int(s.Source), Tag: int(s.Tag)}
		if o.pattern.Ignore&m.sources != 0 {
			p.Source = request.AnySource
		}
		if uint32(o.pattern.Ignore) != 0 {
			p.Tag = request.AnyTag
		}
		switch {
		case o.stage == deferred || o.stage == filling:
			list.Busy = true
		case o.stage == idle || o.stage == taken || o.pattern.Tag&receipt != 0:
		case o.peer != nil:
			p.To = o.peer.proc
			list.Sends = append(list.Sends, p)
		default:
			list.Receives = append(list.Receives, p)
		}
	}
	return list
}
