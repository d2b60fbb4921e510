package capi

import (
	"unsafe"

	"github.com/covey-mpi/covey/internal/base/errs"
	"github.com/covey-mpi/covey/internal/base/progress"
	"github.com/covey-mpi/covey/internal/base/request"
)

func (c *call) mpiWait(h *handle, s *status) error {
	t := c.requestAt(0, *h)
	if t == nil || !t.active() {
		s.setEmpty()
		return c.err
	}
	result, err := request.Pending(t.ref).Wait()
	if staysPending(err) {
		return err
	}
	s.set(result)
	if g := retire(h); g != nil {
		return g.conclude(s, false)
	}
	return err
}

func (c *call) mpiTest(h *handle, flag *int32, s *status) error {
	t := c.requestAt(0, *h)
	if t == nil {
		return c.err
	}
	active := t.active()
	err := testOne(t, request.Pending.Test, flag, s)
	if *flag == 0 || !active {
		return err
	}
	if g := retire(h); g != nil {
		return g.conclude(s, false)
	}
	return err
}

func (*call) mpiRequestGetStatus(t *tracked, flag *int32, s *status) error {
	err := testOne(t, request.Pending.Peek, flag, s)
	if g := t.generalized(); g != nil && *flag != 0 && err == nil {
		return g.conclude(s, true)
	}
	return err
}

func testOne(t *tracked, how func(request.Pending) (bool, request.Status, error), flag *int32, s *status) error {
	*flag = 1
	if !t.active() {
		s.setEmpty()
		return nil
	}
	done, result, err := how(request.Pending(t.ref))
	done = done && !staysPending(err)
	*flag = truth(done)
	if done {
		s.set(result)
	}
	return err
}

// handles checks an array of requests, whose length is the argument before it. It also returns how
// many null requests the array starts with.
func (c *call) handles(count int, requests array[handle]) (handles []handle, nulls int) {
	c.count(int(requests) - 1)
	handles = requests.slice(c, count)
	nulls = skipNull(handles, 0)
	for i := nulls; i < len(handles); i = skipNull(handles, i+1) {
		h := handles[i]
		// Only a wait for it changes the generation of a live request, so reading that needs no lock.
		switch t := trackedBy(h); {
		case t == nil || t.active() && t.ref != t.ref.Request.Ref():
			c.fail(errs.Request, int(requests), "has %#x at index %d, which is no request or has been freed", uintptr(h), i)
		case !t.active():
		case !t.isFirstIn(handles, i):
			c.fail(errs.Request, int(requests), "has %#x at both index %d and index %d", uintptr(h), t.index, i)
		}
	}
	if c.err != nil {
		return nil, 0
	}
	return handles, nulls
}

// batch is the requests and the statuses of a call that completes several.
type batch struct {
	handles  []handle
	nulls    int       // how many of them, from the first on, are null
	statuses []status  // nil if they are ignored
	keep     bool      // the requests stay as they are
	reported int       // statuses filled so far
	failure  error     // the first
	on       *reporter // where it is raised
	single   bool      // one request's error is the call's own
	pending  bool      // a request has been reported, and stays active
	later    []conclusion
}

func (c *call) batch(count int, requests array[handle], statuses array[status], how request.How) batch {
	b := batch{keep: how == request.Peek}
	b.handles, b.nulls = c.handles(count, requests)
	if statuses >= 0 && c.frame[statuses] != abiStatusesIgnore {
		b.statuses = statuses.slice(c, count)
	}
	return b
}

// conclusion is a generalized request whose functions are to run once the lock has been let go.
type conclusion struct {
	*generalized
	index, slot int
}

func (b *batch) ref(i int) request.Ref {
	// It was valid when checked, but a program may have freed it on another thread since.
	if t := trackedBy(b.handles[i]); t != nil {
		return t.ref
	}
	return request.Ref{}
}

func (b *batch) skip(i int, _ *progress.Engine) int {
	return skipNull(b.handles, max(i, b.nulls))
}

// skipNull returns the first index from i on that has no null request, or else the length.
func skipNull(handles []handle, i int) int {
	for i < len(handles) && handles[i] == abiRequestNull {
		i++
	}
	return i
}

func (b *batch) status(slot int) *status {
	if b.statuses == nil {
		return nil
	}
	return &b.statuses[slot]
}

// report records the outcome of request i in the next status. It runs under the rank's lock, so
// the request's entry is still its own.
func (b *batch) report(i int, result request.Status, err error) {
	h, slot := &b.handles[i], b.reported
	b.reported++
	b.status(slot).set(result)
	if b.statuses != nil && !b.single {
		b.statuses[slot].err = 0 // the standard asks for this only if the call fails, but programs read it
	}
	if err == nil && b.failure == nil && *h >= tagRequest && !b.keep {
		*h = abiRequestNull
		return
	}
	t := trackedBy(*h)
	if t == nil || !t.active() {
		b.status(slot).setEmpty()
		return
	}
	b.recordError(i, slot, t.on, err)
	if g := t.generalized(); g != nil {
		b.later = append(b.later, conclusion{g, i, slot})
	}
	if staysPending(err) {
		b.pending = true
	} else if !b.keep {
		retire(h)
	}
}

