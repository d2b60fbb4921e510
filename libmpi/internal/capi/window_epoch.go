package capi

import "github.com/covey-mpi/covey/internal/base/errs"

// asserts reports whether argument i has only modes that the call takes.
func (c *call) asserts(i, allowed int) bool {
	if c.int(i)&^allowed != 0 {
		c.fail(errs.Assert, i, "is %#x, but this call takes only the modes in %#x", c.int(i), allowed)
	}
	return c.err == nil
}

const fenceModes = abiModeNostore | abiModeNoput | abiModeNoprecede | abiModeNosucceed | abiModeNocheck

func (c *call) mpiWinFence(modes int, w *window) error {
	if !c.asserts(0, fenceModes) {
		return c.err
	}
	return w.Fence(modes&abiModeNosucceed != 0)
}

func (c *call) mpiWinPost(g *procGroup, _ int, w *window) error {
	if !c.asserts(1, abiModeNocheck|abiModeNostore|abiModeNoput) {
		return c.err
	}
	return w.Post(&g.Group)
}

func (c *call) mpiWinStart(g *procGroup, _ int, w *window) error {
	if !c.asserts(1, abiModeNocheck) {
		return c.err
	}
	return w.Start(&g.Group)
}

func (*call) mpiWinComplete(w *window) error { return w.Complete() }

func (*call) mpiWinWait(w *window) error {
	_, err := w.Wait(true)
	return err
}

func (*call) mpiWinTest(w *window, flag *int32) error {
	done, err := w.Wait(false)
	*flag = truth(done)
	return err
}

func (c *call) mpiWinLock(kind, rank, modes int, w *window) error {
	if kind != abiLockExclusive && kind != abiLockShared {
		c.fail(errs.Locktype, 0, "is %d, which is neither MPI_LOCK_EXCLUSIVE nor MPI_LOCK_SHARED", kind)
	}
	if !c.asserts(2, abiModeNocheck) {
		return c.err
	}
	return w.Lock(rank, kind == abiLockExclusive, modes != 0)
}

func (c *call) mpiWinLockAll(modes int, w *window) error {
	if !c.asserts(0, abiModeNocheck) {
		return c.err
	}
	return w.LockAll(modes != 0)
}

func (*call) mpiWinUnlock(rank int, w *window) error     { return w.Unlock(rank) }
func (*call) mpiWinUnlockAll(w *window) error            { return w.UnlockAll() }
func (*call) mpiWinFlush(rank int, w *window) error      { return w.Flush(rank, false) }
func (*call) mpiWinFlushLocal(rank int, w *window) error { return w.Flush(rank, true) }
func (*call) mpiWinFlushAll(w *window) error             { return w.FlushAll(false) }
func (*call) mpiWinFlushLocalAll(w *window) error        { return w.FlushAll(true) }
func (*call) mpiWinSync(w *window) error                 { return w.Sync() }
