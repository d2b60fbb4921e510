package sm

import "github.com/covey-mpi/covey/internal/mca/osc"

func (m *module) AccessDirect(a osc.DirectAccess) bool {
	target := m.parts[a.Rank][a.Offset:][:a.Size()]
	switch a.Op {
	case osc.Put:
		copy(target, a.Origin)
	case osc.Get:
		copy(a.Result, target)
	default:
		spinlock := &m.controls[a.Rank].spinlock
		if len(target) > piece || !spinlock.tryLock() && !spinlock.tryLockSoon() {
			return false
		}
		copy(a.Result, target)
		a.Op.Update(a.Kernel, target, a.Origin)
		spinlock.unlock()
	}
	return true
}

// SyncDirect leaves to Sync each call that would serve messages.
func (m *module) SyncDirect() bool {
	count := m.syncs.Load()
	return (count+1)&m.pace != 0 && m.syncs.CompareAndSwap(count, count+1)
}
