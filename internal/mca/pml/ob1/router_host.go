package ob1

import (
	"fmt"
	"math"
	"slices"
	"unsafe"

	"github.com/covey-mpi/covey/internal/base/progress"
	"github.com/covey-mpi/covey/internal/base/request"
	"github.com/covey-mpi/covey/internal/data/datatype"
	"github.com/covey-mpi/covey/internal/data/group"
	"github.com/covey-mpi/covey/internal/mca/btl"
	"github.com/covey-mpi/covey/internal/mca/pml"
)

// hostRouter is a router under which ob1 also serves the ranks of this host, so that they have shared
// memory and CUDA IPC while a network library serves the rest. All messages from one sender in one
// communicator go the same way, which keeps their order. Only AnySource concerns both (router_any.go).
type hostRouter struct {
	router
	network pml.Network // the same as Module
	reaches []reach     // by the index of a context
	free    *anyReceive
	// remoteFirst says where AnySource looks first. A receive turns it to the other side, so that neither
	// starves. A probe turns it to its own, so that a receive with the same arguments gets the same message.
	remoteFirst bool
}

// reach says where the senders of a communicator are.
type reach uint8

const (
	unknownReach reach = iota
	thisHost
	otherHosts // and maybe this one too
)

func openHostRouter(env pml.Env, network pml.Network) (pml.Module, error) {
	job, self := env.PMI.Job(), env.PMI.Self()
	local, host := make([]bool, job.Size), job.HostOf(int(self.Rank))
	for rank := range local {
		local[rank] = job.HostOf(rank) == host
	}
	if !slices.Contains(local[:self.Rank], true) && !slices.Contains(local[self.Rank+1:], true) {
		return network, nil
	}
	m := newModule(env, self.Job)
	if err := env.Peers.OpenForHost(m); err != nil {
		return nil, fmt.Errorf("%w; --mca btl ^sm leaves the ranks of this host to the network library", err)
	}
	env.Peers.Subscribe(new(group.Group), m.Fail) // the rank can do nothing more once its network has failed
	return &hostRouter{router: router{Module: network, ob1: m, job: self.Job, local: local}, network: network}, nil
}

func (r *hostRouter) Attach(c *pml.Comm) {
	r.router.Attach(c)
	for c.Context.Index() >= len(r.reaches) {
		r.reaches = append(r.reaches, unknownReach)
	}
	r.reaches[c.Context.Index()] = unknownReach
}

// hearsNetwork reports whether a message in c may come through the network library.
func (r *hostRouter) hearsNetwork(c *pml.Comm) bool {
	known := &r.reaches[c.Context.Index()]
	if *known == unknownReach {
		*known = thisHost
		for rank := 0; rank < c.Peers.Size() && *known == thisHost; rank++ {
			if !r.overOb1(c, rank) {
				*known = otherHosts
			}
		}
	}
	return *known == otherHosts
}

// receivesOverOb1 is overOb1 for the source of a receive that has one way to come, and notes that way's turn.
func (r *hostRouter) receivesOverOb1(c *pml.Comm, source int) bool {
	if source == request.AnySource {
		return true
	}
	r.remoteFirst = r.overOb1(c, source)
	return r.remoteFirst
}

func (r *hostRouter) hasTwoWays(c *pml.Comm, source int) bool {
	return source == request.AnySource && r.hearsNetwork(c)
}

// These sources are AnySource on one side. No program can name them.
const (
	anyOnHost = math.MinInt32 + iota
	anyOffHost
)

func (r *hostRouter) Wildcards(c *pml.Comm) []int {
	if r.hearsNetwork(c) {
		return []int{anyOnHost, anyOffHost}
	}
	return []int{request.AnySource}
}

func (r *hostRouter) Irecv(c *pml.Comm, buf datatype.Buffer, source, tag int) *request.Request {
	switch {
	case source == anyOnHost:
		return r.ob1.Irecv(c, buf, request.AnySource, tag)
	case source == anyOffHost:
		return r.network.Irecv(c, buf, request.AnySource, tag)
	case r.hasTwoWays(c, source):
		a := r.newAnyReceive()
		a.buf, a.receives = buf, true
		return a.start(c, tag, &a.message)
	case r.receivesOverOb1(c, source):
		return r.ob1.Irecv(c, buf, source, tag)
	}
	return r.network.Irecv(c, buf, source, tag)
}

func (r *hostRouter) Iprobe(c *pml.Comm, source, tag int, take *pml.Message) *request.Request {
	if r.hasTwoWays(c, source) {
		return r.newAnyReceive().start(c, tag, take)
	}
	if source == request.AnySource {
		return r.ob1.Iprobe(c, source, tag, take)
	}
	return r.router.Iprobe(c, source, tag, take)
}

// Network leaves the puts and gets within this host to shared memory. The atomics remain where other
// hosts take part, since only the network's own exclude theirs.
func (r *hostRouter) Network(c *pml.Comm, rank int) (way btl.Endpoint) {
	if r.hearsNetwork(c) {
		way = r.network.Network(c, rank)
	}
	if r.overOb1(c, rank) {
		way.Limits.MinRDMA = 0
	}
	return way
}

