package core

import (
	"fmt"
	"slices"
	"strings"

	"github.com/covey-mpi/covey/internal/base/callsite"
	"github.com/covey-mpi/covey/internal/base/progress"
	"github.com/covey-mpi/covey/internal/base/request"
	"github.com/covey-mpi/covey/internal/mca/pml"
	"github.com/covey-mpi/covey/internal/rte/pmi"
	"github.com/covey-mpi/covey/internal/tools/deadlock"
)

// These keep an answer well within what a rank may tell mpirun.
const (
	maxWaits     = 16
	maxTransfers = 32
	maxComms     = 32
	maxRuns      = 64
)

// portrait turns a messaging layer's inventory into the program's terms. It needs the lock.
type portrait struct {
	*Instance
	state *deadlock.State
	sites []callsite.Site // of state.Waits
	comms []*Comm         // of state.Comms
}

// portray fills in what the rank waits for.
func (in *Instance) portray(state *deadlock.State, sleepers map[*progress.Waiter]sleeper, inventory *pml.QueueDump) {
	p := portrait{Instance: in, state: state}
	for _, s := range sleepers {
		p.waitAt(s.site)
	}
	if fence := in.surveyor.fence; fence != nil {
		w, _ := fence.Awaited()
		if wait := p.waitAt(sleepers[w].site); wait != nil {
			wait.Fence = true
		} else if state.Phase == deadlock.Blocked {
			state.Phase = deadlock.Moving
		}
	}
	for kind, list := range [...][]pml.Pending{deadlock.Receive: inventory.Receives, deadlock.Send: inventory.Sends} {
		for _, o := range list {
			w, channel := o.Request.Awaited()
			at, transfers := sleepers[w].site, &state.Pending
			if channel != nil {
				at = *channel
			}
			if wait := p.waitAt(at); wait != nil {
				transfers = &wait.Transfers
			}
			p.add(transfers, deadlock.Kind(kind), o)
		}
	}
	for _, m := range inventory.Messages {
		p.add(&state.Unmatched, deadlock.Message, m)
	}
}

// waitAt returns the wait of all threads at a site, or nil if it is the library's or one too many.
func (p *portrait) waitAt(at callsite.Site) *deadlock.Wait {
	i := slices.Index(p.sites, at)
	if i < 0 {
		if i = len(p.sites); at.Call == "" || i == maxWaits {
			return nil
		}
		p.sites, p.state.Waits = append(p.sites, at), append(p.state.Waits, deadlock.Wait{Call: at.Call, Where: at.Place()})
	}
	return &p.state.Waits[i]
}

func (p *portrait) add(list *[]deadlock.Transfer, kind deadlock.Kind, o pml.Pending) {
	if len(*list) == maxTransfers {
		return
	}
	c, local := p.find(kind, o)
	if c == nil {
		return
	}
	t := deadlock.Transfer{Kind: kind, Peer: deadlock.Anyone, Local: local, Tag: o.Tag, Comm: p.index(c)}
	if local != request.AnySource {
		t.Peer = p.rankOf(c.p.Peers.Proc(local))
	}
	switch {
	case o.Request != nil && o.Request.Background():
		t.Kind = deadlock.Internal
	case o.Tag < request.AnyTag:
		t.Kind, t.Tag = deadlock.Collective, 0
	case c.hidden():
		t.Kind = deadlock.Internal
	}
	if t.Comm >= 0 && (kind != deadlock.Message || t.Kind == kind) && !slices.Contains(*list, t) {
		*list = append(*list, t)
	}
}

// find returns the communicator of an operation, or nil, and the rank in it of the peer.
func (p *portrait) find(kind deadlock.Kind, o pml.Pending) (*Comm, int) {
	comms := p.surveyor.comms
	if kind != deadlock.Send {
		i := o.Context.Index()
		if i >= len(comms) || comms[i] == nil || o.Source >= comms[i].p.Peers.Size() {
			return nil, 0
		}
		return comms[i], o.Source
	}
	// A send has only its receiver's context.
	for _, freed := range []bool{false, true} {
		for _, c := range comms {
			if c == nil || c.freed != freed || c.p.Rank != o.Source {
				continue
			}
			if rank := c.p.Peers.Rank(o.To); rank >= 0 && c.p.ContextOf(rank).Index() == o.Context.Index() {
				return c, rank
			}
		}
	}
	return nil, 0
}

func (p *portrait) rankOf(proc pmi.Proc) int {
	if proc.Job != p.Job().ID {
		return deadlock.Stranger
	}
	return int(proc.Rank)
}

// index returns the place of c in the answer, or -1 if there is no room.
func (p *portrait) index(c *Comm) int {
	if i := slices.Index(p.comms, c); i >= 0 || len(p.comms) == maxComms {
		return i
	}
	described := c.title()
	if whole := &c.whole().p; whole.Peers.Size() > 0 {
		described.ID = fmt.Sprint(whole.Peers.Proc(0), " ", whole.ContextOf(0))
	}
	for _, proc := range c.p.Peers.Procs() {
		rank, runs := p.rankOf(proc), described.Peers
		if n := len(runs); n > 0 && runs[n-1][1]+1 == rank {
			runs[n-1][1]++
		} else if n < maxRuns {
			described.Peers = append(described.Peers, [2]int{rank, rank})
		}
	}
	p.comms, p.state.Comms = append(p.comms, c), append(p.state.Comms, described)
	return len(p.comms) - 1
}

// register lets a survey find c by its context. It needs the lock.
func (c *Comm) register() {
	s := &c.instance.surveyor
	for c.p.Context.Index() >= len(s.comms) {
		s.comms = append(s.comms, nil)
	}
	s.comms[c.p.Context.Index()] = c
}

// hidden reports whether c is the library's own, so that its tags mean nothing to the program.
func (c *Comm) hidden() bool {
	if c == c.instance.world || c == c.instance.self {
		return false
	}
	return c.origin.Call == "" || c.serves()
}

// serves reports whether c was made for a window or a file, as the name of its constructor shows.
func (c *Comm) serves() bool {
	return strings.Contains(c.origin.Call, "Win") || strings.Contains(c.origin.Call, "File")
}

func (c *Comm) title() deadlock.Comm {
	switch name := c.Name(); {
	case name != "":
		return deadlock.Comm{Name: fmt.Sprintf("%.64s", name)}
	case c == c.instance.world:
		return deadlock.Comm{Name: "MPI_COMM_WORLD"}
	case c == c.instance.self:
		return deadlock.Comm{Name: "MPI_COMM_SELF"}
	case c.origin.Call == "":
		return deadlock.Comm{Name: "a communicator of the library's"}
	case c.serves():
		return deadlock.Comm{Name: "the object from " + c.origin.Call, Origin: c.origin.Place()}
	}
	return deadlock.Comm{Name: "the communicator from " + c.origin.Call, Origin: c.origin.Place()}
}
