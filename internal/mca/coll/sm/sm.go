// Package sm is the coll component for ranks that share memory. It chooses no algorithm. It gives
// a series of barriers and short allreduces mailboxes of a few cache lines, which carry the messages
// of the schedules that the other components choose. Results are the same to the bit without it.
package sm

import (
	"slices"

	"github.com/covey-mpi/covey/internal/base/param"
	"github.com/covey-mpi/covey/internal/mca/bml"
	"github.com/covey-mpi/covey/internal/mca/coll"
	"github.com/covey-mpi/covey/internal/mca/pml"
	"github.com/covey-mpi/covey/internal/rte/pmi"
)

// maxRanks bounds a communicator that has mailboxes, since they link each rank to every other.
const maxRanks = 64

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

// MayServe saves connecting to every rank where those in use so far show that they share no memory.
func (*module) MayServe(peers *bml.Table, c *pml.Comm) bool {
	return c.Peers.Size() <= maxRanks && slices.ContainsFunc(c.Peers.Procs(), func(p pmi.Proc) bool { return peers.Slots(p) != nil })
}

func (m *module) OpenMailboxes(peers *bml.Table, c *pml.Comm) (coll.Mailboxes, int32) {
	if c.Peers.Size() > maxRanks {
		return nil, 0
	}
	b := &mailboxes{module: m, rank: c.Rank, peers: make([]peer, c.Peers.Size())}
	var own []byte
	for rank := range b.peers {
		if rank == c.Rank {
			continue
		}
		b.any = peers.Slots(c.Peers.Proc(rank))
		if b.any == nil {
			return nil, 0
		}
		own, _ = b.any.Memory()
		b.peers[rank].Slots = b.any
	}
	b.first = m.reserve(len(own)/slotSize, len(b.peers))
	if b.first < 0 {
		return nil, 0
	}
	for rank := range b.peers {
		b.peers[rank].in = slotAt(own, b.first+rank)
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
