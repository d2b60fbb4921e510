package coll

import (
	"github.com/covey-mpi/covey/internal/base/fpenv"
	"github.com/covey-mpi/covey/internal/base/goruntime"
	"github.com/covey-mpi/covey/internal/base/request"
)

// A short nonblocking or persistent call begins as a direct run too. If that comes to a message that is
// yet to arrive, the call becomes the engine's deferred operation, and its wait goes on with the run. Its
// invocation is only its request, unless Promote has it take over.

// deferredCall is the Runner's state for that.
type deferredCall struct {
	request  *invocation // nil while no call is deferred
	calls    *series
	schedule *Schedule
	call     Call
	rounding fpenv.Mode
}

// SpareDirect returns the request that StartDirect or RestartDirect will start, or nil.
func (r *Runner) SpareDirect() *request.Request {
	if r.free == nil {
		return nil
	}
	return &r.free.Request
}

// StartDirect reports whether it has begun a nonblocking call. If not, Start must follow with the same call.
func (r *Runner) StartDirect(s *State, call *Call) bool {
	return r.startDirect(&s.nonblocking, s.cache.find(call), call)
}

// RestartDirect is the same for Restart.
func (r *Runner) RestartDirect(p *Persistent) bool {
	return p.starts.failure == nil && r.startDirect(p.starts, p.schedule, &p.call)
}

func (r *Runner) startDirect(calls *series, p *Schedule, call *Call) bool {
	d, v := &r.deferred, r.free
	if v == nil || d.request != nil || p == nil || call.Blocks != nil {
		return false
	}
	now := r.beginDirect(calls, p, call, false)
	switch {
	case now == ended:
		v.CompleteDirect()
	case now == pending && v.DeferDirect():
		calls.started++
		p.users++
		goruntime.StoreRooted(&d.request, v)
		goruntime.StoreRooted(&d.calls, calls)
		goruntime.StoreRooted(&d.schedule, p)
		goruntime.CopyRooted(&d.call, call)
		if call.Op != nil {
			d.rounding = fpenv.Current()
		}
	default:
		return false
	}
	goruntime.StoreRooted(&r.free, v.next)
	return true
}

// startShort is startDirect for a Go program, whose reduction may panic and whose buffers the collector
// must know of. It returns the request or nil.
func (r *Runner) startShort(calls *series, p *Schedule, call *Call) *request.Request {
	if !r.engine.MayBeginShort() {
		return nil
	}
	if call.Op != nil {
		defer survive(&calls.handover.err)
	}
	v := r.free
	if !r.startDirect(calls, p, call) {
		return nil
	}
	if d := &r.deferred; d.request == v {
		d.calls, d.schedule, d.call = calls, p, *call
	}
	return &v.Request
}

// deferrer is a Runner as the owner of the engine's deferred operation.
type deferrer Runner

func (o *deferrer) ResumeDirect(wait bool) bool {
	r, d := (*Runner)(o), &o.deferred
	if r.direct == nil || !d.request.Unwatched() || d.call.Op != nil && d.rounding != fpenv.Current() {
		return false
	}
	switch r.take(d.calls, d.schedule, &d.call, wait) {
	case stuck:
		return false
	case pending:
		return wait || d.calls.boxes == nil || r.pollDirect() // a look at a mailbox serves no other message
	case ended:
	}
	d.schedule.users--
	d.request.CompleteDirect()
	goruntime.StoreRooted(&d.request, nil)
	return true
}

func (o *deferrer) Resume() {
	d := &o.deferred
	if d.call.Op != nil {
		defer survive(&d.calls.handover.err)
	}
	o.ResumeDirect(true)
	if d.request == nil {
		d.forget()
	}
}

// forget lets go of the program's memory.
func (d *deferredCall) forget() { d.request, d.calls, d.schedule, d.call = nil, nil, nil, Call{} }

func (o *deferrer) Promote() {
	d := &o.deferred
	v := d.request
	v.bind(d.calls, d.calls.handover.number, d.schedule, &d.call)
	v.takeOver()
	v.suspended, v.rounding = true, d.rounding
	d.schedule.users--
	d.forget()
	v.startDetached()
}
