package core

import (
	"github.com/covey-mpi/covey/internal/base/request"
	"github.com/covey-mpi/covey/internal/data/datatype"
	"github.com/covey-mpi/covey/internal/mca/coll"
	"github.com/covey-mpi/covey/internal/mca/pml"
)

// Direct is a communicator as a direct call uses it (package goruntime says what that is). The
// caller holds the rank's lock, from Engine.LockDirect. Unless it says otherwise, a method that reports false has done
// nothing of the call's. The caller then makes the general call, which also finds any mistake in it.
type Direct Comm

// Direct returns that view of c.
func (c *Comm) Direct() *Direct { return (*Direct)(c) }

// Send is a standard send.
func (d *Direct) Send(data []byte, dest, tag int) bool {
	c := (*Comm)(d)
	if c.barred != nil {
		return false
	}
	if c.ordinary(dest, tag) {
		return c.instance.direct.SendDirect(&c.p, data, dest, tag)
	}
	return dest == request.ProcNull && uint(tag) <= MaxTag
}

// Receivable reports whether a receive may have this envelope.
func (d *Direct) Receivable(source, tag int) bool {
	return d.barred == nil && (uint(source) < uint(d.p.Peers.Size()) || source == request.AnySource || source == request.ProcNull) &&
		(uint(tag) <= MaxTag || tag == request.AnyTag)
}

// Awaits reports whether Recv suits a buffer. If not, Irecv does.
func (d *Direct) Awaits(into datatype.Buffer) bool {
	return into.Contiguous() && into.Size() <= int64(d.instance.maxRecvDirect)
}

// RecvDivided is worth trying before an Irecv that is waited for at once. It is that of [pml.Divided].
func (d *Direct) RecvDivided(into datatype.Buffer, source, tag int) (status request.Status, sender int, ok bool) {
	if d.instance.divided == nil || !into.Contiguous() || source == request.ProcNull || !d.Receivable(source, tag) {
		return request.Empty, source, false
	}
	return d.instance.divided.RecvDividedDirect(&d.p, into.Bytes(), source, tag)
}

// Recv is [Comm.Recv].
func (d *Direct) Recv(into []byte, source, tag int) (request.Status, bool) {
	switch {
	case !d.Receivable(source, tag):
		return request.Empty, false
	case source == request.ProcNull:
		return fromProcNull, true
	}
	return d.instance.direct.RecvDirect(&d.p, into, 0, source, tag)
}

// Probe is [Comm.Probe] for a message that stays where it is.
func (d *Direct) Probe(source, tag int, wait bool) (status request.Status, found, ok bool) {
	switch {
	case !d.Receivable(source, tag):
		return request.Empty, false, false
	case source == request.ProcNull:
		return fromProcNull, true, true
	}
	status, found, ok = d.instance.direct.ProbeDirect(&d.p, source, tag, wait)
	return status, found, ok && (found || d.instance.engine.MissDirect())
}

// Take receives into m the short message that Probe has found, as if Probe had taken it out of matching.
func (d *Direct) Take(found request.Status, m *Message) bool {
	if found.Source == request.ProcNull || found.Bytes > int64(len(m.held)) {
		return false
	}
	status, ok := d.Recv(m.held[:found.Bytes], int(found.Source), int(found.Tag))
	m.status, m.received = status, !ok
	return ok
}

// RecvDirect receives a message that Take has filled. The caller holds the rank's lock.
func (m *Message) RecvDirect(into []byte) (request.Status, bool) {
	if m.received || m.status.Bytes > int64(len(into)) {
		return request.Empty, false
	}
	copy(into, m.held[:m.status.Bytes])
	m.received = true
	return m.status, true
}

// Spare returns the request that Isend or Irecv will start for a peer, which need one. It may be nil.
func (d *Direct) Spare(peer int) *request.Request { return d.instance.direct.SpareDirect(&d.p, peer) }

// Isend starts a send that can leave at once.
func (d *Direct) Isend(buf datatype.Buffer, dest, tag int, mode Mode) bool {
	c := (*Comm)(d)
	if !c.ordinary(dest, tag) {
		if !d.Send(nil, dest, tag) { // to ProcNull
			return false
		}
		d.instance.direct.CompleteDirect(request.Empty)
		return true
	}
	var flags pml.Mode
	if mode == Synchronous {
		flags = pml.Synchronous
	}
	return c.barred == nil && (mode != Buffered || c.sendBufferLocked().holds(buf)) && c.instance.direct.IsendDirect(&c.p, buf, dest, tag, flags)
}

// Irecv starts a receive into memory that is not Go's.
func (d *Direct) Irecv(into datatype.Buffer, source, tag int) bool {
	switch {
	case !d.Receivable(source, tag):
		return false
	case source == request.ProcNull:
		d.instance.direct.CompleteDirect(fromProcNull)
		return true
	}
	return d.instance.direct.IrecvDirect(&d.p, into, source, tag)
}

// BlockCounts is [Comm.BlockCounts] on an intracommunicator. It needs no lock.
func (d *Direct) BlockCounts(o coll.Operation, root int) (send, recv int, ok bool) {
	send, recv, f := (*Comm)(d).blockCounts(o, root)
	return send, recv, f.kind == sound && d.union == nil
}

// Collective is [Comm.Collective] on an intracommunicator. If it reports false, the general call
// goes on from the step that it has reached.
func (d *Direct) Collective(call *coll.Call) bool {
	c := (*Comm)(d)
	return d.collsBarred == nil && !d.blocked && d.union == nil && (c.completeUsual(call) || c.completeAny(call).kind == sound) &&
		d.instance.colls.RunDirect(&d.coll, call)
}

// SpareCollective returns the request that Icollective or Restart will start. It may be nil.
func (d *Direct) SpareCollective() *request.Request { return d.instance.colls.SpareDirect() }

// Icollective is the same for [Comm.Icollective].
func (d *Direct) Icollective(call *coll.Call) bool {
	c := (*Comm)(d)
	return d.barred == nil && d.union == nil && (c.completeUsual(call) || c.completeAny(call).kind == sound) &&
		d.instance.colls.StartDirect(&d.coll, call)
}

// Restart is the same for the start of a persistent collective call.
func (d *Direct) Restart(call *coll.Persistent) bool {
	return d.barred == nil && d.instance.colls.RestartDirect(call)
}

// Alone reports whether collective calls may be made on the communicator, and involve no other rank.
func (d *Direct) Alone() bool { return d.collsBarred == nil && d.union == nil && d.localSize == 1 }
