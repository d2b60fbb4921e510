// Package sm is the coll component for ranks that share memory. It chooses no algorithm. It gives
// a series of barriers and short allreduces a lane, which runs the schedules that the other
// components choose through mailboxes of a few cache lines, with no matching. Results are the same
// to the bit with and without it.
package sm

import (
	"slices"
	"sync/atomic"

	"github.com/covey-mpi/covey/internal/base/param"
	"github.com/covey-mpi/covey/internal/base/shm"
	"github.com/covey-mpi/covey/internal/mca/btl"
	"github.com/covey-mpi/covey/internal/mca/coll"
	"github.com/covey-mpi/covey/internal/mca/pml"
)

// maxRanks bounds a lane, which links its rank to every other.
const maxRanks = 64

// Component describes the component.
var Component = &coll.Component{
	Component: param.Component{Name: "sm"},
	Open: func(*param.Registry) (param.Offer[coll.Module], error) {
		return param.Offer[coll.Module]{Module: &module{}}, nil
	},
}

type module struct {
	taken []bool // for each slot of this rank's board
}

// mailbox carries one message.
type mailbox struct {
	state atomic.Uint64 // the call's number above the message's size, or failed; storing it publishes the data
	data  [maxBytes]byte
}

// holds reports whether the message is that of a call. Its number has 56 bits, and never wraps.
func (b *mailbox) holds(number uint64) bool { return b.state.Load()>>sizeBits == number }

const (
	maxBytes = coll.LaneBytes
	sizeBits = 8
	failed   = 1<<sizeBits - 1
)

// slot is where one peer writes in one lane. Calls use its mailboxes in turn. Two are enough,
// because a rank finishes a call only once all have started it, and so finished the one before.
type slot [2]mailbox

const slotSize = 512

func slotAt(board []byte, index int) *slot { return shm.At[slot](board, index*slotSize) }

func (*module) Choose(*coll.Participants, coll.Shape) coll.Algorithm { return nil }

func (m *module) NewLane(site coll.Site) (coll.Lane, int32) {
	posting, ok := pml.As[pml.Posting](site.Messages)
	if !ok || site.Participants.Size > maxRanks {
		return nil, 0
	}
	l := &lane{Site: site, module: m, engine: site.Joins.Engine, peers: make([]peer, site.Participants.Size)}
	var own []byte
	for rank := range l.peers {
		if rank == site.Comm.Rank {
			continue
		}
		if l.poster = posting.Poster(site.Comm.Peers.Proc(rank)); l.poster == nil {
			return nil, 0
		}
		own, _ = l.poster.Boards()
		l.peers[rank].Poster, l.peers[rank].rank = l.poster, rank
	}
	if l.first = m.take(len(own)/slotSize, len(l.peers)); l.first < 0 {
		return nil, 0
	}
	for rank := range l.peers {
		l.peers[rank].in = slotAt(own, l.first+rank)
	}
	return l, int32(l.first)
}

// take reserves count slots in a row, and returns the first or -1.
func (m *module) take(capacity, count int) int {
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

type peer struct {
	btl.Poster
	rank    int
	in, out *slot
}

func (l *lane) Connect(tickets []int32) {
	for rank, p := range l.peers {
		if p.Poster != nil {
			_, theirs := p.Boards()
			l.peers[rank].out = slotAt(theirs, int(tickets[rank])+l.Comm.Rank)
		}
	}
}

// Close gives back the slots. No peer will write to them, since this rank has read every message,
// unless a call was cut short.
func (l *lane) Close() {
	if !l.cutShort {
		for _, p := range l.peers {
			p.in[0].state.Store(0)
			p.in[1].state.Store(0)
		}
		clear(l.module.taken[l.first:][:len(l.peers)])
	}
}
