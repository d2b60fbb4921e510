package check

import (
	"cmp"
	"slices"

	"github.com/covey-mpi/covey/internal/base/progress"
	"github.com/covey-mpi/covey/internal/base/request"
	"github.com/covey-mpi/covey/internal/core"
	"github.com/covey-mpi/covey/internal/data/datatype"
	"github.com/covey-mpi/covey/internal/mca/coll"
	"github.com/covey-mpi/covey/internal/mca/osc"
)

// window stands in for a window's module. It guards the buffers of each access until a call completes it,
// and then describes the access to its target.
type window struct {
	osc.Module
	checker *Checker
	comm    *core.Comm
	need    progress.Need // an origin may wait for this rank to take a description

	// The rank's lock guards the rest.
	pending map[int][]access // by target, those that have not been completed
	count   int              // of them all
	// owners has by target the accesses that own their buffers. One stays until its result has been stored, so that
	// a flush on another thread meanwhile stores it too.
	owners      map[int][]*operation
	exclusive   map[int]bool // the targets that this rank has locked so
	fences      int64
	undelivered []request.Ref // the sends of descriptions
	target      target
}

// maxPending bounds the accesses of a window that are checked at a time.
const maxPending = 1 << 14

func (k *Checker) wrapWindowLocked(inner osc.Module, c *core.Comm) osc.Module {
	if c.PML().Spans {
		return inner
	}
	w := &window{
		Module: inner, checker: k, comm: c, need: k.engine.Need(false),
		pending: map[int][]access{}, owners: map[int][]*operation{}, exclusive: map[int]bool{}, target: target{checker: k, comm: c},
	}
	w.target.listen()
	return w
}

func (w *window) Start(a osc.Access, done *request.Request) error {
	k := w.checker
	o := &operation{use: use{[]datatype.Buffer{a.Origin}, []datatype.Buffer{a.Result}}, checker: k, site: k.instance.CallerInFull(), oneSided: true}
	o.ref = o.Ref()
	k.engine.Lock()
	k.wildcards.told++
	checked := w.count < maxPending
	k.engine.Unlock()
	if !checked {
		return w.Module.Start(a, done)
	}
	if done == nil && a.Result.Size() > 0 && k.mayShadow(a.Result) {
		if copies := roomFor(a.Result); copies != nil {
			result := shadows{{buf: a.Result, copy: copies[0]}}
			result.fill()
			a.Result, o.deliver = copies[0], result.deliverLocked
		}
	}
	if err := w.Module.Start(a, done); err != nil {
		return err
	}
	k.engine.Lock()
	defer k.engine.Unlock()
	if !k.ignores("buffer") {
		o.acquire()
		o.recordChecksums(o.reads...)
	}
	w.pending[a.Rank] = append(w.pending[a.Rank], describeAccess(&a, o.site, w.exclusive[a.Rank], done != nil))
	w.owners[a.Rank] = append(w.owners[a.Rank], o)
	w.count++
	if done != nil {
		wait := &accessRequest{request: done, operation: o}
		wait.Driver = done.Divert(wait)
	}
	return nil
}

// accessRequest stands in for the driver of an access's request, whose wait gives the buffers back.
type accessRequest struct {
	request.Driver
	request   *request.Request
	operation *operation
}

func (r *accessRequest) Watched() {
	r.operation.release()
	r.Driver.Watched()
}

func (r *accessRequest) Recycle() {
	r.operation.verify()
	r.request.Divert(r.Driver)
	r.Driver.Recycle()
}

func (w *window) Lock(rank int, exclusive bool) error {
	w.checker.engine.Lock()
	w.checker.wildcards.told++
	w.exclusive[rank] = exclusive
	w.checker.engine.Unlock()
	return w.Module.Lock(rank, exclusive)
}

