package capi

import (
	"unsafe"

	"github.com/covey-mpi/covey/internal/base/goruntime"
	"github.com/covey-mpi/covey/internal/base/request"
	"github.com/covey-mpi/covey/internal/base/shm"
	"github.com/covey-mpi/covey/internal/core"
	"github.com/covey-mpi/covey/internal/data/datatype"
	"github.com/covey-mpi/covey/internal/mca/coll"
)

func (d *direct) directSend() bool {
	buf, ok := d.buffer(0, true)
	if !buf.Contiguous() {
		return d.sendByRequest(core.Standard)
	}
	m := commOf(d.handle(5))
	return m != nil && ok && d.lock() && unlock(m.Direct().Send(buf.Bytes(), d.int(3), d.int(4)))
}

func (d *direct) directRsend() bool { return d.directSend() }
func (d *direct) directSsend() bool { return d.sendByRequest(core.Synchronous) }
func (d *direct) directBsend() bool { return d.sendByRequest(core.Buffered) }

func (d *direct) sendByRequest(mode core.Mode) bool {
	m := commOf(d.handle(5))
	buf, ok := d.buffer(0, true)
	return m != nil && ok && d.lock() && unlock(d.sendLocked(m, buf, 3, mode))
}

// sendLocked sends to the rank in argument dest, which has the tag after it. Only a synchronous send has to wait.
func (d *direct) sendLocked(m *comm, buf datatype.Buffer, dest int, mode core.Mode) bool {
	r := m.Direct().Spare(d.int(dest))
	return r != nil && m.Direct().Isend(buf, d.int(dest), d.int(dest+1), mode) && d.finishLocked(r, dest, nil)
}

func (d *direct) directRecv() bool {
	into, ok := d.buffer(0, false)
	m := commOf(d.handle(5))
	s, sound := d.status(6)
	return m != nil && ok && sound && d.lock() && unlock(d.receiveLocked(m, into, 3, s))
}

// receiveLocked receives from the rank in argument source, which has the tag after it.
func (d *direct) receiveLocked(m *comm, into datatype.Buffer, source int, s *status) bool {
	if !m.Direct().Awaits(into) {
		result, sender, ok := m.Direct().RecvDivided(into, d.int(source), d.int(source+1))
		if ok {
			s.set(result)
			return true
		}
		r := m.Direct().Spare(sender)
		return r != nil && m.Direct().Irecv(into, sender, d.int(source+1)) && d.finishLocked(r, source, s)
	}
	result, ok := m.Direct().Recv(into.Bytes(), d.int(source), d.int(source+1))
	if ok {
		s.set(result)
	}
	return ok
}

// begunRequest, which no rank of a C program can have, marks the address of a request. The pml keeps that alive.
const begunRequest int64 = 1 << 62

// finishLocked waits briefly for the request of a blocking call. If that is not enough, it leaves the
// request to the general call, in the place of the argument that holds the peer's rank.
func (d *direct) finishLocked(r *request.Request, peer int, s *status) bool {
	if !r.SpinDirect() {
		d.args[peer] = begunRequest | int64(uintptr(unsafe.Pointer(r)))
		return false
	}
	s.set(r.FinishDirect())
	return true
}

// wasBegun reports whether finishLocked has left a request in the place of a rank, for finishBegun.
func wasBegun(peer int) bool { return int64(peer) >= begunRequest }

func finishBegun(peer int, s *status) error {
	result, err := (*request.Request)(shm.Pointer(uintptr(int64(peer) - begunRequest))).Ref().Wait()
	s.set(result)
	return err
}

func (d *direct) directSendrecv() bool {
	out, sendable := d.buffer(0, true)
	in, receivable := d.buffer(5, false)
	return sendable && receivable && !datatype.Overlap(out, in) && d.exchange(out, in, 3, 8)
}

func (d *direct) directSendrecvReplace() bool {
	buf, ok := d.buffer(0, true)
	return ok && d.exchange(buf, buf, 3, 5)
}

// exchange sends and then receives. Dest and source are the indexes of ranks that each have a tag
// after them. The communicator and the status follow the second.
func (d *direct) exchange(out, in datatype.Buffer, dest, source int) bool {
	m := commOf(d.handle(source + 2))
	s, sound := d.status(source + 3)
	if m == nil || !sound || !d.lock() {
		return false
	}
	sent := m.Direct().Receivable(d.int(source), d.int(source+1))
	if out.Contiguous() {
		sent = sent && m.Direct().Send(out.Bytes(), d.int(dest), d.int(dest+1))
	} else {
		sent = sent && d.sendLocked(m, out, dest, core.Standard)
	}
	if !sent {
		return unlock(false)
	}
	d.args[dest] = abiProcNull
	return unlock(d.receiveLocked(m, in, source, s))
}

