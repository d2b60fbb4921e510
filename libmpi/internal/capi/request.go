package capi

import (
	"github.com/covey-mpi/covey/internal/base/errs"
	"github.com/covey-mpi/covey/internal/base/request"
	"github.com/covey-mpi/covey/internal/core"
)

// tracked is what a request handle stands for.
//
// An operation in flight keeps its entry when the core recycles it, so starting one takes no
// lock here and allocates nothing. Its handle holds a few bits of the generation, to catch one
// that is used again after its wait.
type tracked struct {
	ref    request.Ref // zero while a persistent request is inactive
	handle handle      // of an operation in flight
	on     *reporter
	index  int // where it last stood in an array of requests
	*kept      // nil for an operation in flight
}

// kept describes a request that has an entry of its own.
type kept struct {
	start   func() (request.Ref, error) // nil unless it is persistent
	free    func() error
	parts   *core.Partitioned
	general *generalized
	direct  *transfer // nil unless a direct call can start it
}

const generationMask = 63

var (
	inFlight    = table[tracked]{tag: tagRequest}
	persistents = table[tracked]{tag: tagPersistent}
	// nullRequest behaves as a persistent request that is never started.
	nullRequest = &tracked{}
)

func generationBits(ref request.Ref) handle {
	return handle(ref.Generation&generationMask) << indexBits
}

// publish gives the program a handle for the operation that a call started.
func (c *call) publish(ref request.Ref, err error, out *handle) error {
	if err == nil && ref.Request.Handle == 0 {
		var h handle
		h, err = inFlight.add(&tracked{})
		ref.Request.Handle = uint32(h)
	}
	if err != nil {
		*out = abiRequestNull
		return err
	}
	h := handle(ref.Request.Handle)
	t := inFlight.get(h)
	t.ref, t.on, t.handle = ref, c.on, h|generationBits(ref)
	*out = t.handle
	return nil
}

// trackedBy returns nil if h is no request.
func trackedBy(h handle) *tracked {
	if h == abiRequestNull {
		return nullRequest
	}
	if h < tagRequest {
		return persistents.get(h)
	}
	return inFlightAs(h)
}

// inFlightAs returns nil unless h is the latest handle of an operation in flight.
func inFlightAs(h handle) *tracked {
	if t := inFlight.get(h &^ (generationMask << indexBits)); t != nil && t.handle == h {
		return t
	}
	return nil
}

func (c *call) request(i int) *tracked { return c.requestAt(i, c.handle(i)) }

// requestAt returns the request h, which argument i gave.
func (c *call) requestAt(i int, h handle) *tracked {
	t := trackedBy(h)
	if t == nil {
		c.badHandle(errs.Request, i, h, 0, "request")
	} else if t.on != nil {
		c.on = t.on
	}
	return t
}

// realRequest is requestAt for a call that does not take the null request.
func (c *call) realRequest(i int, h handle) *tracked {
	if h == abiRequestNull {
		c.badHandle(errs.Request, i, h, h, "request")
		return nil
	}
	return c.requestAt(i, h)
}

func (t *tracked) active() bool { return t.ref.Request != nil }

// retire updates the program's handle after its operation has been finished, and returns the
// generalized request that is still to be concluded, if it was one. The entry of an operation in
// flight may already serve another thread, so it is not looked at.
func retire(h *handle) *generalized {
	if *h >= tagRequest {
		*h = abiRequestNull
		return nil
	}
	return retireKept(h)
}

func retireKept(h *handle) *generalized {
	t := persistents.get(*h)
	if t == nil {
		return nil
	}
	t.ref = request.Ref{}
	if t.general != nil {
		*h = abiRequestNull
	}
	return t.general
}

// publishPersistent gives the program a handle for the operation that a call described.
func (c *call) publishPersistent(p *core.Persistent, err error, direct *transfer, out *handle) error {
	if err != nil {
		return err
	}
	free := func() error {
		p.Free()
		return nil
	}
	*out, err = persistents.add(&tracked{on: c.on, kept: &kept{start: p.Start, free: free, direct: direct}})
	if err != nil {
		p.Free()
	}
	return err
}

func (c *call) mpiStart(h *handle) error { return c.start(0, *h) }

func (c *call) mpiStartall(count int, requests array[handle]) error {
	handles, _ := c.handles(count, requests)
	for _, h := range handles {
		if err := c.start(int(requests), h); err != nil {
			return err
		}
	}
	return c.err
}

func (c *call) start(i int, h handle) (err error) {
	switch t := c.realRequest(i, h); {
	case t == nil:
	case t.kept == nil || t.start == nil:
		c.fail(errs.Request, i, "is not persistent")
	case t.active():
		c.fail(errs.Request, i, "is already active")
	default:
		t.ref, err = t.start()
		return err
	}
	return c.err
}

func (c *call) mpiCancel(h *handle) error {
	t := c.realRequest(0, *h)
	if t == nil || !t.active() {
		return c.err
	}
	if g := t.generalized(); g != nil {
		return g.invoke("cancel", g.cancel, uintptr(g.state.Load()&completed))
	}
	err := t.ref.Cancel()
	// Programs count on a send to the rank itself being settled now. That takes a question and an answer.
	for range 2 {
		_, _, _ = request.Pending(t.ref).Peek() // a wait reports the outcome
	}
	return err
}

func (c *call) mpiRequestFree(h *handle) error {
	t := c.realRequest(0, *h)
	if t == nil {
		return c.err
	}
	if t.active() && t.kept != nil && t.parts != nil {
		return errs.New(errs.Request, "request is a partitioned one that has been started and not waited for")
	}
	if t.active() {
		if err := t.ref.Free(); err != nil {
			return err
		}
	}
	freed := *h
	*h = abiRequestNull
	switch {
	case freed >= tagRequest:
		return nil
	case t.general != nil:
		return t.general.release()
	}
	persistents.remove(freed)
	return t.free()
}
