package sm

import (
	"time"

	"github.com/covey-mpi/covey/internal/base/progress"
	"github.com/covey-mpi/covey/internal/base/request"
	"github.com/covey-mpi/covey/internal/mca/osc"
)

// retry is how often a sleeper tries for its lock, since an unlock wakes nobody.
const retry = 10 * time.Millisecond

// sleeper waits for a lock's holders in the engine, where the deadlock detector can see it. A
// waiter that is only held back by another does not sleep, because time alone will let it go on.
type sleeper struct {
	waiter
	locked bool
	probe  *request.Request // it matches nothing, and ends the wait
	timer  *time.Timer
}

// sleep returns once w has the lock, or the holders are no longer in its way.
func (m *module) sleep(w *waiter) (locked bool, err error) {
	e := m.env.Engine
	e.Lock()
	defer e.Unlock()
	s := &sleeper{waiter: *w, probe: m.env.PML.Iprobe(m.env.Comm, request.AnySource, osc.TagComponent, nil)}
	s.timer = time.AfterFunc(retry, func() { nudge(e) })
	defer s.timer.Stop()
	source := e.Enable(s)
	defer source.Release()
	s.probe.Await()
	_, err = s.probe.Finish()
	*w = s.waiter
	return s.locked, err
}

func nudge(e *progress.Engine) {
	e.Lock()
	defer e.Unlock()
	e.Nudge()
}

func (s *sleeper) Poll() bool {
	if s.probe.Done() {
		return false
	}
	s.locked = s.try()
	if !s.locked && !s.available(s.exclusive) {
		return false
	}
	_ = s.probe.Cancel() // a probe always can be
	return true
}

func (s *sleeper) Arm() bool {
	s.timer.Reset(retry)
	return true
}

func (*sleeper) Disarm() {}
