package mpi

import (
	"cmp"
	"context"
	"fmt"
	"sync"
	"sync/atomic"

	"github.com/covey-mpi/covey/internal/base/observe"
	"github.com/covey-mpi/covey/internal/components/goapi"
	"github.com/covey-mpi/covey/internal/core"
	"github.com/covey-mpi/covey/internal/dpm"
)

// Comm is a communicator: a group of ranks, and a private space for their messages.
type Comm struct {
	inner *core.Comm
	ctx   context.Context // nil unless its end stops a wait
	*shared
}

// shared is what a communicator has in common with the results of its WithContext.
type shared struct {
	calls     *observe.Calls // the rank's, or nil
	exchanges atomic.Uint32  // the sparse ones so far
	parent    func() *Comm   // the rank's one handle of its parent

	abandoned  atomic.Bool            // a call that cannot be withdrawn has returned because its context ended
	running    sync.RWMutex           // each such call holds it for reading until it really ends
	agreements atomic.Pointer[shared] // for Agree and Shrink, which are abandoned apart from the rest; nil until used
}

func init() {
	goapi.ToAPI = func(inner *core.Comm) any { return firstHandle(inner) }
	goapi.ToCore = func(c any) *core.Comm { return c.(*Comm).inner }
}

// firstHandle returns the communicator from which a rank makes all others.
func firstHandle(inner *core.Comm) *Comm {
	c := &Comm{inner: inner, shared: &shared{calls: inner.Instance().Calls()}}
	c.parent = sync.OnceValue(func() *Comm { return c.handle(dpm.Of(inner.Instance()).Parent()) })
	return c
}

// handle returns another communicator of the same rank, or nil for nil.
func (c *Comm) handle(inner *core.Comm) *Comm {
	if inner == nil {
		return nil
	}
	return &Comm{inner: inner, shared: &shared{parent: c.parent, calls: c.calls}}
}

// Undefined is the color with which a rank stays out of a [Comm.Split], and the rank of a non-member.
const Undefined = core.Undefined

// core returns nil for a nil c.
func (c *Comm) core() *core.Comm {
	if c == nil {
		return nil
	}
	return c.inner
}

func (c *Comm) typed() *core.Typed { return c.inner.Typed() }

// isRoot reports whether this rank is the root of a collective call to which it gives root.
func (c *Comm) isRoot(root int) bool { return root == Root || root == c.Rank() && !c.IsInter() }

// Rank returns this process's number in c, from 0 to Size()-1.
func (c *Comm) Rank() int { return c.core().Rank() }

// Size returns the number of ranks in c, or in this side of an intercommunicator.
func (c *Comm) Size() int { return c.core().Size() }

// SetName gives c a name on this rank, which errors then mention.
func (c *Comm) SetName(name string) { c.core().SetName(name) }

// Name returns what [Comm.SetName] set, or "".
func (c *Comm) Name() string { return c.core().Name() }

// RanksIn returns, for each rank of c, the rank in other of the same process, or [Undefined].
func (c *Comm) RanksIn(other *Comm) []int {
	ranks, ours, rankOf := make([]int, c.Size()), c.core().Group(), other.core().Group().Index()
	for i := range ranks {
		ranks[i] = rankOf(ours.Proc(i))
		if ranks[i] < 0 {
			ranks[i] = Undefined
		}
	}
	return ranks
}

// construct makes a collective call that returns a communicator, on the terms of abandonable.
func (c *Comm) construct(call string, f func() (*core.Comm, error)) (*Comm, error) {
	fresh, err := abandonable(c, call, f)
	return c.handle(fresh), err
}

// Dup returns a communicator of the same ranks whose messages never match those of c. It is
// collective.
func (c *Comm) Dup() (*Comm, error) {
	return c.construct("Dup", c.inner.Dup)
}

// Idup starts a [Comm.Dup]. The new communicator may be used once the request has completed.
func (c *Comm) Idup() (*Comm, Request, error) {
	defer c.enter("Idup").Leave()
	fresh, ref, err := c.core().Idup()
	return c.handle(fresh), Request{ref: ref, comm: c}, c.wrap("Idup", err)
}

// Split returns a communicator of the ranks that gave the same color, numbered in order of key
// and then of rank in c. A rank whose color is [Undefined] gets nil. It is collective.
func (c *Comm) Split(color, key int) (*Comm, error) {
	return c.construct("Split", func() (*core.Comm, error) { return c.core().Split(color, key) })
}

// SplitByHost returns a communicator of the ranks on this rank's host. It is collective.
func (c *Comm) SplitByHost() (*Comm, error) {
	return c.construct("SplitByHost", func() (*core.Comm, error) { return c.core().SplitByHost(0) })
}

// Sub returns a communicator of these ranks of c, numbered in this order. Only they need to call
// it, all with the same list; any other rank gets nil at once. Calls that may overlap on one rank
// need different tags, which never clash with those of messages.
func (c *Comm) Sub(ranks []int, tag int) (*Comm, error) {
	g, err := c.core().Group().Include(ranks)
	if err != nil {
		return nil, c.wrap("Sub", err)
	}
	return c.apart().construct("Sub", func() (*core.Comm, error) { return c.inner.CreateGroup(&g, tag) })
}

// Intercomm returns an intercommunicator between the ranks of c and those of another
// communicator, which make the same call. In its sends and receives a rank is one of the other side.
//
// Each side has a leader, which is a rank of its own communicator. The last three arguments
// matter only to it: both leaders are in peer, where the other has the rank remoteLeader, and both
// give the same tag.
func (c *Comm) Intercomm(leader int, peer *Comm, remoteLeader, tag int) (*Comm, error) {
	return c.construct("Intercomm", func() (*core.Comm, error) { return c.core().Intercomm(leader, peer.core(), remoteLeader, tag) })
}

// IsInter reports whether c is an intercommunicator.
func (c *Comm) IsInter() bool { return c.core().Inter() }

// RemoteSize returns the number of ranks that sends and receives can name: the other side of an
// intercommunicator, and otherwise [Comm.Size].
func (c *Comm) RemoteSize() int { return c.core().RemoteSize() }

// Merge returns an ordinary communicator of both sides of an intercommunicator. If the ranks of
// just one side say high, they come second. It is collective.
func (c *Comm) Merge(high bool) (*Comm, error) {
	return c.construct("Merge", func() (*core.Comm, error) { return c.core().Merge(high) })
}

// Free releases a communicator that the program made. Operations in flight still complete. It does nothing
// for nil, so it may be deferred after any [Comm.Split]. After an abandoned call it takes effect once that has ended.
func (c *Comm) Free() error {
	if c == nil {
		return nil
	}
	if votes := cmp.Or(c.agreements.Load(), c.shared); c.abandoned.Load() || votes.abandoned.Load() {
		votes.afterCalls(func() { c.afterCalls(func() { _ = c.inner.Free() }) }) // nobody is left to hear of an error
		return nil
	}
	defer c.enter("Free").Leave()
	return c.wrap("Free", c.core().Free())
}

// Abort ends the whole job with an exit status. It does not return.
func (c *Comm) Abort(status int) {
	defer c.enter("Abort").Leave()
	c.core().Instance().Abort(status, fmt.Sprintf("called Abort with status %d", status))
}
