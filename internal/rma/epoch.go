package rma

import (
	"cmp"

	"github.com/covey-mpi/covey/internal/base/errs"
	"github.com/covey-mpi/covey/internal/base/request"
	"github.com/covey-mpi/covey/internal/data/datatype"
	"github.com/covey-mpi/covey/internal/data/group"
	"github.com/covey-mpi/covey/internal/mca/osc"
)

// The kinds of access epoch. Any other may follow a fence, which then turns out to have begun none.
const (
	epochNone int32 = iota
	epochFence
	epochFenceUsed // this rank has made an access since the fence
	epochStart
	epochLocks
	epochLockAll
	epochFreed
)

// The states of an origin's epoch at one target. From targetStarted on they allow accesses.
const (
	targetNone     int32 = iota
	targetChanging       // a thread is locking or unlocking it
	targetStarted
	targetAssumed // the program has promised that no lock conflicts, so none was taken
	targetShared
	targetExclusive
)

var (
	errFreed   = errs.New(errs.Win, "the window has been freed")
	errExposed = errs.New(errs.RMASync, "the window has been posted and not waited for")
	epochNames = [...]string{"no epoch", "a fence's epoch", "a fence's epoch", "an epoch that a start began", "a lock's epoch", "the epoch of a lock on all ranks"}
)

// misplaced returns the error of a call that the present epoch does not allow.
func (w *Window) misplaced(problem string, args ...any) error {
	epoch := w.epoch.Load()
	if epoch == epochFreed {
		return errFreed
	}
	return errs.New(errs.RMASync, problem+"; the window is in %s", append(args, epochNames[epoch])...)
}

// enterLocked begins an epoch. The caller holds w.mu.
func (w *Window) enterLocked(epoch int32) error {
	if now := w.epoch.Load(); now > epochFenceUsed && (now != epochLocks || epoch != epochLocks) {
		return w.misplaced("another epoch must end first")
	}
	w.epoch.Store(epoch)
	return nil
}

func (w *Window) enterCollectively(epoch int32) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.exposed {
		return errExposed
	}
	return w.enterLocked(epoch)
}

// Fence is collective. It completes all accesses, and begins an epoch unless it is the last.
func (w *Window) Fence(last bool) error {
	if err := w.enterCollectively(epochAfterFence(last)); err != nil {
		return err
	}
	return w.module.Fence()
}

func epochAfterFence(last bool) int32 {
	if last {
		return epochNone
	}
	return epochFence
}

// ranksOf returns the ranks in the window of a group's members.
func (w *Window) ranksOf(g *group.Group) ([]int, error) {
	ranks, index := make([]int, g.Size()), w.comm.Group().Index()
	for i := range ranks {
		ranks[i] = index(g.Proc(i))
		if ranks[i] < 0 {
			return nil, errs.New(errs.Group, "the group has %v of the job, which is not in the window", g.Proc(i))
		}
	}
	return ranks, nil
}

// notify sends each rank an empty message.
func (w *Window) notify(ranks []int, tag int) {
	w.engine.Lock()
	defer w.engine.Unlock()
	for _, rank := range ranks {
		w.comm.PostLocked(datatype.Buffer{}, rank, tag)
	}
}

// listen starts to receive an empty message from each rank.
func (w *Window) listen(ranks []int, tag int) (refs []request.Ref) {
	w.engine.Lock()
	defer w.engine.Unlock()
	for _, rank := range ranks {
		refs = append(refs, w.comm.IrecvLocked(datatype.Buffer{}, rank, tag).Ref())
	}
	return refs
}

func awaitAll(refs []request.Ref) (failure error) {
	for _, ref := range refs {
		_, err := ref.Wait()
		failure = cmp.Or(failure, err)
	}
	return failure
}

// Post exposes this rank's memory to a group, until Wait.
func (w *Window) Post(origins *group.Group) error {
	ranks, err := w.ranksOf(origins)
	w.mu.Lock()
	defer w.mu.Unlock()
	switch {
	case err != nil:
		return err
	case w.exposed || w.epoch.Load() == epochFreed:
		return w.misplaced("the window has already been posted")
	}
	w.exposed, w.arrivals = true, w.listen(ranks, osc.TagComplete)
	w.notify(ranks, osc.TagPost)
	return nil
}

// Wait ends an exposure once its origins have completed. Unless block is set, it reports false
// if they have not.
func (w *Window) Wait(block bool) (bool, error) {
	w.mu.Lock()
	arrivals, exposed := w.arrivals, w.exposed
	w.mu.Unlock()
	if !exposed {
		return false, w.misplaced("the window has not been posted")
	}
	for i := 0; !block && i < len(arrivals); i++ {
		if done, _, _ := arrivals[i].Peek(); !done {
			return false, nil
		}
	}
	err := awaitAll(arrivals)
	w.module.Sync()
	w.mu.Lock()
	defer w.mu.Unlock()
	w.exposed, w.arrivals = false, nil
	return true, err
}

// Start begins an epoch of accesses to a group, once its members have posted.
func (w *Window) Start(targets *group.Group) error {
	ranks, err := w.ranksOf(targets)
	w.mu.Lock()
	if err == nil {
		err = w.enterLocked(epochStart)
	}
	if err == nil {
		w.started = ranks
	}
	w.mu.Unlock()
	if err != nil {
		return err
	}
	err = awaitAll(w.listen(ranks, osc.TagPost))
	for _, rank := range ranks {
		w.targets.at(rank).Store(targetStarted)
	}
	return err
}

// Complete ends the epoch that Start began.
func (w *Window) Complete() error {
	w.mu.Lock()
	ranks, started := w.started, w.epoch.CompareAndSwap(epochStart, epochNone)
	w.mu.Unlock()
	if !started {
		return w.misplaced("there is no start to complete")
	}
	for _, rank := range ranks {
		w.targets.at(rank).Store(targetNone)
	}
	err := w.module.Flush(osc.All, false)
	w.notify(ranks, osc.TagComplete)
	return err
}
