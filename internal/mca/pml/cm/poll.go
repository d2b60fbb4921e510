package cm

import (
	"fmt"
	"time"

	"golang.org/x/sys/unix"

	"github.com/covey-mpi/covey/internal/base/errs"
	"github.com/covey-mpi/covey/internal/base/progress"
	"github.com/covey-mpi/covey/internal/mca/pml"
)

// lookEvery is how many polls may pass with no look for the waiting operations' messages, while
// the library has other news. The clock is read as often.
const lookEvery = 64

func (m *module) Poll() bool {
	news, left := false, true
	if m.direct != nil && m.streams == 0 {
		news, left = m.takeReceives()
	}
	if left {
		n, err := m.takeEvents()
		if err != nil {
			m.lose(err)
			return true
		}
		news = news || n > 0
	}
	worked := news || m.woken
	m.woken = false
	if len(m.busy) > 0 {
		worked = m.resume() || worked
	}
	if len(m.stalled) > 0 {
		worked = m.unstall() || worked
	}
	if len(m.claimed) > 0 {
		m.refill()
	}
	m.polls++
	overdue := m.polledDirect > directPolls
	m.polledDirect = 0
	if (m.polls%lookEvery == 0 || overdue) && progress.Now()-m.checked >= pml.BlockedAfter {
		m.checked = progress.Now()
		m.receiveControl()
		m.lend(false)
	}
	if len(m.waiting) > 0 {
		worked = m.serve(!news || m.polls%lookEvery == 0) || worked
	}
	if f := m.whenQuiet; f != nil && !news {
		m.whenQuiet, worked = nil, true
		f()
	}
	return worked
}

// takeEvents polls the library, and returns how many operations have ended.
func (m *module) takeEvents() (int, error) {
	n, err := m.network.Poll(m.events[:])
	for i := range n {
		e := &m.events[i]
		switch o := m.operations[e.ID]; o.state {
		case sending:
			o.onSent(e.Outcome)
		case transferring:
			o.onTransferred(e.Outcome)
		default:
			o.onReceived(e)
		}
	}
	return n, err
}

func (m *module) lose(cause error) {
	m.Fail(errs.New(errs.ProcAborted, "the network has failed: %v", cause))
	m.table.FailAll(m.failure)
}

// A sleep is a nap. Most providers have no descriptor, and none tells of room to send, or of a message
// that a peek has let in. So naps grow with the wait: by a sixteenth of it up to shortNap, and from there
// by a 256th up to maxNap. The long one serves a library's own timers.
const (
	firstNap = 50 * time.Microsecond
	shortNap = time.Millisecond
	maxNap   = 10 * time.Millisecond
	longNap  = 100 * time.Millisecond

	// busyPoll is a time that a library's poll takes only if it moves data. A long message gives no event until it ends.
	busyPoll = 20 * time.Microsecond
)

func (m *module) Arm() bool {
	if m.whenQuiet != nil || m.receiveControl() || m.engine.Waiting() && m.lend(true) || !m.network.Arm() {
		return false
	}
	a := &m.alarm
	if activity := m.engine.Activity(); activity != a.activity {
		a.nap, a.activity = 0, activity
	}
	if a.nap < shortNap {
		a.nap = max(a.nap+a.nap/16, firstNap)
	} else {
		a.nap = min(a.nap+a.nap/256, maxNap)
	}
	nap := a.nap
	if a.network >= 0 && len(m.waiting)+len(m.claimed)+m.sends == 0 {
		nap = longNap
	}
	return a.set(nap)
}

// Disarm looks for the signs that a long message is moving and not stuck: a wake-up by the library, or a
// poll that takes time. With neither, a rank that has waited long does not spin between its naps.
func (m *module) Disarm() {
	a := &m.alarm
	ready := [...]unix.PollFd{{Fd: int32(a.network), Events: unix.POLLIN}, {Fd: int32(a.timer), Events: unix.POLLIN}}
	_, _ = unix.Poll(ready[:], 0) // it passes over a descriptor of -1, and a failure leaves both unready
	m.woken = ready[0].Revents != 0
	if m.woken || ready[1].Revents == 0 || a.nap < shortNap {
		return
	}
	start := progress.Now()
	_, err := m.network.Poll(nil)
	switch {
	case err != nil:
		m.lose(err)
	case progress.Now()-start < busyPoll:
		m.engine.Doze()
	default:
		a.nap = min(a.nap, shortNap)
	}
}

// alarm is what wakes a sleeping rank: a timer, and the library's descriptor if it has one.
type alarm struct {
	engine         *progress.Engine
	timer, network int
	nap            time.Duration
	activity       uint64 // the engine's, when the naps began to grow
}

func (a *alarm) open(engine *progress.Engine, network int) (err error) {
	a.engine, a.network = engine, network
	a.timer, err = unix.TimerfdCreate(unix.CLOCK_MONOTONIC, unix.TFD_CLOEXEC)
	if err != nil {
		return fmt.Errorf("timerfd_create: %w", err)
	}
	err = engine.Watch(a.timer)
	if err == nil && network >= 0 {
		err = engine.Watch(network)
	}
	if err != nil {
		a.close()
	}
	return err
}

// set also makes the timer unreadable until then.
func (a *alarm) set(after time.Duration) bool {
	return unix.TimerfdSettime(a.timer, 0, &unix.ItimerSpec{Value: unix.NsecToTimespec(int64(after))}, nil) == nil
}

func (a *alarm) close() {
	a.engine.Unwatch(a.network)
	a.engine.Unwatch(a.timer)
	unix.Close(a.timer)
}
