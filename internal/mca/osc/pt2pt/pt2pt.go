// Package pt2pt serves any window with messages, and with a transport's RDMA or single copy where
// that is quicker (bypass.go). It imports the framework and what that does.
//
// An origin sends an access as operations: messages of bounded size, each of which lists the blocks that it
// touches, so a target never learns a datatype. A target carries out one operation at a time with the
// engine's lock held, which makes each atomic and keeps those of one origin in order.
package pt2pt

import (
	"slices"

	"github.com/covey-mpi/covey/internal/base/bytepool"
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
	targets  []*target // by rank; nil until used
	inFlight int       // sends and answers in flight
	copied   bool      // a single copy has been made since the last Flush
	waiters  []waiter
	failure  error // of the messaging layer; nothing works after one
}

type waiter struct {
	ready func() bool
	wake  *request.Request
}

func open(env *osc.Env) *module {
	m := &module{Env: env, joins: request.Joins{Engine: env.Engine}, targets: make([]*target, env.Comm.Peers.Size())}
	m.Engine.Lock()
	defer m.Engine.Unlock()
	m.need = m.Engine.Need(false)
	m.server = newServer(m)
	m.server.listen()
	return m
}

func (m *module) Close() {
	m.Engine.Lock()
	defer m.Engine.Unlock()
	m.need.Release()
	m.server.unregister()
	m.server.lock.queue = nil
	m.server.lock.stopTimer()
	if r := m.server.receive; r != nil {
		_ = r.Cancel() // no operation is left that could have matched it
	}
}

func (m *module) Sync() {
	m.Engine.Lock()
	m.Engine.Poll()
	m.Engine.UnlockAfterMiss()
}

// await makes progress until ready reports true, or messages fail. It lets go of the lock at times.
func (m *module) await(ready func() bool) error {
	if m.failure == nil && !ready() {
		wake := m.joins.Pending()
		m.waiters = append(m.waiters, waiter{ready, wake})
		wake.Await()
		_, _ = wake.Finish() // it has no error of its own
	}
	return m.failure
}

// settle notes the outcome of a message, and wakes those whose wait is over.
func (m *module) settle(err error) {
	if m.failure == nil {
		m.failure = err
	}
	m.waiters = slices.DeleteFunc(m.waiters, func(w waiter) bool {
		over := m.failure != nil || w.ready()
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
