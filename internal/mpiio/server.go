package mpiio

import (
	"slices"
	"sync"

	"github.com/covey-mpi/covey/internal/base/errs"
	"github.com/covey-mpi/covey/internal/base/progress"
	"github.com/covey-mpi/covey/internal/base/request"
	"github.com/covey-mpi/covey/internal/core"
	"github.com/covey-mpi/covey/internal/data/datatype"
)

// query is what a rank asks of a server.
type query [3]int64

// server keeps some state of a communicator in the memory of rank 0, which answers queries about
// it even while its program computes. It takes one tag of the communicator for itself.
type server struct {
	comm   *core.Comm
	engine *progress.Engine
	tag    int
	// serve runs on rank 0 with the engine's lock. It leads to one call of answerLocked, now or later.
	serve func(rank int, q query)

	asking sync.Mutex // held during a query, since an answer does not say which thread it is for
	lost   error      // why rank 0 has stopped answering; asking guards it

	// Rank 0 has these, under the engine's lock.
	inbox     query
	listening *request.Request
	need      progress.Need
	own       *request.Request // completes with the answer to rank 0's own query
	ownAnswer int64
	stopped   error
}

func (s *server) open(c *core.Comm, tag int, serve func(rank int, q query)) {
	s.comm, s.engine, s.tag, s.serve = c, c.Instance().Engine(), tag, serve
	if c.Rank() == 0 && c.Size() > 1 {
		s.engine.Lock()
		defer s.engine.Unlock()
		s.need = s.engine.Need(false)
		s.listenLocked()
	}
}

func (s *server) listenLocked() {
	s.listening = s.comm.IrecvLocked(datatype.Of(s.inbox[:]), request.AnySource, s.tag)
	s.listening.Then(s)
}

// Completed serves another rank's query. It runs with the engine's lock.
func (s *server) Completed(r *request.Request) {
	s.listening = nil
	status, err := r.Finish()
	switch {
	case err != nil:
		s.stopLocked(err)
	case !status.Cancelled && s.need.Held():
		s.serve(int(status.Source), s.inbox)
		s.listenLocked()
	}
}

// stopLocked follows the loss of a rank, after which no wildcard receive works. Every other rank gets
// an empty answer, so that its present or next query fails and does not wait for ever.
func (s *server) stopLocked(err error) {
	s.stopped = err
	s.need.Release()
	if s.own != nil {
		s.own.Fail(err)
		s.own = nil
	}
	for rank := 1; rank < s.comm.Size() && errs.ClassOf(err) == errs.ProcAborted; rank++ {
		s.comm.PostLocked(datatype.Buffer{}, rank, s.tag)
	}
}

func (s *server) answerLocked(rank int, value int64) {
	if rank != 0 {
		s.comm.PostLocked(datatype.Of([]int64{value}), rank, s.tag)
		return
	}
	s.ownAnswer = value
	s.own.Complete()
	s.own = nil
}

// ask waits for the answer to a query.
func (s *server) ask(q query) (int64, error) {
	s.asking.Lock()
	defer s.asking.Unlock()
	if s.comm.Rank() == 0 {
		return s.askSelf(q)
	}
	if s.lost != nil {
		return 0, s.lost
	}
	words := []int64{q[0], q[1], q[2], 0}
	status, err := s.comm.Sendrecv(&core.Exchange{Send: datatype.Of(words[:len(q)]), Recv: datatype.Of(words[len(q):]), SendTag: s.tag, RecvTag: s.tag})
	if err == nil && status.Bytes == 0 {
		s.lost = errs.New(errs.ProcAborted, "rank 0 has lost a process that shares the file")
		return 0, s.lost
	}
	return words[len(q)], err
}

func (s *server) askSelf(q query) (int64, error) {
	s.engine.Lock()
	defer s.engine.Unlock()
	if s.stopped != nil {
		return 0, s.stopped
	}
	answered := s.comm.Instance().PendingLocked()
	s.own = answered
	s.serve(0, q)
	answered.Await()
	_, err := answered.Finish()
	return s.ownAnswer, err
}

// close stops answering. No rank may be waiting for an answer.
func (s *server) close() {
	s.engine.Lock()
	defer s.engine.Unlock()
	s.need.Release()
	if s.listening != nil {
		_ = s.listening.Cancel() // a receive that nothing has matched can always be withdrawn
	}
}

// counter is a number that a communicator's ranks share, such as a file's shared pointer.
type counter struct {
	server
	value int64 // on rank 0, under the engine's lock
}

// newCounter returns this rank's side of a counter at zero, which takes one tag of c for itself.
func newCounter(c *core.Comm, tag int) *counter {
	n := &counter{}
	n.open(c, tag, func(rank int, q query) {
		n.answerLocked(rank, n.value)
		n.value += q[0]
	})
	return n
}

// add returns the value from before the addition.
func (n *counter) add(addend int64) (int64, error) { return n.ask(query{addend}) }

// rangeLock is a readers-writer lock on ranges of a file, which a communicator's ranks share. A
// rank holds one range at a time. Ranges that conflict are granted in the order of asking.
type rangeLock struct {
	server
	ranges []lockedRange // on rank 0, under the engine's lock: those held or waited for, oldest first
}

type lockedRange struct {
	rank            int
	low, high       int64
	exclusive, held bool
}

// The first word of a query to a rangeLock. The other two are the range.
const (
	rangeUnlock = iota
	rangeShared
	rangeExclusive
)

// newRangeLock returns this rank's side of a lock, which takes one tag of c for itself.
func newRangeLock(c *core.Comm, tag int) *rangeLock {
	l := &rangeLock{}
	l.open(c, tag, l.updateLocked)
	return l
}

// Lock waits for the bytes from low up to high.
func (l *rangeLock) Lock(low, high int64, exclusive bool) error {
	q := query{rangeShared, low, high}
	if exclusive {
		q[0] = rangeExclusive
	}
	_, err := l.ask(q)
	return err
}

// Unlock gives up this rank's range.
func (l *rangeLock) Unlock() error {
	_, err := l.ask(query{rangeUnlock})
	return err
}

func (l *rangeLock) updateLocked(rank int, q query) {
	if q[0] == rangeUnlock {
		l.ranges = slices.DeleteFunc(l.ranges, func(r lockedRange) bool { return r.rank == rank })
		l.answerLocked(rank, 0)
	} else {
		l.ranges = append(l.ranges, lockedRange{rank: rank, low: q[1], high: q[2], exclusive: q[0] == rangeExclusive})
	}
	for i := range l.ranges {
		r := &l.ranges[i]
		if !r.held && !slices.ContainsFunc(l.ranges[:i], r.conflicts) {
			r.held = true
			l.answerLocked(r.rank, 0)
		}
	}
}

func (r *lockedRange) conflicts(other lockedRange) bool {
	return (r.exclusive || other.exclusive) && r.low < other.high && other.low < r.high
}
