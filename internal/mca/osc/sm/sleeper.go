package sm

import (
	"errors"
	"time"

	"github.com/covey-mpi/covey/internal/base/request"
	"github.com/covey-mpi/covey/internal/mca/bml"
)

// retry is how often a sleeper looks at its lock, since an unlock wakes nobody.
const retry = 10 * time.Millisecond

// sleeper waits for a lock's holders in the engine, where the deadlock detector can see it. A
// waiter that is only held back by another does not sleep, because time alone will let it go on.
type sleeper struct {
	waiter
	locked bool
	wake   *request.Request
}

// sleep returns once w has the lock, or the holders are no longer in its way.
func (m *module) sleep(w *waiter) (locked bool, err error) {
	e := m.env.Engine
	e.Lock()
	defer e.Unlock()
	if m.lost != nil {
		return false, m.lost
	}
	s := &sleeper{waiter: *w, wake: m.joins.Pending()}
	m.sleepers[s] = true
	defer delete(m.sleepers, s)
	defer e.Every(retry, func() {
		if s.available(s.exclusive) {
			e.Nudge()
		} else if !s.wake.Done() {
			s.claimNext(s.next.Load()) // its turns of holding back go on
		}
	})()
	source := e.Enable(s)
	defer source.Release()
	s.wake.Await()
	_, err = s.wake.Finish()
	*w = s.waiter
	return s.locked, err
}

// onFailure ends the waits for locks. A rank that has finalized holds none.
func (m *module) onFailure(err error) {
	if errors.Is(err, bml.ErrFinalized) {
		return
	}
	m.lost = err
	for s := range m.sleepers {
		if !s.wake.Done() {
			s.wake.Fail(err)
		}
	}
}

func (s *sleeper) Poll() bool {
	if s.wake.Done() {
		return false
	}
	s.locked = s.try()
	if !s.locked && !s.available(s.exclusive) {
		return false
	}
	s.wake.Complete()
	return true
}

func (*sleeper) Arm() bool { return true }
func (*sleeper) Disarm()   {}
