package mpiio

import (
	"cmp"
)

// Atomic reports whether each access takes effect as a whole.
func (f *File) Atomic() bool { return f.atomic.Load() }

// SetAtomic is collective.
func (f *File) SetAtomic(on bool) error {
	f.waitForPending()
	var flag int64
	if on {
		flag = 1
	}
	if err := f.same("flag", flag, nil); err != nil {
		return err
	}
	if on && f.ranges == nil {
		all, err := f.agree(extremes(int64(f.caching)), nil)
		if err != nil {
			return err
		}
		if all != extremes(int64(local)) {
			f.ranges = newRangeLock(f.comm, tagRanges)
		}
	}
	f.atomic.Store(on)
	return nil
}

// atomically runs an access to the bytes from low up to high while no conflicting one runs.
//
// A mount of a network file system may have no locks, or worse, grant them on each host without
// asking the others. There rank 0 keeps the ranks apart, and the kernel's locks serve only against
// other programs.
func (f *File) atomically(write bool, low, high int64, access func() (int64, error)) (done int64, err error) {
	f.locking.Lock()
	defer f.locking.Unlock()
	if f.ranges != nil {
		if err := f.ranges.Lock(low, high, write); err != nil {
			return 0, err
		}
		defer func() { err = cmp.Or(err, f.ranges.Unlock()) }()
	}
	kind := int16(readLock)
	if write {
		kind = writeLock
	}
	if err := f.setLock(kind, low, high); err != nil {
		return 0, err
	}
	defer func() { err = cmp.Or(err, f.setLock(noLock, low, high)) }()
	return access()
}
