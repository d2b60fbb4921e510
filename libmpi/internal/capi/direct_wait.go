package capi

import (
	"math"
	"unsafe"

	"github.com/covey-mpi/covey/internal/base/progress"
	"github.com/covey-mpi/covey/internal/base/request"
)

const (
	maxInt = math.MaxInt32
	// An array of requests that is longer than shortRequests is read no further than its answer, and not again after each message.
	shortRequests = 64
)

// handles returns the array of requests in argument 1.
func (d *direct) handles() ([]handle, bool) {
	first := output[handle](d, 1)
	if first == nil || d.args[0] < 0 {
		return nil, false
	}
	return unsafe.Slice(first, d.args[0]), true
}

// isFirstIn reports whether t, which is at index i, is not also at an index that was visited before.
func (t *tracked) isFirstIn(handles []handle, i int) bool {
	switch {
	case t.index == i: // a store would hold up the loads for the next request
	case t.index < i && handles[t.index] == handles[i]:
		return false
	default:
		t.index = i
	}
	return true
}

// pendingLocked returns the operation at an index, or nil if that request is inactive. It reports
// false unless a direct call can finish it.
func pendingLocked(handles []handle, i int) (*request.Request, bool) {
	t := trackedBy(handles[i])
	if t == nil || !t.active() {
		return nil, t != nil
	}
	return t.ref.Request, t.ref.Direct() && t.isFirstIn(handles, i)
}

// finishLocked finishes the operation of h, which has completed, or gives an empty status if it has none.
func finishLocked(h *handle, s *status) {
	t := trackedBy(*h)
	if !t.active() {
		s.setEmpty()
		return
	}
	s.set(t.ref.Request.FinishDirect())
	if *h >= tagRequest {
		*h = abiRequestNull
	} else {
		t.setRooted(request.Ref{})
	}
}

// statusAt returns a status of an array that may be nil, with its error cleared.
func statusAt(first *status, i int) *status {
	if first == nil {
		return nil
	}
	s := (*status)(unsafe.Add(unsafe.Pointer(first), uintptr(i)*unsafe.Sizeof(*first)))
	s.err = 0
	return s
}

func (d *direct) directWait() bool {
	h := output[handle](d, 0)
	s, sound := d.status(1)
	if h == nil || !sound || !d.lock() {
		return false
	}
	r, ok := pendingLocked(unsafe.Slice(h, 1), 0)
	if !ok || r != nil && !r.SpinDirect() {
		return unlock(false)
	}
	finishLocked(h, s)
	return unlock(true)
}

// idleLocked reports whether a short array has operations in flight, of which none has completed, and a poll finds no work.
func idleLocked(handles []handle) bool {
	if len(handles) > shortRequests {
		return false
	}
	live := false
	for i, h := range handles {
		if h == abiRequestNull {
			continue
		}
		t := inFlightAs(h)
		if t == nil || t.ref.Request.Done() || !t.ref.Direct() || !t.isFirstIn(handles, i) {
			return false
		}
		live = true
	}
	return live && rankEngine.IdleDirect()
}

func (d *direct) directTest() bool {
	h, flag := output[handle](d, 0), output[int32](d, 1)
	s, sound := d.status(2)
	if h == nil || flag == nil || !sound || !d.lock() {
		return false
	}
	if t := inFlightAs(*h); t != nil && !t.ref.Request.Done() && t.ref.Direct() && rankEngine.IdleDirect() {
		*flag = 0
		return unlock(true)
	}
	r, ok := pendingLocked(unsafe.Slice(h, 1), 0)
	switch {
	case !ok || r != nil && !r.DrainDirect():
		return unlock(false)
	case r != nil && !r.Done():
		*flag = 0
		return unlock(rankEngine.MissDirect())
	}
	*flag = 1
	finishLocked(h, s)
	return unlock(true)
}

func (d *direct) directWaitall() bool {
	handles, ok := d.handles()
	statuses, sound := d.status(2)
	if !ok || !sound || !d.lock() {
		return false
	}
	left := false
	for i, h := range handles {
		// With no status to keep for it, a request can end before the general call takes over.
		if t := inFlightAs(h); t != nil && statuses == nil && t.ref.Direct() {
			if !t.ref.Request.SpinDirect() {
				return unlock(false)
			}
			t.ref.Request.FinishDirect()
			handles[i] = abiRequestNull
			continue
		}
		t := trackedBy(h)
		if t == nil || t.active() && (!t.ref.Direct() || !t.isFirstIn(handles, i) || !t.ref.Request.SpinDirect()) {
			return unlock(false)
		}
		left = true
	}
	if left {
		finishAllLocked(handles, statuses)
	}
	return unlock(true)
}

func finishAllLocked(handles []handle, statuses *status) {
	for i, h := range handles {
		if h != abiRequestNull || statuses != nil {
			finishLocked(&handles[i], statusAt(statuses, i))
		}
	}
}

// census counts the operations of an array, and has the index of the first that has completed.
type census struct {
	request.Counts
	first int
}

