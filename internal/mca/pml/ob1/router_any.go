package ob1

import (
	"unsafe"

	"github.com/covey-mpi/covey/internal/base/request"
	"github.com/covey-mpi/covey/internal/data/datatype"
	"github.com/covey-mpi/covey/internal/mca/pml"
)

// anyReceive is a receive or a probe for AnySource, whose message may come from this host or through
// the network library. It has a part that waits on each side, in that side's order of matching.
//
// The local part is ob1's own receive or probe. The remote part is always a probe, since a library may match a
// receive that it holds at any moment. That probe takes a message only while the local part is still posted,
// and the local part is then withdrawn under the same hold of the lock. So at most one side has a message.
type anyReceive struct {
	request.Request
	router *hostRouter
	next   *anyReceive // in the free list

	local, remote *request.Request // nil before it starts and once it has ended
	receives      bool             // it is no probe
	consumes      bool             // its message leaves matching
	matched       bool             // a part has its message or has failed, and the other does not count
	buf           datatype.Buffer
	message       pml.Message // that the remote part of a receive has taken
}

func (r *hostRouter) newAnyReceive() *anyReceive {
	if a := r.free; a != nil {
		r.free = a.next
		return a
	}
	a := &anyReceive{router: r}
	a.Init(r.ob1.engine, a)
	return a
}

func (a *anyReceive) Recycle() {
	a.buf, a.receives, a.matched = datatype.Buffer{}, false, false
	a.next, a.router.free = a.router.free, a
}

// start is given where to store a message that leaves matching, or nil.
func (a *anyReceive) start(c *pml.Comm, tag int, take *pml.Message) *request.Request {
	r := a.router
	a.consumes = take != nil
	for _, remote := range [...]bool{r.remoteFirst, !r.remoteFirst} {
		switch {
		case !a.Wanted():
		case remote:
			a.remote = r.network.IprobeFor(c, tag, take, a)
			a.remote.Then(a)
		default:
			if a.receives {
				a.local = r.ob1.Irecv(c, a.buf, request.AnySource, tag)
			} else {
				a.local = r.ob1.Iprobe(c, request.AnySource, tag, take)
			}
			a.local.Then(a)
		}
	}
	return &a.Request
}

// Wanted reports false once a part has matched, though a long message completes it only later.
func (a *anyReceive) Wanted() bool {
	if a.local == nil {
		return !a.matched
	}
	o := (*operation)(unsafe.Add(unsafe.Pointer(a.local), -int(unsafe.Offsetof(operation{}.Request))))
	return o.state == posted || o.state == probing
}

func (a *anyReceive) Completed(part *request.Request) {
	isRemote := part == a.remote
	other := &a.remote
	if isRemote {
		a.remote, other = nil, &a.local
	} else {
		a.local = nil
	}
	status, err := part.Finish()
	switch {
	case a.matched:
	case (status.Cancelled || isRemote && !a.Wanted()) && *other != nil:
		return // the other part decides
	default:
		a.matched = true
		if !status.Cancelled {
			a.router.remoteFirst = isRemote != a.consumes
		}
		if rival := *other; rival != nil {
			*other = nil
			rival.Then(discard{})
			_ = rival.Cancel() // it has not matched, so it ends at once
		}
		if message := a.message; message != nil {
			a.message = nil
			a.remote = message.Receive(a.buf)
			a.remote.Then(a)
			return
		}
	}
	a.Status = status
	a.Fail(err)
}

// Cancel withdraws the remote part first, which looks for a message once more.
func (a *anyReceive) Cancel() error {
	use := a.Ref()
	if a.remote != nil && !a.matched {
		_ = a.remote.Cancel() // it never fails
	}
	if a.Ref() == use && a.local != nil { // an observer may have recycled it
		return a.local.Cancel()
	}
	return nil
}

// discard recycles a request when it ends.
type discard struct{}

func (discard) Completed(r *request.Request) { _, _ = r.Finish() }
