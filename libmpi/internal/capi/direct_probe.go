package capi

import (
	"github.com/covey-mpi/covey/internal/base/goruntime"
	"github.com/covey-mpi/covey/internal/base/request"
)

func (d *direct) directProbe() bool {
	var found int32
	return d.probe(true, &found, nil, 3)
}

func (d *direct) directIprobe() bool { return d.probe(false, output[int32](d, 3), nil, 4) }

func (d *direct) directMprobe() bool {
	var found int32
	out := output[handle](d, 3)
	return out != nil && d.probe(true, &found, out, 4)
}

func (d *direct) directImprobe() bool {
	out := output[handle](d, 4)
	return out != nil && d.probe(false, output[int32](d, 3), out, 5)
}

// probe also takes the message, unless out is nil.
func (d *direct) probe(wait bool, flag *int32, out *handle, statusArg int) bool {
	m := commOf(d.handle(2))
	s, sound := d.status(statusArg)
	if m == nil || flag == nil || !sound || !d.lock() {
		return false
	}
	result, found, ok := m.Direct().Probe(d.int(0), d.int(1), wait)
	if out != nil {
		*out = abiMessageNull
		ok = ok && (!found || takeLocked(m, result, out))
	}
	if found {
		s.set(result)
	}
	*flag = truth(found)
	return unlock(ok)
}

func takeLocked(m *comm, found request.Status, out *handle) bool {
	x := spareMessage.Load()
	if x == nil || x.claimed.Load() || !m.Direct().Take(found, x.Message) {
		return false
	}
	goruntime.StoreRooted(&x.comm, m)
	x.claimed.Store(true)
	*out = x.handle
	return true
}

func (d *direct) directMrecv() bool {
	x, h := spareMessage.Load(), output[handle](d, 3)
	into, ok := d.data(0, false)
	s, sound := d.status(4)
	if x == nil || h == nil || *h != x.handle || !ok || !sound || !d.lock() {
		return false
	}
	result, ok := x.RecvDirect(into)
	if ok {
		s.set(result)
		goruntime.StoreRooted(&x.comm, nil)
		x.claimed.Store(false)
		*h = abiMessageNull
	}
	return unlock(ok)
}
