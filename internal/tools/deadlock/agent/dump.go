package agent

import (
	"fmt"
	"slices"

	"github.com/covey-mpi/covey/internal/base/callsite"
	"github.com/covey-mpi/covey/internal/base/progress"
	"github.com/covey-mpi/covey/internal/base/request"
	"github.com/covey-mpi/covey/internal/core"
	"github.com/covey-mpi/covey/internal/mca/pml"
	"github.com/covey-mpi/covey/internal/rte/pmi"
	"github.com/covey-mpi/covey/internal/tools/deadlock"
)

// These keep a reply well within what a rank may tell mpirun.
const (
	maxWaits   = 16
	maxEntries = 32
	maxComms   = 32
	maxRuns    = 64
)

// dumper puts the messaging layer's queue dump into a State, in the program's terms: call sites,
// communicators and ranks. All its methods need the rank's lock.
type dumper struct {
	*Agent
	state *deadlock.State
	sites map[*progress.Waiter]callsite.Site // where each waiter is

	listedSites []callsite.Site // those of state.Waits
	listedComms []*core.Comm    // those of state.Comms
}

// addCommLocked lets a dump find c by its context.
func (a *Agent) addCommLocked(c *core.Comm) {
	index := c.PML().Context.Index()
	for index >= len(a.comms) {
		a.comms = append(a.comms, nil)
	}
	a.comms[index] = c
}

// addQueues lists every wait, and each operation under the wait that depends on it.
func (d *dumper) addQueues(queues *pml.QueueDump) {
	for _, site := range d.sites {
		d.waitAt(site)
	}
	for kind, list := range [...][]pml.Pending{deadlock.Receive: queues.Receives, deadlock.Send: queues.Sends} {
		for _, o := range list {
			entries := &d.state.Pending
			if wait := d.waitFor(o.Request); wait != nil {
				entries = &wait.Entries
			}
			d.add(entries, deadlock.Kind(kind), o)
		}
	}
	for _, m := range queues.Messages {
		d.add(&d.state.Unmatched, deadlock.Message, m)
	}
}

// addFence reports false if the rank is in a fence that the dump cannot show. Mpirun would not know
// that the fence's end may wake the rank.
func (d *dumper) addFence() (shown bool) {
	fence, passed := d.rank.FenceLocked()
	d.state.Fences = passed
	if fence == nil {
		return true
	}
	wait := d.waitFor(fence)
	if wait != nil {
		wait.Fence = true
	}
	return wait != nil
}

// waitFor returns the wait that depends on a request, or nil.
func (d *dumper) waitFor(r *request.Request) *deadlock.Wait {
	w, channelSite := r.Awaited()
	if channelSite != nil {
		return d.waitAt(*channelSite)
	}
	return d.waitAt(d.sites[w])
}

// waitAt returns the wait of all threads at a site, or nil if it is the library's or one too many.
func (d *dumper) waitAt(site callsite.Site) *deadlock.Wait {
	if i := slices.Index(d.listedSites, site); i >= 0 {
		return &d.state.Waits[i]
	}
	if site.Call == "" || len(d.listedSites) == maxWaits {
		return nil
	}
	d.listedSites = append(d.listedSites, site)
	d.state.Waits = append(d.state.Waits, deadlock.Wait{Call: site.Call, Where: site.Place(), From: site.From()})
	return &d.state.Waits[len(d.state.Waits)-1]
}

// add leaves out a duplicate, a message of the library's own, and what there is no room for.
func (d *dumper) add(list *[]deadlock.Entry, kind deadlock.Kind, o pml.Pending) {
	if len(*list) == maxEntries {
		return
	}
	c, local := d.find(kind, o)
	if c == nil {
		return
	}
	e := deadlock.Entry{Kind: kind, Peer: deadlock.AnySource, Local: local, Tag: o.Tag, Comm: d.index(c)}
	if local != request.AnySource {
		e.Peer = d.worldRank(c.RemoteGroup().Proc(local))
	}
	switch {
	case o.Request != nil && o.Request.Background():
		e.Kind = deadlock.Internal
	case o.Tag < request.AnyTag:
		e.Kind, e.Tag = deadlock.Collective, 0
	case c.OwnerLocked() != pml.OwnedByProgram: // its tags mean nothing to the program
		e.Kind = deadlock.Internal
	}
	if e.Comm >= 0 && (kind != deadlock.Message || e.Kind == kind) && !slices.Contains(*list, e) {
		*list = append(*list, e)
	}
}

// find returns the communicator of an operation, or nil, and the peer's rank in it.
func (d *dumper) find(kind deadlock.Kind, o pml.Pending) (*core.Comm, int) {
	if kind != deadlock.Send {
		i := o.Context.Index()
		if i >= len(d.comms) || d.comms[i] == nil || o.Source >= d.comms[i].RemoteSize() {
			return nil, 0
		}
		return d.comms[i], o.Source
	}
	// A send has only its receiver's context. A freed communicator may have had the same, so those come last.
	for _, freed := range []bool{false, true} {
		for _, c := range d.comms {
			if c == nil || c.FreedLocked() != freed || c.Rank() != o.Source {
				continue
			}
			if rank := c.RemoteGroup().Rank(o.To); rank >= 0 && c.PML().ContextOf(rank).Index() == o.Context.Index() {
				return c, rank
			}
		}
	}
	return nil, 0
}

func (d *dumper) worldRank(proc pmi.Proc) int {
	if proc.Job != d.rank.Job().ID {
		return deadlock.OtherJob
	}
	return int(proc.Rank)
}

// index returns the place of c in state.Comms, where it adds c if need be, or -1 if there is no room.
func (d *dumper) index(c *core.Comm) int {
	if i := slices.Index(d.listedComms, c); i >= 0 || len(d.listedComms) == maxComms {
		return i
	}
	described := d.name(c)
	if whole := c.Whole().PML(); whole.Peers.Size() > 0 {
		described.ID = fmt.Sprint(whole.Peers.Proc(0), " ", whole.ContextOf(0))
	}
	for _, proc := range c.RemoteGroup().Procs() {
		rank, runs := d.worldRank(proc), described.Peers
		if n := len(runs); n > 0 && runs[n-1][1]+1 == rank {
			runs[n-1][1]++
		} else if n < maxRuns {
			described.Peers = append(described.Peers, [2]int{rank, rank})
		}
	}
	d.listedComms, d.state.Comms = append(d.listedComms, c), append(d.state.Comms, described)
	return len(d.listedComms) - 1
}

// name says how the program knows c, or the window or file that owns it.
func (d *dumper) name(c *core.Comm) deadlock.Comm {
	switch name, origin := c.Name(), c.Origin(); {
	case name != "":
		return deadlock.Comm{Name: fmt.Sprintf("%.64s", name)}
	case c == d.rank.World():
		return deadlock.Comm{Name: "MPI_COMM_WORLD"}
	case c == d.rank.Self():
		return deadlock.Comm{Name: "MPI_COMM_SELF"}
	case origin.Call == "":
		return deadlock.Comm{Name: "a communicator of the library's"}
	case c.OwnerLocked() == pml.OwnedByWindow, c.OwnerLocked() == pml.OwnedByFile:
		return deadlock.Comm{Name: "the object from " + origin.Call, Origin: origin.Place()}
	default:
		return deadlock.Comm{Name: "the communicator from " + origin.Call, Origin: origin.Place()}
	}
}