// recordError records the error of request i, if any.
func (b *batch) recordError(i, slot int, on *reporter, err error) {
	if b.single {
		b.failure, b.on = err, on
		return
	}
	if err != nil && b.failure == nil {
		b.failure, b.on = errs.New(errs.InStatus, "request %d failed: %w", i, err), on
	}
	if b.statuses != nil {
		b.statuses[slot].err = int32(errs.ClassOf(err))
	}
}

// reportIdle gives an empty status to each request before index end that had nothing to report.
func (b *batch) reportIdle(end int) {
	for ; b.reported < end; b.reported++ {
		if b.statuses != nil {
			b.statuses[b.reported].setEmpty()
		}
	}
}

func (c *call) outcome(b *batch, err error) error {
	for _, g := range b.later {
		b.recordError(g.index, g.slot, nil, g.conclude(b.status(g.slot), b.keep))
	}
	if b.failure != nil {
		c.on, err = b.on, b.failure
	}
	return err
}

func (c *call) mpiWaitall(count int, requests array[handle], statuses array[status]) error {
	b := c.batch(count, requests, statuses, request.Wait)
	if c.err != nil {
		return c.err
	}
	request.Set{Len: count, At: b.ref, KeepsPending: true}.WaitAll(b.report)
	return c.outcome(&b, nil)
}

func (c *call) mpiTestall(count int, requests array[handle], flag *int32, statuses array[status]) error {
	return c.collectAll(request.Test, count, requests, flag, statuses)
}

func (c *call) mpiRequestGetStatusAll(count int, requests array[handle], flag *int32, statuses array[status]) error {
	return c.collectAll(request.Peek, count, requests, flag, statuses)
}

func (c *call) collectAll(how request.How, count int, requests array[handle], flag *int32, statuses array[status]) error {
	b := c.batch(count, requests, statuses, how)
	if c.err != nil {
		return c.err
	}
	counts, err := request.Set{Len: count, At: b.ref, Skip: b.skip, KeepsPending: true}.Collect(request.All, how, func(i int, result request.Status, err error) {
		b.reportIdle(i)
		b.report(i, result, err)
	})
	*flag = truth(err == nil && counts.Done == counts.Live)
	if *flag != 0 {
		b.reportIdle(count)
	}
	if b.pending {
		*flag = 0
	}
	return c.outcome(&b, err)
}

func (c *call) mpiWaitsome(count int, requests array[handle], done *int32, indices array[int32], statuses array[status]) error {
	return c.collectSome(request.Wait, count, requests, done, indices, statuses)
}

func (c *call) mpiTestsome(count int, requests array[handle], done *int32, indices array[int32], statuses array[status]) error {
	return c.collectSome(request.Test, count, requests, done, indices, statuses)
}

func (c *call) mpiRequestGetStatusSome(count int, requests array[handle], done *int32, indices array[int32], statuses array[status]) error {
	return c.collectSome(request.Peek, count, requests, done, indices, statuses)
}

func (c *call) collectSome(how request.How, count int, requests array[handle], done *int32, indices array[int32], statuses array[status]) error {
	b, found := c.batch(count, requests, statuses, how), indices.slice(c, count)
	if c.err != nil {
		return c.err
	}
	counts, err := request.Set{Len: count, At: b.ref, Skip: b.skip, KeepsPending: true}.Collect(request.Some, how, func(i int, result request.Status, err error) {
		found[b.reported] = int32(i)
		b.report(i, result, err)
	})
	*done = int32(b.reported)
	if counts.Live == 0 {
		*done = abiUndefined
	}
	return c.outcome(&b, err)
}

func (c *call) mpiWaitany(count int, requests array[handle], index *int32, s *status) error {
	var flag int32
	return c.collectAny(request.Wait, count, requests, index, &flag, s)
}

func (c *call) mpiTestany(count int, requests array[handle], index, flag *int32, s *status) error {
	return c.collectAny(request.Test, count, requests, index, flag, s)
}

func (c *call) mpiRequestGetStatusAny(count int, requests array[handle], index, flag *int32, s *status) error {
	return c.collectAny(request.Peek, count, requests, index, flag, s)
}

func (c *call) collectAny(how request.How, count int, requests array[handle], index, flag *int32, s *status) error {
	b := c.batch(count, requests, -1, how)
	if c.err != nil {
		return c.err
	}
	*index, b.single = abiUndefined, true
	if s != nil {
		b.statuses = unsafe.Slice(s, 1)
	}
	counts, err := request.Set{Len: count, At: b.ref, Skip: b.skip, KeepsPending: true}.Collect(request.Any, how, func(i int, result request.Status, err error) {
		*index = int32(i)
		b.report(i, result, err)
	})
	*flag = truth(counts.Live == 0 || b.reported > 0 && !b.pending)
	if counts.Live == 0 {
		s.setEmpty()
	}
	return c.outcome(&b, err)
}
