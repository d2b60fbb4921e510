package sm

import (
	"slices"
	"time"

	"github.com/covey-mpi/covey/internal/base/progress"
)

// A reader sets asleep and then looks at its queues; a writer publishes a cell and then looks at asleep.
// With a fence between the two steps on each side, one of them sees the other.
//
// A ring's writer leaves its fence out, because that would make each send wait until the cell's
// cache line has come from the reader. Its look may then overtake its store, by well under a microsecond.
// So a reader with rings looks for a little longer, and once more when it has slept for recheckDelay.
// Any writer that missed asleep had made its store before that was set, and no processor holds one so long.
const (
	lingerTime   = 2 * time.Microsecond
	recheckDelay = 10 * time.Millisecond
)

// recheck is the timer of the later look. It is not moved for each sleep, which would cost a system call.
type recheck struct {
	timer   *time.Timer
	pending bool
	armedAt time.Duration
}

func (m *module) Arm() bool {
	m.own.asleep.Store(1)
	idle := !m.anyReady() && (len(m.readers) == 1 || m.linger())
	// A sender that still lacks room is refused again by the poll that precedes the next sleep.
	for _, e := range m.refused {
		idle = idle && e.awaitRoom()
		e.isRefused = false
	}
	m.refused = m.refused[:0]
	return idle
}

func (m *module) Disarm() {
	m.own.asleep.Store(0)
	if m.waker != nil {
		m.waker.Drain() // one that is left only ends the next sleep early
	}
}

func (m *module) anyReady() bool {
	return slices.ContainsFunc(m.readers, func(r reader) bool { return r.ready() })
}

// linger reports whether the queues stay empty for lingerTime. If so, it sees to the later look.
func (m *module) linger() bool {
	r := &m.recheck
	r.armedAt = progress.Now()
	for progress.Now()-r.armedAt < lingerTime {
		if m.anyReady() {
			return false
		}
	}
	if r.timer == nil {
		r.timer = time.AfterFunc(recheckDelay, func() { m.withLock(m.lookAgain) })
	} else if !r.pending {
		r.timer.Reset(recheckDelay)
	}
	r.pending = true
	return true
}

func (m *module) lookAgain() {
	r := &m.recheck
	asleep := m.own.asleep.Load() != 0
	r.pending = asleep && progress.Now()-r.armedAt < recheckDelay/2
	if r.pending {
		r.timer.Reset(recheckDelay)
	}
	if asleep && m.anyReady() {
		m.env.Engine.Nudge()
	}
}

func (e *endpoint) Expect() { e.module.own.asleep.Store(1) }

func (e *endpoint) Wake(int) {
	if e.target.asleep.Load() != 0 {
		e.wake()
	}
}

func (e *endpoint) wake() {
	if !e.linked() {
		e.missedWake = true
		return
	}
	asleep := e.target.asleep.Swap(0) != 0
	if asleep && e.waker != nil {
		e.module.waker.Wake(e.waker)
	} else if asleep {
		e.doorbell.Ring()
	}
}

// awaitRoom asks the reader for a wake-up when it frees room, and reports false if it has.
func (e *endpoint) awaitRoom() bool {
	e.target.waiting[e.writer/32].Or(1 << (e.writer % 32))
	e.target.starved.Store(1)
	var at, next position
	return !e.hasRoom(e.wanted, &at, &next)
}