func (r *hostRouter) WarnOfExit(may bool) { r.ob1.WarnOfExit(may) }

func (r *hostRouter) DumpQueues() pml.QueueDump {
	dump, local := r.network.DumpQueues(), r.ob1.DumpQueues()
	dump.Sends, dump.Receives = append(dump.Sends, local.Sends...), append(dump.Receives, local.Receives...)
	dump.Messages = append(dump.Messages, local.Messages...)
	dump.Sent, dump.Received = dump.Sent+local.Sent, dump.Received+local.Received
	dump.Busy, dump.Throttling = dump.Busy || local.Busy, dump.Throttling || local.Throttling
	return dump
}

// The rest implements pml.Direct. Only a blocking receive can be direct if it has two ways to come.

func (r *hostRouter) SendDirect(c *pml.Comm, data []byte, dest, tag int) bool {
	if r.overOb1(c, dest) {
		return r.ob1.SendDirect(c, data, dest, tag)
	}
	return r.network.SendDirect(c, data, dest, tag)
}

func (r *hostRouter) IsendDirect(c *pml.Comm, data datatype.Buffer, dest, tag int, mode pml.Mode) bool {
	if r.overOb1(c, dest) {
		return r.ob1.IsendDirect(c, data, dest, tag, mode)
	}
	return r.network.IsendDirect(c, data, dest, tag, mode)
}

func (r *hostRouter) MaxRecvDirect() int { return r.network.MaxRecvDirect() }

func (r *hostRouter) RecvDirect(c *pml.Comm, into []byte, least, source, tag int) (request.Status, bool) {
	if r.hasTwoWays(c, source) || !r.receivesOverOb1(c, source) {
		return request.Empty, false
	}
	return r.ob1.RecvDirect(c, into, least, source, tag)
}

func (r *hostRouter) ProbeDirect(c *pml.Comm, source, tag int, wait bool) (status request.Status, found, ok bool) {
	switch {
	case r.hasTwoWays(c, source):
		return pml.ProbeByPeeks(r.ob1.engine, r, c, source, tag, wait)
	case source != request.AnySource && !r.overOb1(c, source):
		return r.network.ProbeDirect(c, source, tag, wait)
	}
	return r.ob1.ProbeDirect(c, source, tag, wait)
}

// PeekDirect serves only what has two ways to come.
func (r *hostRouter) PeekDirect(c *pml.Comm, source, tag int) (status request.Status, found, ok bool) {
	local := r.ob1.findMessage(envelopeOf(c.Context, source, tag))
	if local == nil || r.remoteFirst {
		status, found, ok = r.network.PeekDirect(c, source, tag)
		r.remoteFirst = r.remoteFirst || found
		if local == nil || found || !ok {
			return status, found, ok && r.ob1.mayWaitDirect(c)
		}
	}
	r.remoteFirst = false
	return local.status(), true, true
}

func (r *hostRouter) RecvDividedDirect(c *pml.Comm, into []byte, source, tag int) (status request.Status, sender int, ok bool) {
	if !r.hasTwoWays(c, source) {
		if len(into) <= r.ob1.MaxRecvDirect() {
			status, ok = r.RecvDirect(c, into, 0, source, tag)
		}
		return status, source, ok
	}
	status, found, ok := r.PeekDirect(c, source, tag)
	if !found && ok {
		engine, a := r.ob1.engine, &r.ob1.awaited
		a.envelope, a.least, a.most, a.open, a.done = envelopeOf(c.Context, source, tag), 0, len(into), true, false
		link(&a.start, unsafe.SliceData(into))
		for polls := engine.EnterDirect(); polls > 0 && ok && !found && engine.PollDirect() != progress.Stalled && a.open; polls-- {
			status, found, ok = r.network.PeekDirect(c, source, tag)
		}
		a.open = false
		link(&a.start, nil)
		if a.done {
			r.remoteFirst = true
			return a.statusOf(a.size), source, true
		}
	}
	if found {
		source = int(status.Source)
	}
	return request.Empty, source, false
}

func (r *hostRouter) IrecvDirect(c *pml.Comm, into datatype.Buffer, source, tag int) bool {
	switch {
	case r.hasTwoWays(c, source):
		return false
	case r.receivesOverOb1(c, source):
		return r.ob1.IrecvDirect(c, into, source, tag)
	}
	return r.network.IrecvDirect(c, into, source, tag)
}

func (r *hostRouter) SpareDirect(c *pml.Comm, peer int) *request.Request {
	if uint(peer) < uint(c.Peers.Size()) && !r.overOb1(c, peer) {
		return r.network.SpareDirect(c, peer)
	}
	return r.ob1.SpareDirect(c, peer)
}

func (r *hostRouter) CompleteDirect(status request.Status) { r.ob1.CompleteDirect(status) }
