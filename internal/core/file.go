package core

import (
	"slices"
	"sync"

	"github.com/covey-mpi/covey/internal/base/errs"
	"github.com/covey-mpi/covey/internal/base/progress"
	"github.com/covey-mpi/covey/internal/base/request"
	"github.com/covey-mpi/covey/internal/data/datatype"
)

// Operation returns a request, and the function that completes it, which is called once.
func (in *Instance) Operation() (ref request.Ref, complete func(bytes int64, err error)) {
	in.engine.Lock()
	defer in.engine.Unlock()
	r := in.joins.Pending()
	return r.Ref(), func(bytes int64, err error) {
		in.engine.Lock()
		defer in.engine.Unlock()
		r.Status.Bytes = bytes
		r.Fail(err)
	}
}

// query is what a rank asks of a service.
type query [3]int64

// service keeps some state of a communicator in the memory of rank 0, which answers queries about
// it even while its program computes. It takes one tag of the communicator for itself.
type service struct {
	comm *Comm
	tag  int
	// serve runs on rank 0 with the engine's lock. It leads to one call of answer, now or later.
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

func (s *service) open(c *Comm, tag int, serve func(rank int, q query)) {
	s.comm, s.tag, s.serve = c, tag, serve
	if c.Rank() == 0 && c.Size() > 1 {
		c.instance.engine.Lock()
		defer c.unlock()
		s.need = c.instance.engine.Need(false)
		s.listen()
	}
}

func (s *service) listen() {
	s.listening = s.comm.IrecvLocked(datatype.Of(s.inbox[:]), request.AnySource, s.tag)
	s.listening.Then(s)
}

// Completed serves another rank's query.
func (s *service) Completed(r *request.Request) {
	s.listening = nil
	status, err := r.Finish()
	switch {
	case err != nil:
		s.stop(err)
	case !status.Cancelled && s.need.Held():
		s.serve(int(status.Source), s.inbox)
		s.listen()
	}
}

// stop follows the loss of a rank, after which no wildcard receive works. Every other rank gets
// an empty answer, so that its present or next query fails and does not wait for ever.
func (s *service) stop(err error) {
	s.stopped = err
	s.need.Release()
	if s.own != nil {
		s.own.Fail(err)
		s.own = nil
	}
	for rank := 1; rank < s.comm.Size() && errs.ClassOf(err) == errs.ProcAborted; rank++ {
		s.comm.instance.pml.Isend(&s.comm.p, datatype.Buffer{}, rank, s.tag, 0).Detach()
	}
}

func (s *service) answer(rank int, value int64) {
	if rank != 0 {
		s.comm.instance.pml.Isend(&s.comm.p, datatype.Bytes(encode(value)), rank, s.tag, 0).Detach()
		return
	}
	s.ownAnswer = value
	s.own.Complete()
	s.own = nil
}

// ask waits for the answer to a query.
func (s *service) ask(q query) (int64, error) {
	s.asking.Lock()
	defer s.asking.Unlock()
	if s.comm.Rank() == 0 {
		return s.askSelf(q)
	}
	if s.lost != nil {
		return 0, s.lost
	}
	words := []int64{q[0], q[1], q[2], 0}
	status, err := s.comm.Sendrecv(&Exchange{Send: datatype.Of(words[:len(q)]), Recv: datatype.Of(words[len(q):]), SendTag: s.tag, RecvTag: s.tag})
	if err == nil && status.Bytes == 0 {
		s.lost = errs.New(errs.ProcAborted, "rank 0 has lost a process that shares the file")
		return 0, s.lost
	}
	return words[len(q)], err
}

func (s *service) askSelf(q query) (int64, error) {
	s.comm.instance.engine.Lock()
	defer s.comm.unlock()
	if s.stopped != nil {
		return 0, s.stopped
	}
	answered := s.comm.instance.joins.Pending()
	s.own = answered
	s.serve(0, q)
	answered.Await()
	_, err := answered.Finish()
	return s.ownAnswer, err
}

// Close stops answering. No rank may be waiting for an answer.
func (s *service) Close() {
	s.comm.instance.engine.Lock()
	defer s.comm.unlock()
	s.need.Release()
	if s.listening != nil {
		_ = s.listening.Cancel() // a receive that nothing has matched can always be withdrawn
	}
}

// Counter is a number that a communicator's ranks share, such as a file's shared pointer.
type Counter struct {
	service
	value int64 // on rank 0, under the engine's lock
}

// NewCounter returns this rank's side of a counter at zero, which takes one tag of c for itself.
func (c *Comm) NewCounter(tag int) *Counter {
	n := &Counter{}
	n.open(c, tag, func(rank int, q query) {
		n.answer(rank, n.value)
		n.value += q[0]
	})
	return n
}

// Add returns the value from before the addition.
func (n *Counter) Add(addend int64) (int64, error) { return n.ask(query{addend}) }

// RangeLock is a readers-writer lock on ranges of a file, which a communicator's ranks share. A
// rank holds one range at a time. Ranges that conflict are granted in the order of asking.
type RangeLock struct {
	service
	ranges []lockedRange // on rank 0, under the engine's lock: those held or waited for, oldest first
}

type lockedRange struct {
	rank            int
	low, high       int64
	exclusive, held bool
}

// The first word of a query to a RangeLock. The other two are the range.
const (
	rangeUnlock = iota
	rangeShared
	rangeExclusive
)

// NewRangeLock returns this rank's side of a lock, which takes one tag of c for itself.
func (c *Comm) NewRangeLock(tag int) *RangeLock {
	l := &RangeLock{}
	l.open(c, tag, l.update)
	return l
}

// Lock waits for the bytes from low up to high.
func (l *RangeLock) Lock(low, high int64, exclusive bool) error {
	q := query{rangeShared, low, high}
	if exclusive {
		q[0] = rangeExclusive
	}
	_, err := l.ask(q)
	return err
}

// Unlock gives up this rank's range.
func (l *RangeLock) Unlock() error {
	_, err := l.ask(query{rangeUnlock})
	return err
}

func (l *RangeLock) update(rank int, q query) {
	if q[0] == rangeUnlock {
		l.ranges = slices.DeleteFunc(l.ranges, func(r lockedRange) bool { return r.rank == rank })
		l.answer(rank, 0)
	} else {
		l.ranges = append(l.ranges, lockedRange{rank: rank, low: q[1], high: q[2], exclusive: q[0] == rangeExclusive})
	}
	for i := range l.ranges {
		r := &l.ranges[i]
		if !r.held && !slices.ContainsFunc(l.ranges[:i], r.conflicts) {
			r.held = true
			l.answer(r.rank, 0)
		}
	}
}

func (r *lockedRange) conflicts(other lockedRange) bool {
	return (r.exclusive || other.exclusive) && r.low < other.high && other.low < r.high
}
