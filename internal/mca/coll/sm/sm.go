// Package sm is the coll component for ranks that share memory. It chooses no algorithm. It gives
// a series of barriers and other short calls mailboxes of a few cache lines, which carry the messages
// of the schedules that the other components choose. Results are the same to the bit without it.
package sm

import (
	"slices"

	"github.com/covey-mpi/covey/internal/base/param"
	"github.com/covey-mpi/covey/internal/mca/bml"
	"github.com/covey-mpi/covey/internal/mca/coll"
	"github.com/covey-mpi/covey/internal/rte/pmi"
)

// Component describes the component.
var Component = &coll.Component{
	Component: param.Component{Name: "sm"},
	Open: func(*param.Registry) (param.Offer[coll.Module], error) {
		return param.Offer[coll.Module]{Module: &module{}}, nil
	},
}

// module needs the engine's lock, and so do its mailboxes.
type module struct {
	taken []bool // for each slot of the memory that the transport shares with all of this rank's peers
}

func (*module) Choose(*coll.Participants, coll.Shape) coll.Algorithm { return nil }

func (*module) MailboxSize() int64 { return maxBytes }

// MayServe saves connecting to more peers where those in use so far show that they share no memory.
func (*module) MayServe(table *bml.Table, peers []pmi.Proc) bool {
	return slices.ContainsFunc(peers, func(p pmi.Proc) bool { return table.Slots(p) != nil })
}

func (m *module) OpenMailboxes(table *bml.Table, peers []pmi.Proc) (coll.Mailboxes, int32) {
	b := &mailboxes{module: m, peers: make([]peer, len(peers))}
	var own []byte
	for i, proc := range peers {
		slots := table.Slots(proc)
		if slots == nil {
			return nil, 0
		}
		own, _ = slots.Memory()
		b.peers[i].Slots = slots
	}
	b.first = m.reserve(len(own)/slotSize, len(b.peers))
	if b.first < 0 {
		return nil, 0
	}
	for i := range b.peers {
		b.peers[i].in = slotAt(own, b.first+i)
	}
	return b, int32(b.first)
}

// reserve takes count slots in a row, and returns the first or -1.
func (m *module) reserve(capacity, count int) int {
	if m.taken == nil {
		m.taken = make([]bool, capacity)
	}
	for first := 0; first+count <= capacity; first++ {
		if run := m.taken[first:][:count]; !slices.Contains(run, true) {
			for i := range run {
				run[i] = true
			}
			return first
		}
	}
	return -1
}
