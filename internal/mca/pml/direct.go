package pml

import (
	"github.com/covey-mpi/covey/internal/base/progress"
	"github.com/covey-mpi/covey/internal/base/request"
	"github.com/covey-mpi/covey/internal/data/datatype"
)

// Direct is a Module that serves direct calls (package goruntime).
// Its methods need the lock, and take only buffers that are Direct. One that reports false has at most made
// progress for other operations, and its caller then uses the method of Module that does the same.
type Direct interface {
	// SendDirect is TrySend.
	SendDirect(c *Comm, data []byte, dest, tag int) bool
	// MaxRecvDirect returns the longest buffer for which RecvDirect is worth trying. A longer one needs a
	// request, which may outlast the direct call.
	MaxRecvDirect() int
	// RecvDirect waits briefly for a message of at least this many bytes that fits, and receives it.
	RecvDirect(c *Comm, into []byte, least, source, tag int) (request.Status, bool)
	// ProbeDirect looks for a message among those that have been delivered. If there is none and
	// wait is set, it polls briefly; otherwise it polls for what has arrived.
	ProbeDirect(c *Comm, source, tag int, wait bool) (status request.Status, found, ok bool)

	// SpareDirect returns the request that the next of the methods below will start for a peer, or nil.
	// The peer need not be a rank of c.
	SpareDirect(c *Comm, peer int) *request.Request
	// IsendDirect is Isend for a message that can leave at once.
	IsendDirect(c *Comm, buf datatype.Buffer, dest, tag int, mode Mode) bool
	// IrecvDirect is Irecv into memory that is not Go's.
	IrecvDirect(c *Comm, into datatype.Buffer, source, tag int) bool
	// CompleteDirect starts a request that has completed already.
	CompleteDirect(status request.Status)
}

// Peeker is a Module that can tell a direct call whether a message has been delivered.
type Peeker interface {
	// PeekDirect is ProbeDirect with no poll.
	PeekDirect(c *Comm, source, tag int) (status request.Status, found, ok bool)
}

// ProbeByPeeks is ProbeDirect for a module whose polls do not tell of unexpected messages.
func ProbeByPeeks(engine *progress.Engine, m Peeker, c *Comm, source, tag int, wait bool) (status request.Status, found, ok bool) {
	for polls, idle := engine.EnterDirect(), false; polls > 0; polls-- {
		status, found, ok = m.PeekDirect(c, source, tag)
		if found || !ok || idle && !wait {
			return status, found, ok
		}
		outcome := engine.PollDirect()
		if outcome == progress.Stalled {
			break
		}
		idle = outcome == progress.Idle
	}
	status, found, _ = m.PeekDirect(c, source, tag)
	return status, found, found
}

// Divided is a Direct that leaves its host's ranks to one module, and the others to a Network.
type Divided interface {
	// RecvDividedDirect is RecvDirect for a message from this host. If it reports false, the caller starts a receive from
	// sender. That is source, or for AnySource the rank whose message has come, which spares a wait in both modules.
	RecvDividedDirect(c *Comm, into []byte, source, tag int) (status request.Status, sender int, ok bool)
}
