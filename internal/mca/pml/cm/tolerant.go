package cm

import (
	"cmp"
	"slices"

	"github.com/covey-mpi/covey/internal/base/errs"
	"github.com/covey-mpi/covey/internal/base/request"
	"github.com/covey-mpi/covey/internal/data/datatype"
	"github.com/covey-mpi/covey/internal/mca/bml"
	"github.com/covey-mpi/covey/internal/mca/pml"
)

// tolerant stands in front of the module in a job that tolerates losses. No library gives back a send, or a
// receive that has matched, and one whose peer has died may never end. So the library sees only copies of the
// program's buffers, and a call can fail at once while the library keeps its operation.
type tolerant struct{ *module }

// call is a send, a receive or a probe of the program's.
type call struct {
	request.Request
	owner *tolerant
	comm  *pml.Comm
	rank  int              // of the peer, or AnySource
	part  *request.Request // the module's operation; nil while the call waits to hear that its peer is lost

	buf     datatype.Buffer // of a receive
	staged  []byte
	receive bool
	message pml.Message  // what a probe has taken
	take    *pml.Message // where the program wants that
}

func newTolerant(m *module) *tolerant {
	t := &tolerant{m}
	m.tolerated = map[*call]bool{}
	m.limits.MaxInject, m.direct = -1, nil // the library could not say which injected message it has lost
	m.table.Subscribe(bml.Everyone, func(error) {
		t.reviewWhenQuiet()
		m.dropLost()
	})
	return t
}

// dropLost ends the sends to lost ranks that the library has no room for, as it may never have.
func (m *module) dropLost() {
	for _, p := range m.table.Lost(bml.Everyone) {
		if p.Proc.Job != m.launcher.Self().Job || m.peers[p.Proc.Rank] == nil {
			continue
		}
		peer := m.peers[p.Proc.Rank]
		peer.err = p.Err
		for len(peer.queue) > 0 && m.failure == nil {
			o := peer.queue[0]
			remove(&peer.queue, o)
			o.end(p.Err)
		}
	}
}

func (t *tolerant) newCall(c *pml.Comm, rank int) *call {
	x := &call{owner: t, comm: c, rank: rank}
	x.Init(t.engine, x)
	t.tolerated[x] = true
	return x
}

// hopeless returns why a call should not wait.
func (x *call) hopeless() error {
	if err := cmp.Or(x.owner.failure, x.comm.Revoked); err != nil {
		return err
	}
	for _, p := range x.owner.table.Lost(&x.comm.Peers) {
		if x.rank == request.AnySource && !slices.Contains(x.comm.Acked, p.Proc) || x.rank >= 0 && x.comm.Peers.Proc(x.rank) == p.Proc {
			return p.Err
		}
	}
	return nil
}

// follow has the call wait for an operation of the module's, and reviews it if that does not end at once.
func (x *call) follow(part *request.Request) *request.Request {
	x.part = part
	part.Then(x)
	switch t := x.owner; {
	case !t.tolerated[x]:
	case x.receive && x.rank >= 0 && x.hopeless() != nil && t.failure == nil && x.comm.Revoked == nil:
		t.reviewWhenQuiet()
	default:
		x.review()
	}
	return &x.Request
}

func (t *tolerant) Isend(c *pml.Comm, buf datatype.Buffer, dest, tag int, mode pml.Mode) *request.Request {
	x := t.newCall(c, dest)
	err := x.hopeless()
	if err == nil {
		x.staged, err = t.pool.TryGet(int(buf.Size()))
	}
	if err != nil {
		x.end(err)
		return &x.Request
	}
	buf.Pack(x.staged, 0)
	return x.follow(t.module.Isend(c, datatype.Bytes(x.staged), dest, tag, mode))
}

// Irecv starts a wildcard with a probe, which unlike a receive can be withdrawn at once with no message lost.
func (t *tolerant) Irecv(c *pml.Comm, buf datatype.Buffer, source, tag int) *request.Request {
	x := t.newCall(c, source)
	x.buf, x.receive = buf, true
	if source == request.AnySource {
		return x.follow(t.module.Iprobe(c, source, tag, &x.message))
	}
	return x.startReceive(func(staged datatype.Buffer) *request.Request { return t.module.Irecv(c, staged, source, tag) })
}