func (w *window) Unlock(rank int, exclusive bool) error {
	w.checker.engine.Lock()
	delete(w.exclusive, rank)
	w.checker.engine.Unlock()
	return cmp.Or(w.complete(rank, false, inExposure), w.Module.Unlock(rank, exclusive))
}

func (w *window) Flush(rank int, local bool) error {
	return cmp.Or(w.complete(rank, local, inExposure), w.Module.Flush(rank, local))
}

func (w *window) Fence() error {
	w.fences++
	return cmp.Or(w.complete(osc.All, false, w.fences), w.Module.Fence())
}

// Sync also follows each exposure.
func (w *window) Sync() {
	w.checker.engine.Lock()
	w.checker.wildcards.told++
	w.target.exposures++
	w.checker.engine.Unlock()
	w.Module.Sync()
}

func (w *window) Close() {
	w.awaitDelivery()
	_ = w.comm.Collective(&coll.Call{Shape: coll.Shape{Operation: coll.Barrier}}) // the caller has heard of any failure
	w.checker.engine.Lock()
	w.target.close()
	w.need.Release()
	w.checker.engine.Unlock()
	w.Module.Close()
}

// complete ends the accesses to a rank, or to all. It gives their buffers back before the call itself
// synchronizes, since those may lie in the window, where other ranks could then reach them.
func (w *window) complete(rank int, local bool, epoch int64) error {
	operations, active := w.describe(rank, local, epoch)
	if active && epoch == inExposure { // its targets must learn of them during the exposure
		w.awaitDelivery()
	}
	if len(operations) == 0 {
		return nil
	}
	err := w.Module.Flush(rank, true)
	w.giveBack(operations)
	return err
}

// describe sends each target the accesses that end. It returns their operations, and whether any was made with no lock.
func (w *window) describe(rank int, local bool, epoch int64) (operations []*operation, active bool) {
	w.checker.engine.Lock()
	defer w.checker.engine.Unlock()
	w.checker.wildcards.told++
	end := now()
	for to, owners := range w.owners {
		if rank == osc.All || rank == to {
			operations = append(operations, owners...)
		}
	}
	for to, accesses := range w.pending {
		if rank != osc.All && rank != to {
			continue
		}
		for i := range accesses {
			a := &accesses[i]
			if a.End == 0 && (!local || a.Fetches) {
				a.End = end
			}
			if a.Epoch != inNoEpoch {
				a.Epoch, active = epoch, true
			}
		}
		if !local {
			w.sendLocked(to, accesses)
			w.count -= len(accesses)
			delete(w.pending, to)
		}
	}
	return operations, active
}

func (w *window) giveBack(operations []*operation) {
	w.checker.engine.Lock()
	defer w.checker.engine.Unlock()
	for _, o := range operations {
		if o.deliver != nil && !o.flushed {
			o.deliver(o)
		}
		o.flushed = true
	}
	for _, o := range operations {
		o.verify()
	}
	for to, owners := range w.owners {
		w.owners[to] = slices.DeleteFunc(owners, func(o *operation) bool { return o.flushed })
		if len(w.owners[to]) == 0 {
			delete(w.owners, to)
		}
	}
}

// maxUndelivered bounds the descriptions that wait for targets which are busy. Any more are dropped.
const maxUndelivered = 256

func (w *window) sendLocked(to int, accesses []access) {
	w.undelivered = slices.DeleteFunc(w.undelivered, func(ref request.Ref) bool {
		done := ref.Request.Done()
		if done {
			_, _ = ref.Request.Finish() // the window's own calls report a failure
		}
		return done
	})
	if len(w.undelivered) < maxUndelivered && !w.checker.ignores("window") {
		w.undelivered = append(w.undelivered, w.target.sendTo(to, accesses).Ref())
	}
}

func (w *window) awaitDelivery() {
	w.checker.engine.Lock()
	sends := w.undelivered
	w.undelivered = nil
	w.checker.engine.Unlock()
	for _, ref := range sends {
		_, _ = ref.Wait() // the window's own calls report a failure
	}
}
