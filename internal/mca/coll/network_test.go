package coll_test

import (
	"bytes"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/covey-mpi/covey/internal/base/errs"
	"github.com/covey-mpi/covey/internal/base/param"
	"github.com/covey-mpi/covey/internal/base/progress"
	"github.com/covey-mpi/covey/internal/base/request"
	"github.com/covey-mpi/covey/internal/data/datatype"
	"github.com/covey-mpi/covey/internal/mca/coll"
	"github.com/covey-mpi/covey/internal/mca/coll/basic"
	"github.com/covey-mpi/covey/internal/mca/coll/han"
	"github.com/covey-mpi/covey/internal/mca/coll/tuned"
	"github.com/covey-mpi/covey/internal/mca/pml"
	"github.com/covey-mpi/covey/internal/rte/pmi"
)

var components = []*coll.Component{basic.Component, han.Component, tuned.Component}

// network runs all the ranks of a call on one Runner, over the least forgiving messaging layer: a
// send lasts until its receive is posted, things happen in a random order, and a buffer in flight
// belongs to the network, which scribbles on those of receives and notices any other change.
// The test holds the engine's lock throughout, and stands in for the Runner's timer.
type network struct {
	pml.Module
	t       testing.TB
	name    string // of the case
	random  *rand.Rand
	runner  *coll.Runner
	engine  *progress.Engine
	waiting map[route][]*transfer // sends or receives, never both
	events  []func()

	eager  bool // a send ends without its receive
	hasty  bool // any call may seem to stall at any moment
	outage outage

	hosts    *coll.Partition
	crossing int64 // bytes between hosts
	received map[int]int64
	requests map[*request.Request]bool // all that the runner has returned
}

type route struct{ from, to, tag int }

type transfer struct {
	request.Request
	network *network
	route
	send     bool
	buf, was []byte
}

func (*transfer) Recycle() {}

// Cancel withdraws a transfer that has not matched. For a send that takes a while.
func (x *transfer) Cancel() error {
	withdraw := func() {
		if x.network.remove(x) {
			x.Status.Cancelled = true
			x.Complete()
		}
	}
	if x.send {
		x.network.events = append(x.network.events, withdraw)
	} else {
		withdraw()
	}
	return nil
}

func (n *network) remove(x *transfer) bool {
	i := slices.Index(n.waiting[x.route], x)
	if i >= 0 {
		n.waiting[x.route] = slices.Delete(n.waiting[x.route], i, i+1)
	}
	return i >= 0
}

// outage cuts a rank off once it has started so many transfers: from all others, or only from one.
type outage struct {
	planned, begun bool
	rank, after    int
	from           int // a rank, or request.AnySource
}

func (o *outage) cuts(r route) bool {
	other := r.from + r.to - o.rank
	return o.begun && (r.from == o.rank || r.to == o.rank) && r.from != r.to && (o.from == request.AnySource || o.from == other)
}

var errLost = errs.New(errs.ProcAborted, "lost a rank")

// count begins the outage when its time has come.
func (n *network) count(rank int) {
	o := &n.outage
	if !o.planned || o.begun || rank != o.rank {
		return
	}
	o.after--
	o.begun = o.after < 0
	for r, queue := range n.waiting {
		if !o.cuts(r) {
			continue
		}
		delete(n.waiting, r)
		for _, x := range queue {
			n.events = append(n.events, func() { x.Fail(errLost) })
		}
	}
}

func newNetwork(t testing.TB, params ...string) *network {
	t.Helper()
	environ := []string{param.EnvPrefix + "mca_base_param_files=none"}
	for _, setting := range params {
		environ = append(environ, param.EnvPrefix+setting)
	}
	registry, err := param.Load([]*param.Framework{param.Base, param.NewFramework(coll.Name, components)}, environ)
	if err != nil {
		t.Fatal(err)
	}
	engine, err := progress.New(progress.Config{})
	if err != nil {
		t.Fatal(err)
	}
	n := &network{t: t, random: rand.New(rand.NewPCG(1, 2)), engine: engine}
	n.waiting, n.requests = map[route][]*transfer{}, map[*request.Request]bool{}
	if n.runner, err = coll.NewRunner(registry, engine, n, nil, components); err != nil {
		t.Fatal(err)
	}
	engine.Lock()
	t.Cleanup(func() {
		n.runner.Close()
		engine.Unlock()
		engine.Close()
	})
	return n
}

func (n *network) failf(format string, args ...any) {
	n.t.Helper()
	n.t.Fatalf("%s: "+format, append([]any{n.name}, args...)...)
}

func (*network) TrySend(*pml.Comm, datatype.Buffer, int, int) bool { return false }

func (n *network) Isend(c *pml.Comm, buf datatype.Buffer, dest, tag int, _ pml.Mode) *request.Request {
	if n.hosts.Of(c.Rank) != n.hosts.Of(dest) {
		n.crossing += buf.Size()
	}
	return n.post(route{c.Rank, dest, tag}, true, buf.Bytes())
}

