package capi

import (
	"unsafe"

	"github.com/covey-mpi/covey/internal/base/goruntime"
	"github.com/covey-mpi/covey/internal/base/request"
	"github.com/covey-mpi/covey/internal/base/shm"
	"github.com/covey-mpi/covey/internal/core"
)

func (d *direct) directSend() bool {
	m := commOf(d.handle(5))
	data, ok := d.sendData(0)
	return m != nil && ok && d.lock() && unlock(m.Direct().Send(data, d.int(3), d.int(4)))
}

func (d *direct) directRsend() bool { return d.directSend() }

func (d *direct) directSsend() bool {
	m := commOf(d.handle(5))
	data, ok := d.sendData(0)
	if m == nil || !ok || !d.lock() {
		return false
	}
	r := m.Direct().Spare()
	return unlock(r != nil && m.Direct().Isend(data, d.int(3), d.int(4), core.Synchronous) && d.finishLocked(r, 3, nil))
}

func (d *direct) directRecv() bool {
	m := commOf(d.handle(5))
	into, ok := d.data(0)
	s, sound := d.status(6)
	return m != nil && ok && sound && d.lock() && unlock(d.receiveLocked(m, into, 3, s))
}

// receiveLocked receives from the rank in argument source, which has the tag after it.
func (d *direct) receiveLocked(m *comm, into []byte, source int, s *status) bool {
	if !m.Direct().Awaits(into) {
		r := m.Direct().Spare()
		return r != nil && m.Direct().Irecv(into, d.int(source), d.int(source+1)) && d.finishLocked(r, source, s)
	}
	result, ok := m.Direct().Recv(into, d.int(source), d.int(source+1))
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
	out, sendable := d.sendData(0)
	in, receivable := d.data(5)
	return sendable && receivable && (len(in) == 0 || addressOf(in) != addressOf(out)) && d.exchange(out, in, 3, 8)
}

func (d *direct) directSendrecvReplace() bool {
	data, ok := d.sendData(0)
	return ok && d.exchange(data, data, 3, 5)
}

// exchange sends and then receives. Dest and source are the indexes of ranks that each have a tag
// after them. The communicator and the status follow the second.
func (d *direct) exchange(out, in []byte, dest, source int) bool {
	m := commOf(d.handle(source + 2))
	s, sound := d.status(source + 3)
	if m == nil || !sound || !d.lock() {
		return false
	}
	if !m.Direct().Receivable(d.int(source), d.int(source+1)) || !m.Direct().Send(out, d.int(dest), d.int(dest+1)) {
		return unlock(false)
	}
	d.args[dest] = abiProcNull
	return unlock(d.receiveLocked(m, in, source, s))
}

func (d *direct) directProbe() bool {
	var found int32
	return d.probe(true, &found, 3)
}

func (d *direct) directIprobe() bool { return d.probe(false, output[int32](d, 3), 4) }

func (d *direct) probe(wait bool, flag *int32, statusArg int) bool {
	m := commOf(d.handle(2))
	s, sound := d.status(statusArg)
	if m == nil || flag == nil || !sound || !d.lock() {
		return false
	}
	result, found, ok := m.Direct().Probe(d.int(0), d.int(1), wait)
	if found {
		s.set(result)
	}
	*flag = truth(found)
	return unlock(ok)
}

// transfer is the arguments of a send or a receive of contiguous data.
type transfer struct {
	comm      *comm
	data      []byte
	peer, tag int
	sends     bool
	mode      core.Mode
}

func (d *direct) directIsend() bool  { return d.start(true, core.Standard) }
func (d *direct) directIrsend() bool { return d.start(true, core.Standard) }
func (d *direct) directIssend() bool { return d.start(true, core.Synchronous) }
func (d *direct) directIrecv() bool  { return d.start(false, 0) }

// start starts a send or a receive, if the spare request has had a handle before.
func (d *direct) start(sends bool, mode core.Mode) bool {
	data, ok := memory(d.args[0], d.args[1], typeOf(d.handle(2)))
	if !ok {
		return false
	}
	if sends && len(data) > 1 {
		touch(addressOf(data) + uintptr(len(data)) - 1)
	}
	m, out := commOf(d.handle(5)), output[handle](d, 6)
	if m == nil || out == nil || !d.lock() {
		return false
	}
	r := m.Direct().Spare()
	if r == nil || r.Handle == 0 {
		return unlock(false)
	}
	t := inFlight.get(handle(r.Handle))
	if t.on != &m.reporter {
		if t.on == nil || t.on.freed.Load() { // only the table of communicators keeps a reporter alive for StoreRooted
			return unlock(false)
		}
		goruntime.StoreRooted(&t.on, &m.reporter)
	}
	if sends {
		ok = m.Direct().Isend(data, d.int(3), d.int(4), mode)
	} else {
		ok = m.Direct().Irecv(data, d.int(3), d.int(4))
	}
	if ok {
		t.ref.Generation = r.Ref().Generation
		*out = handle(r.Handle) | generationBits(t.ref)
	}
	return unlock(ok)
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
	r := x.comm.Direct().Spare()
	if r == nil || x.sends && !x.comm.Direct().Isend(x.data, x.peer, x.tag, x.mode) || !x.sends && !x.comm.Direct().Irecv(x.data, x.peer, x.tag) {
		return false
	}
	t.setRooted(r.Ref())
	return true
}

// setRooted sets the ref, where both it and the old one are zero or Direct. The pml keeps those alive.
func (t *tracked) setRooted(ref request.Ref) {
	goruntime.StoreRooted(&t.ref.Request, ref.Request)
	t.ref.Generation = ref.Generation
}
