package capi

import (
	"github.com/covey-mpi/covey/internal/base/goruntime"
	"github.com/covey-mpi/covey/internal/base/request"
)

func (d *direct) directSend() bool {
	m := commOf(d.handle(5))
	data, ok := d.sendData(0)
	return m != nil && ok && d.lock() && unlock(m.Direct().Send(data, d.int(3), d.int(4)))
}

func (d *direct) directRsend() bool { return d.directSend() }

func (d *direct) directRecv() bool {
	m := commOf(d.handle(5))
	into, ok := d.data(0)
	s, sound := d.status(6)
	return m != nil && ok && sound && d.lock() && unlock(receiveDirect(m, into, d.int(3), d.int(4), s))
}

func receiveDirect(m *comm, into []byte, source, tag int, s *status) bool {
	result, ok := m.Direct().Recv(into, source, tag)
	if ok {
		s.set(result)
	}
	return ok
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
	return unlock(receiveDirect(m, in, d.int(source), d.int(source+1), s))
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
}

// startLocked starts the communicator's spare request.
func startLocked(m *comm, data []byte, peer, tag int, sends bool) bool {
	if sends {
		return m.Direct().Isend(data, peer, tag)
	}
	return m.Direct().Irecv(data, peer, tag)
}

func (d *direct) directIsend() bool {
	data, ok := d.sendData(0)
	return ok && d.start(data, true)
}

func (d *direct) directIrsend() bool { return d.directIsend() }

func (d *direct) directIrecv() bool {
	into, ok := d.data(0)
	return ok && d.start(into, false)
}

// start starts a send or a receive, if the spare request has had a handle before.
func (d *direct) start(data []byte, sends bool) bool {
	m, out := commOf(d.handle(5)), output[handle](d, 6)
	if m == nil || out == nil || !d.lock() {
		return false
	}
	r := m.Direct().Spare()
	if r == nil || r.Handle == 0 {
		return unlock(false)
	}
	t := inFlight.get(handle(r.Handle))
	// Only the table of communicators keeps a reporter alive for StoreRooted.
	if t.on != &m.reporter && (t.on == nil || t.on.freed.Load()) || !startLocked(m, data, d.int(3), d.int(4), sends) {
		return unlock(false)
	}
	goruntime.StoreRooted(&t.on, &m.reporter)
	t.ref.Generation = r.Ref().Generation
	*out = handle(r.Handle) | generationBits(t.ref)
	return unlock(true)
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
	handles, ok := d.handles(maxInt)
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
	if r == nil || !startLocked(x.comm, x.data, x.peer, x.tag, x.sends) {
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