func (x *call) startReceive(start func(datatype.Buffer) *request.Request) *request.Request {
	var err error
	x.staged, err = x.owner.pool.TryGet(int(x.buf.Size()))
	if err != nil {
		x.end(err)
		return &x.Request
	}
	return x.follow(start(datatype.Bytes(x.staged)))
}

func (t *tolerant) Iprobe(c *pml.Comm, source, tag int, take *pml.Message) *request.Request {
	return t.probe(c, source, tag, take, nil)
}

func (t *tolerant) IprobeFor(c *pml.Comm, tag int, take *pml.Message, owner pml.Wanter) *request.Request {
	return t.probe(c, request.AnySource, tag, take, owner)
}

func (t *tolerant) probe(c *pml.Comm, source, tag int, take *pml.Message, owner pml.Wanter) *request.Request {
	x := t.newCall(c, source)
	if take != nil {
		x.take, take = take, &x.message
	}
	if owner != nil {
		owner = wantedByCall{x, owner}
	}
	return x.follow(t.module.probe(c, source, tag, take, owner))
}

// wantedByCall keeps the probe of a call that has failed from taking a message as it is cancelled.
type wantedByCall struct {
	call  *call
	owner pml.Wanter
}

func (w wantedByCall) Wanted() bool { return w.call.owner.tolerated[w.call] && w.owner.Wanted() }

// takenMessage is a call whose probe has taken a message.
type takenMessage call

func (probe *takenMessage) Receive(buf datatype.Buffer) *request.Request {
	x := probe.owner.newCall(probe.comm, probe.rank)
	x.buf, x.receive = buf, true
	return x.startReceive(probe.message.Receive)
}

func (x *call) Completed(part *request.Request) {
	x.Resume()
	status, err := part.Finish()
	x.part, x.Status = nil, status
	switch {
	case errs.ClassOf(err) == errs.ProcAborted && x.rank >= 0 && x.owner.failure == nil:
		x.owner.table.Suspect(x.comm.Peers.Proc(x.rank), err) // the news of its loss ends the call
		return
	case x.take != nil && x.message != nil:
		x.rank, *x.take = int(status.Source), (*takenMessage)(x)
	case x.message != nil:
		message := x.message
		x.rank, x.message = int(status.Source), nil
		x.startReceive(message.Receive)
		return
	case x.receive && !status.Cancelled && status.Bytes > 0:
		x.buf.Unpack(x.staged[:status.Bytes], 0)
		err = cmp.Or(err, x.buf.Fit(status.Bytes, status.Source))
	}
	x.owner.pool.Put(x.staged)
	x.end(err)
}

func (x *call) end(err error) {
	delete(x.owner.tolerated, x)
	x.staged, x.buf = nil, datatype.Buffer{}
	x.Fail(err)
}

// Review looks at the calls on every communicator.
func (t *tolerant) Review(*pml.Comm) {
	for x := range t.tolerated {
		x.review()
	}
}

// reviewWhenQuiet first lets the library deliver the messages that have come before a loss.
func (t *tolerant) reviewWhenQuiet() {
	t.whenQuiet = func() { t.Review(nil) }
	t.engine.Nudge()
}

func (t *tolerant) Fail(err error) {
	t.module.Fail(err)
	t.Review(nil)
}

func (x *call) review() {
	x.Resume()
	err := x.hopeless()
	if err == nil || x.receive && x.rank == request.AnySource && x.comm.Revoked == nil && errs.ClassOf(err) == errs.ProcFailed && x.Interrupt(err) {
		return
	}
	delete(x.owner.tolerated, x)
	if part := x.part; part != nil {
		part.Then(discard{})
		_ = part.Cancel() // it never fails
	}
	x.end(err)
}

func (x *call) Cancel() error {
	if x.part == nil {
		return nil
	}
	return x.part.Cancel()
}

func (*call) Recycle() {}
