package capi

import (
	"math"
	"unsafe"

	"github.com/covey-mpi/covey/internal/base/progress"
	"github.com/covey-mpi/covey/internal/base/request"
)

const (
	maxInt = math.MaxInt32
	// maxScanned bounds an array of requests that is read again after each message.
	maxScanned = 64
)

// handles returns the array of requests in argument 1, unless it is longer than most.
func (d *direct) handles(most int64) ([]handle, bool) {
	first := output[handle](d, 1)
	if first == nil || uint64(d.args[0]) > uint64(most) {
		return nil, false
	}
	return unsafe.Slice(first, d.args[0]), true
}

// isFirstIn reports whether t, which is at index i, is not also at an index that was visited before.
func (t *tracked) isFirstIn(handles []handle, i int) bool {
	if t.index < i && handles[t.index] == handles[i] {
		return false
	}
	t.index = i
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

func (d *direct) directTest() bool {
	h, flag := output[handle](d, 0), output[int32](d, 1)
	s, sound := d.status(2)
	if h == nil || flag == nil || !sound || !d.lock() {
		return false
	}
	r, ok := pendingLocked(unsafe.Slice(h, 1), 0)
	switch {
	case !ok || r != nil && !r.DrainDirect():
		return unlock(false)
	case r != nil && !r.Done():
		*flag = 0
		return unlock(instance.Engine().MissDirect())
	}
	*flag = 1
	finishLocked(h, s)
	return unlock(true)
}

func (d *direct) directWaitall() bool {
	handles, ok := d.handles(maxInt)
	statuses, sound := d.status(2)
	if !ok || !sound || !d.lock() {
		return false
	}
	for i, h := range handles {
		t := trackedBy(h)
		if t == nil || t.active() && (!t.ref.Direct() || !t.isFirstIn(handles, i) || !t.ref.Request.SpinDirect()) {
			return unlock(false)
		}
	}
	finishAllLocked(handles, statuses)
	return unlock(true)
}

func finishAllLocked(handles []handle, statuses *status) {
	for i, h := range handles {
		if h < tagRequest || statuses != nil {
			finishLocked(&handles[i], statusAt(statuses, i))
			continue
		}
		inFlight.get(h &^ (generationMask << indexBits)).ref.Request.FinishDirect()
		handles[i] = abiRequestNull
	}
}

func countLocked(handles []handle) (counts request.Counts, ok bool) {
	for i := range handles {
		r, ok := pendingLocked(handles, i)
		if !ok {
			return counts, false
		}
		if r != nil {
			counts.Live++
			counts.Done += int(truth(r.Done()))
		}
	}
	return counts, true
}

// pollLocked polls until a goal is met, or in a test until nothing is left. Some is met only then,
// since a request that is always complete must not starve the others.
func pollLocked(handles []handle, goal request.Goal, wait bool) (counts request.Counts, ok bool) {
	met := func() bool { return counts.Done == counts.Live || goal == request.Any && counts.Done > 0 }
	counts, ok = countLocked(handles)
	if !ok || met() {
		return counts, ok
	}
	engine := instance.Engine()
	for range engine.EnterDirect() {
		switch outcome := engine.PollDirect(); {
		case outcome == progress.Stalled:
			return counts, false
		case outcome == progress.Worked:
			counts, _ = countLocked(handles)
			if met() {
				return counts, true
			}
		case goal == request.Some && counts.Done > 0:
			return counts, true
		case !wait:
			return counts, engine.MissDirect()
		}
	}
	return counts, false
}

func (d *direct) directTestall() bool {
	handles, ok := d.handles(maxScanned)
	flag := output[int32](d, 2)
	statuses, sound := d.status(3)
	if !ok || flag == nil || !sound || !d.lock() {
		return false
	}
	counts, ok := pollLocked(handles, request.All, false)
	*flag = truth(counts.Done == counts.Live)
	if ok && *flag != 0 {
		finishAllLocked(handles, statuses)
	}
	return unlock(ok)
}

func (d *direct) directWaitany() bool {
	var flag int32
	return d.collectAny(true, &flag, 3)
}

func (d *direct) directTestany() bool { return d.collectAny(false, output[int32](d, 3), 4) }

func (d *direct) collectAny(wait bool, flag *int32, statusArg int) bool {
	handles, ok := d.handles(maxScanned)
	index := output[int32](d, 2)
	s, sound := d.status(statusArg)
	if !ok || index == nil || flag == nil || !sound || !d.lock() {
		return false
	}
	counts, ok := pollLocked(handles, request.Any, wait)
	if !ok {
		return unlock(false)
	}
	*index, *flag = abiUndefined, truth(counts.Live == 0 || counts.Done > 0)
	if counts.Live == 0 {
		s.setEmpty()
	} else if counts.Done > 0 {
		i := nextDoneLocked(handles, 0)
		*index = int32(i)
		finishLocked(&handles[i], s)
	}
	return unlock(true)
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
	handles, ok := d.handles(maxScanned)
	done, indices := output[int32](d, 2), output[[maxScanned]int32](d, 3)
	statuses, sound := d.status(4)
	if !ok || done == nil || indices == nil || !sound || !d.lock() {
		return false
	}
	counts, ok := pollLocked(handles, request.Some, wait)
	if !ok {
		return unlock(false)
	}
	*done = int32(counts.Done)
	if counts.Live == 0 {
		*done = abiUndefined
	}
	i := -1
	for slot := range counts.Done {
		i = nextDoneLocked(handles, i+1)
		indices[slot] = int32(i)
		finishLocked(&handles[i], statusAt(statuses, slot))
	}
	return unlock(true)
}
