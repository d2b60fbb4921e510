package sm

import (
	"sync/atomic"
	"time"

	"github.com/covey-mpi/covey/internal/base/progress"
	"github.com/covey-mpi/covey/internal/mca/osc"
)

const (
	// spins is how many tries for a lock come before the first that gives up the core.
	spins = 256
	// triesBeforeSleep is about a second's worth of tries after those.
	triesBeforeSleep = 1000
	// starvation is how long a rank competes for a lock before it gets in line. Until then the lock
	// goes to whoever is running, which is much quicker than handing it to a rank that is not.
	starvation = 100 * time.Millisecond
	// starvationByReaders is shorter, since shared locks may overlap and leave nothing to compete for.
	starvationByReaders = 10 * time.Millisecond
)

// control is a rank's locks, in shared memory.
type control struct {
	spinlock spinlock
	_        [osc.ControlSize/2 - 4]byte

	// The rest is the lock that a program takes.
	holders atomic.Int32  // how many share it, or -1
	next    atomic.Uint64 // the claim of the waiter that is next in line, or 0
	tickets atomic.Uint64 // how many waiters have got in line
	_       [osc.ControlSize/2 - 24]byte
}

// A claim is a waiter's ticket, shifted past these flags, so an older claim is a smaller number.
// Its 62 bits do not wrap.
const (
	holdsBackExclusive = 1 << iota
	holdsBackShared
	ticketShift = iota
)

// available reports whether the lock's holders allow another.
func (c *control) available(exclusive bool) bool {
	n := c.holders.Load()
	return n == 0 || n > 0 && !exclusive
}

func (c *control) tryLock(exclusive bool) bool {
	n := c.holders.Load()
	if exclusive {
		return n == 0 && c.holders.CompareAndSwap(0, -1)
	}
	return n >= 0 && c.holders.CompareAndSwap(n, n+1)
}

// waiter is a request for a lock that was not granted at once.
type waiter struct {
	*control
	exclusive bool
	ticket    uint64    // 0 until it gets in line
	claim     uint64    // what it last stored in next
	first     time.Time // when it was first next in line
}

// try takes the lock, unless its holders or an older waiter are in the way.
func (w *waiter) try() bool {
	next, flag := w.next.Load(), uint64(holdsBackShared)
	if w.exclusive {
		flag = holdsBackExclusive
	}
	heldBack := w.behind(next) && next&flag != 0
	if !heldBack && w.tryLock(w.exclusive) {
		return true
	}
	w.claimNext(next)
	return false
}

// behind reports whether a value of next is the claim of an older waiter.
func (w *waiter) behind(next uint64) bool {
	return next != 0 && (w.ticket == 0 || next>>ticketShift < w.ticket)
}

func (w *waiter) starves(waited time.Duration) bool {
	return waited > starvation || waited > starvationByReaders && w.holders.Load() > 0
}

// claimNext makes w the next in line, in place of a younger claim or an earlier form of its own.
func (w *waiter) claimNext(old uint64) {
	if w.ticket == 0 || w.behind(old) {
		return
	}
	if w.first.IsZero() {
		w.first = time.Now()
	}
	claim := w.ticket<<ticketShift | holdsBackExclusive
	if holds, _ := osc.HoldsBack(time.Since(w.first)); holds && w.exclusive {
		claim |= holdsBackShared
	}
	if claim != old && w.next.CompareAndSwap(old, claim) {
		w.claim = claim
	}
}

// leave withdraws the waiter's claim. The other waiters then make theirs, and the oldest stays.
func (w *waiter) leave() {
	if w.claim != 0 {
		w.next.CompareAndSwap(w.claim, 0)
	}
}

func (m *module) Lock(rank int, exclusive bool) error {
	c := &m.controls[rank]
	for try := 0; try < spins && c.next.Load() == 0; try++ {
		if c.tryLock(exclusive) {
			return nil
		}
	}
	return m.awaitLock(waiter{control: c, exclusive: exclusive})
}

func (m *module) awaitLock(w waiter) error {
	defer w.leave()
	start := time.Now()
	for try := 0; !w.try(); try++ {
		if w.ticket == 0 && w.starves(time.Since(start)) {
			w.ticket = w.tickets.Add(1)
			try = 0 // others will now wait for this rank, so it must not nap
		}
		if try >= triesBeforeSleep && !w.available(w.exclusive) {
			if locked, err := m.sleep(&w); locked || err != nil {
				return err
			}
		}
		if err := m.poll(); err != nil {
			return err
		}
		progress.BackOff(try)
	}
	return nil
}

// poll serves messages, which a lock's holder may be waiting for. It fails once a rank is lost.
func (m *module) poll() error {
	m.env.Engine.Lock()
	defer m.env.Engine.UnlockAfterMiss()
	for range 64 {
		if !m.env.Engine.Poll() {
			break
		}
	}
	return m.lost
}

func (m *module) Unlock(rank int, exclusive bool) error {
	if exclusive {
		m.controls[rank].holders.Store(0)
	} else {
		m.controls[rank].holders.Add(-1)
	}
	return nil
}
