package sm

func (m *module) LockDirect(rank int) bool {
	spinlock := &m.controls[rank].spinlock
	return spinlock.tryLock() || spinlock.tryLockSoon()
}

func (m *module) UnlockDirect(rank int) { m.controls[rank].spinlock.unlock() }

// SyncDirect leaves to Sync each call that would serve messages.
func (m *module) SyncDirect() bool {
	count := m.syncs.Load()
	return (count+1)&m.pace != 0 && m.syncs.CompareAndSwap(count, count+1)
}
