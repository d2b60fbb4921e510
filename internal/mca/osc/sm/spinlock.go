package sm

import (
	"sync/atomic"

	"github.com/covey-mpi/covey/internal/base/goruntime"
	"github.com/covey-mpi/covey/internal/base/progress"
)

// spinlock makes accumulates atomic. Its holder waits for nothing, but may lose its core, or die.
type spinlock struct{ held uint32 }

func (l *spinlock) tryLock() bool { return atomic.CompareAndSwapUint32(&l.held, 0, 1) }
func (l *spinlock) unlock()       { goruntime.StoreRelease(&l.held, 0) }

// tryLockSoon waits for about as long as a short accumulate takes.
func (l *spinlock) tryLockSoon() bool {
	for range spins {
		if atomic.LoadUint32(&l.held) == 0 && l.tryLock() {
			return true
		}
	}
	return false
}

// awaitSpinlock takes a spinlock that another holds. It fails if that takes long and a rank is lost.
func (m *module) awaitSpinlock(l *spinlock) error {
	for try := -spins; atomic.LoadUint32(&l.held) != 0 || !l.tryLock(); try++ {
		if try >= triesBeforeSleep {
			if err := m.poll(); err != nil {
				return err
			}
		}
		progress.BackOff(try)
	}
	return nil
}