// meets reports whether a call need not poll. Some is met only when nothing is left to poll for, since a
// request that is always complete must not starve the others.
func (c census) meets(goal request.Goal) bool {
	return c.Done == c.Live || goal == request.Any && c.Done > 0
}

func countLocked(handles []handle, goal request.Goal) (c census, ok bool) {
	long := len(handles) > shortRequests
	for i, h := range handles {
		if h == abiRequestNull {
			continue
		}
		t := inFlightAs(h)
		if t == nil {
			t = persistents.get(h)
		}
		switch {
		case t == nil:
			return c, false
		case !t.active():
			continue
		case !t.ref.Direct() || !t.isFirstIn(handles, i):
			return c, false
		}
		c.Live++
		if t.ref.Request.Done() {
			if c.Done == 0 {
				c.first = i
			}
			c.Done++
		}
		if long && (goal == request.Any && c.Done > 0 || c.Done < c.Live && (goal == request.All || c.Done == rankEngine.Completed)) {
			break
		}
	}
	return c, true
}

// pollLocked polls until a goal is met, or in a test until nothing is left.
func pollLocked(handles []handle, goal request.Goal, wait bool) (c census, ok bool) {
	c, ok = countLocked(handles, goal)
	if !ok || c.meets(goal) {
		return c, ok
	}
	engine, outdated := rankEngine, false
	for range engine.EnterDirect() {
		outcome := engine.PollDirect()
		outdated = outdated || outcome == progress.Worked
		if outdated && (outcome != progress.Worked || len(handles) <= shortRequests) {
			outdated = false
			c, ok = countLocked(handles, goal)
			if !ok || c.meets(goal) {
				return c, ok
			}
		}
		switch {
		case outcome == progress.Stalled:
			return c, false
		case outcome == progress.Worked:
		case goal == request.Some && c.Done > 0:
			return c, true
		case !wait:
			return c, engine.MissDirect()
		}
	}
	return c, false
}

func (d *direct) directTestall() bool {
	handles, ok := d.handles()
	flag := output[int32](d, 2)
	statuses, sound := d.status(3)
	if !ok || flag == nil || !sound || !d.lock() {
		return false
	}
	if idleLocked(handles) {
		*flag = 0
		return unlock(true)
	}
	counts, ok := pollLocked(handles, request.All, false)
	*flag = truth(counts.Done == counts.Live)
	if ok && *flag != 0 {
		finishAllLocked(handles, statuses)
	}
	return unlock(ok)
}

func (d *direct) directWaitany() bool {
	handles, ok := d.handles()
	index := output[int32](d, 2)
	s, sound := d.status(3)
	var flag int32
	return ok && index != nil && sound && d.lock() && unlock(collectAnyLocked(handles, true, index, &flag, s))
}

func (d *direct) directTestany() bool {
	handles, ok := d.handles()
	index, flag := output[int32](d, 2), output[int32](d, 3)
	s, sound := d.status(4)
	if !ok || index == nil || flag == nil || !sound || !d.lock() {
		return false
	}
	if idleLocked(handles) {
		*index, *flag = abiUndefined, 0
		return unlock(true)
	}
	return unlock(collectAnyLocked(handles, false, index, flag, s))
}

func collectAnyLocked(handles []handle, wait bool, index, flag *int32, s *status) bool {
	counts, ok := pollLocked(handles, request.Any, wait)
	if !ok {
		return false
	}
	*index, *flag = abiUndefined, truth(counts.Live == 0 || counts.Done > 0)
	if counts.Live == 0 {
		s.setEmpty()
	} else if counts.Done > 0 {
		*index = int32(counts.first)
		finishLocked(&handles[counts.first], s)
	}
	return true
}

// nextDoneLocked returns the first index from i on whose operation has completed. There is one.
func nextDoneLocked(handles []handle, i int) int {
	for ; ; i++ {
		if t := trackedBy(handles[i]); t.active() && t.ref.Request.Done() {
			return i
		}
	}
}

func (d *direct) directWaitsome() bool { return d.collectSome(true) }
func (d *direct) directTestsome() bool { return d.collectSome(false) }

func (d *direct) collectSome(wait bool) bool {
	handles, ok := d.handles()
	done, indices := output[int32](d, 2), output[int32](d, 3)
	statuses, sound := d.status(4)
	if !ok || done == nil || indices == nil || !sound || !d.lock() {
		return false
	}
	if !wait && idleLocked(handles) {
		*done = 0
		return unlock(true)
	}
	counts, ok := pollLocked(handles, request.Some, wait)
	if !ok {
		return unlock(false)
	}
	*done = int32(counts.Done)
	if counts.Live == 0 {
		*done = abiUndefined
	}
	i := counts.first - 1
	for slot := range counts.Done {
		i = nextDoneLocked(handles, i+1)
		unsafe.Slice(indices, len(handles))[slot] = int32(i)
		finishLocked(&handles[i], statusAt(statuses, slot))
	}
	return unlock(true)
}