// transfer is the arguments of a persistent send or receive, whose buffer is Direct, or a persistent collective call.
type transfer struct {
	comm       *comm
	buf        datatype.Buffer
	peer, tag  int
	sends      bool
	mode       core.Mode
	collective *coll.Persistent
}

func (d *direct) directIsend() bool  { return d.start(true, core.Standard) }
func (d *direct) directIrsend() bool { return d.start(true, core.Standard) }
func (d *direct) directIssend() bool { return d.start(true, core.Synchronous) }
func (d *direct) directIbsend() bool { return d.start(true, core.Buffered) }
func (d *direct) directIrecv() bool  { return d.start(false, 0) }

// start starts a send or a receive, if the spare request has had a handle before.
func (d *direct) start(sends bool, mode core.Mode) bool {
	buf, ok := d.buffer(0, sends)
	m, out := commOf(d.handle(5)), output[handle](d, 6)
	if !ok || m == nil || out == nil || !d.lock() {
		return false
	}
	r := m.Direct().Spare(d.int(3))
	t := claimLocked(r, m)
	switch {
	case t == nil:
		ok = false
	case sends:
		ok = m.Direct().Isend(buf, d.int(3), d.int(4), mode)
	default:
		ok = m.Direct().Irecv(buf, d.int(3), d.int(4))
	}
	return unlock(ok && t.publishLocked(r, out))
}

// claimLocked returns the entry of a spare request, ready for an operation on m, or nil.
func claimLocked(r *request.Request, m *comm) *tracked {
	if r == nil || r.Handle == 0 {
		return nil
	}
	t := inFlight.get(handle(r.Handle))
	if t.on != &m.reporter {
		if t.on == nil || t.on.freed.Load() { // only the table of communicators keeps a reporter alive for StoreRooted
			return nil
		}
		goruntime.StoreRooted(&t.on, &m.reporter)
	}
	return t
}

// publishLocked gives the program the handle of that operation, once it has started. It returns true.
func (t *tracked) publishLocked(r *request.Request, out *handle) bool {
	t.ref.Generation = r.Ref().Generation
	t.handle = handle(r.Handle) | generationBits(t.ref)
	*out = t.handle
	return true
}

func (d *direct) directStart() bool {
	h := output[handle](d, 0)
	if h == nil {
		return false
	}
	t := startable(*h)
	return t != nil && d.lock() && unlock(t.restartLocked())
}

func (d *direct) directStartall() bool {
	handles, ok := d.handles()
	for i := 0; ok && i < len(handles); i++ {
		t := startable(handles[i])
		ok = t != nil && t.isFirstIn(handles, i)
	}
	if !ok || !d.lock() {
		return false
	}
	for _, h := range handles {
		if !persistents.get(h).restartLocked() {
			return unlock(false)
		}
		d.args[0], d.args[1] = d.args[0]-1, d.args[1]+int64(cAint)
	}
	return unlock(true)
}

// startable returns an inactive persistent request that a direct call can start, or nil.
func startable(h handle) *tracked {
	if t := persistents.get(h); t != nil && t.direct != nil && !t.active() {
		return t
	}
	return nil
}

func (t *tracked) restartLocked() bool {
	x := t.direct
	if x.collective != nil {
		r := x.comm.Direct().SpareCollective()
		if !x.comm.Direct().Restart(x.collective) {
			return false
		}
		t.setRooted(r.Ref())
		return true
	}
	r := x.comm.Direct().Spare(x.peer)
	if r == nil || x.sends && !x.comm.Direct().Isend(x.buf, x.peer, x.tag, x.mode) || !x.sends && !x.comm.Direct().Irecv(x.buf, x.peer, x.tag) {
		return false
	}
	t.setRooted(r.Ref())
	return true
}

// setRooted sets the ref, where both it and the old one are zero or Direct. The pml or the collectives keep those alive.
func (t *tracked) setRooted(ref request.Ref) {
	goruntime.StoreRooted(&t.ref.Request, ref.Request)
	t.ref.Generation = ref.Generation
}
