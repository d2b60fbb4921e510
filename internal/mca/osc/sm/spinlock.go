package sm

import (
	"sync/atomic"

	"github.com/covey-mpi/covey/internal/base/progress"
)

// latch makes accumulates atomic. Its holder waits for nothing, but may lose its core, or die.
type latch struct{ held atomic.Uint32 }

func (l *latch) tryLock() bool { return l.held.CompareAndSwap(0, 1) }
func (l *latch) unlock()       { l.held.Store(0) }

// awaitLatch takes a latch that another holds. It fails if that takes long and a rank is lost.
func (m *module) awaitLatch(l *latch) error {
	for try := -spins; l.held.Load() != 0 || !l.tryLock(); try++ {
		if try >= patience {
			if err := m.poll(); err != nil {
				return err
			}
		}
		progress.BackOff(try)
	}
	return nil
}