func (n *network) Irecv(c *pml.Comm, buf datatype.Buffer, source, tag int) *request.Request {
	n.received[c.Rank] += buf.Size()
	for i := range buf.Bytes() {
		buf.Bytes()[i] = 0xee
	}
	return n.post(route{source, c.Rank, tag}, false, buf.Bytes())
}

func (n *network) Notify(_ *pml.Comm, _ int, notice []byte) {
	n.events = append(n.events, func() { n.runner.Hear(pmi.Proc{}, notice) }) // it names its communicator
}

// Iprobe finds a message but never takes it.
func (n *network) Iprobe(c *pml.Comm, source, tag int, take *pml.Message) *request.Request {
	x := n.newTransfer(route{source, c.Rank, tag}, false, nil)
	queue := n.waiting[x.route]
	x.Status.Cancelled = take != nil || len(queue) == 0 || !queue[0].send
	x.Complete()
	return &x.Request
}

func (n *network) newTransfer(r route, send bool, buf []byte) *transfer {
	x := &transfer{network: n, route: r, send: send, buf: buf, was: bytes.Clone(buf)}
	x.Init(n.engine, x)
	return x
}

func (n *network) post(r route, send bool, buf []byte) *request.Request {
	if send {
		n.count(r.from)
	} else {
		n.count(r.to)
	}
	x := n.newTransfer(r, send, buf)
	if n.outage.cuts(r) {
		x.Fail(errLost)
		return &x.Request
	}
	if send && n.eager {
		copied := n.newTransfer(r, true, x.was)
		n.match(copied)
		x.Complete()
		return &x.Request
	}
	n.match(x)
	return &x.Request
}

func (n *network) match(x *transfer) {
	r, send, queue := x.route, x.send, n.waiting[x.route]
	if len(queue) == 0 || queue[0].send == send {
		n.waiting[r] = append(queue, x)
		return
	}
	out, in := x, queue[0]
	if !send {
		out, in = in, out
	}
	if n.waiting[r] = queue[1:]; len(queue) == 1 {
		delete(n.waiting, r)
	}
	n.events = append(n.events, func() { n.end(out, r) }, func() {
		if in.Status.Bytes = int64(min(len(in.buf), len(out.was))); len(out.was) > len(in.buf) {
			in.Err = errs.New(errs.Truncate, "too long")
		}
		n.untouched(in, r)
		copy(in.buf, out.was)
		in.Complete()
	})
}

func (n *network) end(x *transfer, r route) {
	n.untouched(x, r)
	x.Complete()
}

func (n *network) untouched(x *transfer, r route) {
	if !bytes.Equal(x.buf, x.was) {
		n.failf("a buffer of the message from %d to %d changed in flight (send: %t)", r.from, r.to, x.send)
	}
}

// owner is a communicator that is never freed.
type owner coll.Participants

func (o *owner) Participants() coll.Participants { return coll.Participants(*o) }
func (*owner) Hold()                             {}
func (*owner) Release()                          {}

// run makes each rank's call, and returns their errors.
func (n *network) run(groups []coll.Participants, calls []coll.Call) []error {
	n.t.Helper()
	n.hosts, n.crossing, n.received = groups[0].Hosts, 0, map[int]int64{}
	clear(n.waiting)
	n.hasty = len(calls) <= 8
	requests, states := make([]*request.Request, len(calls)), make([]coll.State, len(calls))
	contexts := make([]pml.Context, len(calls))
	for rank := range calls {
		contexts[rank] = pml.Context(rank)
		n.runner.Attach(&states[rank], &pml.Comm{Rank: rank, Context: contexts[rank], Contexts: contexts}, (*owner)(&groups[rank]))
		defer n.runner.Detach(&states[rank])
	}
	start := func(rank int) {
		if calls[rank].Operation == coll.Barrier && slices.ContainsFunc(requests, func(r *request.Request) bool { return r != nil && r.Done() && r.Err == nil }) {
			n.failf("a rank left the barrier before rank %d entered", rank)
		}
		var err error
		if requests[rank], err = n.runner.Start(&states[rank], &calls[rank], true); err != nil {
			n.failf("%v", err)
		}
	}
	late := n.random.IntN(len(calls))
	for rank := range calls {
		if rank != late {
			n.events = append(n.events, func() { start(rank) })
		}
	}
	n.drain()
	start(late)
	n.drain()
	for n.runner.Watching() {
		n.runner.Review()
		n.drain()
	}
	failures := make([]error, len(calls))
	for rank, r := range requests {
		if !r.Done() {
			n.failf("rank %d waits for ever; unmatched: %v", rank, n.waiting)
		}
		_, failures[rank] = r.Finish()
		n.requests[r] = true
	}
	return failures
}

func (n *network) drain() {
	for len(n.events) > 0 {
		if n.hasty && n.random.IntN(64) == 0 {
			n.runner.Review()
		}
		i, last := n.random.IntN(len(n.events)), len(n.events)-1
		event := n.events[i]
		n.events[i], n.events = n.events[last], n.events[:last]
		event()
	}
}
