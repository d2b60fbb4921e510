package sm

import (
	"sync/atomic"

	"github.com/covey-mpi/covey/internal/base/goruntime"
)

func (m *module) LockDirect(index int) bool {
	spinlock := &m.controls[index].spinlock
	return spinlock.tryLock() || spinlock.tryLockSoon()
}

func (m *module) UnlockDirect(index int) { m.controls[index].spinlock.unlock() }

// SyncDirect leaves to Sync each call that would serve messages. Another thread's count may be lost, which does no harm.
func (m *module) SyncDirect(local bool) bool {
	count := atomic.LoadUint32(&m.syncs) + 1
	switch {
	case count&m.pace == 0:
		return false
	case local:
		goruntime.StoreRelease(&m.syncs, count)
	default:
		atomic.StoreUint32(&m.syncs, count)
	}
	return true
}
