// Package pt2pt serves any window with messages. Where that is quicker it uses a single copy or the
// network's RDMA (bypass.go) and atomics (atomics.go), and leaves the ranks that share memory with this
// one to Env.Host. It imports the framework and what that does.
//
// An origin sends an access as operations: messages of bounded size, each of which lists the blocks that it
// touches, so a target never learns a datatype. A target carries out one operation at a time with the
// engine's lock held, which makes each atomic and keeps those of one origin in order.
package pt2pt

import (
	"slices"

	"github.com/covey-mpi/covey/internal/base/bytepool"
	"github.com/covey-mpi/covey/internal/base/errs"
	"github.com/covey-mpi/covey/internal/base/param"
	"github.com/covey-mpi/covey/internal/base/progress"
	"github.com/covey-mpi/covey/internal/base/request"
	"github.com/covey-mpi/covey/internal/data/datatype"
	"github.com/covey-mpi/covey/internal/mca/osc"
)

var priority = &param.Param{
	Name: "osc_pt2pt_priority", Type: param.Int, Default: "10", Level: param.TunerAll,
	Help: "Priority of the component that serves any window with messages.",
}

// Component serves every window.
var Component = &osc.Component{
	Component: param.Component{Name: "pt2pt", Params: []*param.Param{priority}},
	Query: func(env *osc.Env) (param.Offer[func() osc.Module], error) {
		return param.Offer[func() osc.Module]{Module: func() osc.Module { return open(env) }, Priority: env.Params.Int(priority)}, nil
	},
}

// module serves one window. The engine's lock guards all of it: exported methods take that lock, and
// the others need it.
type module struct {
	*osc.Env
	joins    request.Joins
	pool     bytepool.Pool
	need     progress.Need
	server   server
	fences   fences
	first    []*target       // by rank, for the first maxIndexed; nil until used
	others   map[int]*target // the rest of those that have been used
	busy     []*target       // all that may have something for a flush to do
	inFlight int             // sends and answers in flight
	copied   bool            // a single copy has been made since the last Flush
	waiters  []waiter
	failure  error // of the messaging layer; nothing works after one
}

type waiter struct {
	ready func() bool
	wake  *request.Request
}

func open(env *osc.Env) *module {
	m := &module{Env: env, joins: request.Joins{Engine: env.Engine}, first: make([]*target, min(env.Comm.Peers.Size(), maxIndexed)), others: map[int]*target{}}
	m.Engine.Lock()
	defer m.Engine.Unlock()
	m.need = m.Engine.Need(false)
	m.server = newServer(m)
	m.server.openInboxes()
	return m
}

func (m *module) Close() {
	if m.Host != nil {
		m.Host.Close()
	}
	m.Engine.Lock()
	defer m.Engine.Unlock()
	m.need.Release()
	m.server.retry.Release()
	m.server.unregister()
	m.server.lock.queue = nil
	m.server.lock.stopTimer()
	m.server.closeInboxes()
}

// onHost reports whether Host serves the accesses to a rank. It needs no lock.
func (m *module) onHost(rank int) bool { return m.Host != nil && m.Segment.Index(rank) >= 0 }

// syncHost completes the accesses that Host has served. The caller does not hold the lock.
func (m *module) syncHost() {
	if m.Host != nil {
		m.Host.Sync()
	}
}

func (m *module) Sync() {
	m.syncHost()
	m.Engine.Lock()
	m.Engine.Poll()
	m.Engine.UnlockAfterMiss()
}

// await makes progress until ready reports true, or messages fail. It lets go of the lock at times.
func (m *module) await(ready func() bool) error {
	if !m.over(ready) {
		wake := m.joins.Pending()
		m.waiters = append(m.waiters, waiter{ready, wake})
		wake.Await()
		_, _ = wake.Finish() // it has no error of its own
	}
	return m.failure
}

// over reports whether a wait ends. A loss ends all the window's messages, so the wait lasts until
// none is left that could write to the program's buffers.
func (m *module) over(ready func() bool) bool {
	if m.failure == nil {
		return ready()
	}
	return m.inFlight == 0 || errs.ClassOf(m.failure) != errs.ProcFailed
}

// settle notes the outcome of a message, and wakes those whose wait is over.
func (m *module) settle(err error) {
	if m.failure == nil {
		m.failure = err
	}
	m.waiters = slices.DeleteFunc(m.waiters, func(w waiter) bool {
		over := m.over(w.ready)
		if over {
			w.wake.Complete()
		}
		return over
	})
}

// send takes over a message from the pool.
func (m *module) send(message []byte, rank, tag int) {
	if m.PML.TrySend(m.Comm, datatype.Bytes(message), rank, tag) {
		m.pool.Put(message)
		return
	}
	m.inFlight++
	m.PML.Isend(m.Comm, datatype.Bytes(message), rank, tag, 0).Then(&sending{m, message})
}

type sending struct {
	module  *module
	message []byte
}

func (s *sending) Completed(r *request.Request) {
	_, err := r.Finish()
	s.module.pool.Put(s.message)
	s.module.inFlight--
	s.module.settle(err)
}
