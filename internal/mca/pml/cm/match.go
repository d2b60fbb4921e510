package cm

import (
	"errors"
	"slices"

	"github.com/covey-mpi/covey/internal/base/errs"
	"github.com/covey-mpi/covey/internal/base/request"
	"github.com/covey-mpi/covey/internal/data/datatype"
	"github.com/covey-mpi/covey/internal/mca/mtl"
	"github.com/covey-mpi/covey/internal/mca/pml"
)

// A library can only be asked whether a message is there now, so probes wait in a list and ask
// again. A receive joins them if the library has no room for it, or if it could take a message
// that is due to one of them. It then claims its message as a probe does.

func (m *module) newReceive(c *pml.Comm, source, tag int) *operation {
	o := m.newOperation()
	o.comm, o.pattern, o.source = c, m.pattern(c, source, tag), int32(source)
	m.contexts[c.Context.Index()].receives++
	return o
}

func (m *module) Irecv(c *pml.Comm, buf datatype.Buffer, source, tag int) *request.Request {
	if err := m.checkContext(c.Context); err != nil {
		return m.failed(err)
	}
	o := m.newReceive(c, source, tag)
	if o.setBuffer(buf) {
		m.post(o)
	}
	return &o.Request
}

func (*module) Wildcards(*pml.Comm) []int { return []int{request.AnySource} }

func (m *module) post(o *operation) {
	m.engine.Nudge()
	if len(m.waiting) == 0 || !m.full && !m.isDue(o.pattern, o) {
		state, err := m.postToLibrary(o)
		if !errors.Is(err, mtl.ErrAgain) {
			o.receiving(state, err)
			return
		}
		m.full = true
	}
	o.state, m.waiting = held, append(m.waiting, o)
}

// receiveInternal receives a message of the module's own.
func (m *module) receiveInternal(p mtl.Pattern, data []byte) *operation {
	return m.receiveInto(p, datatype.Bytes(data))
}

func (m *module) receiveInto(p mtl.Pattern, buf datatype.Buffer) *operation {
	o := m.newOperation()
	o.pattern = p
	if o.setBuffer(buf) {
		m.post(o)
	}
	return o
}

// postToLibrary gives the library a receive.
func (m *module) postToLibrary(o *operation) (state, error) {
	if len(m.kept) == 0 || m.findKept(o.pattern) < 0 {
		return posted, m.network.Receive(o.pattern, o.lend(), o.id)
	}
	_, _, _ = m.peek(o.pattern, true, o) // it is there
	return filling, m.take(o)
}

func (o *operation) receiving(state state, err error) {
	o.state = state
	if err != nil {
		o.end(errs.New(errs.Other, "cannot receive: %v", err))
	}
}

// isDue reports whether a message that matches p may belong to one that has waited longer than o.
func (m *module) isDue(p mtl.Pattern, o *operation) bool {
	for _, older := range m.waiting {
		if older == o {
			break
		}
		if older.consumes() && older.pattern.Overlaps(p) {
			return true
		}
	}
	return false
}

func (o *operation) consumes() bool { return o.state == held || o.take != nil && o.isWanted() }
func (o *operation) isWanted() bool { return o.owner == nil || o.owner.Wanted() }

func (m *module) Iprobe(c *pml.Comm, source, tag int, take *pml.Message) *request.Request {
	return m.probe(c, source, tag, take, nil)
}

func (m *module) IprobeFor(c *pml.Comm, tag int, take *pml.Message, owner pml.Wanter) *request.Request {
	return m.probe(c, request.AnySource, tag, take, owner)
}

func (m *module) probe(c *pml.Comm, source, tag int, take *pml.Message, owner pml.Wanter) *request.Request {
	if err := m.checkContext(c.Context); err != nil {
		return m.failed(err)
	}
	o := m.newReceive(c, source, tag)
	o.state, o.take, o.owner, m.waiting = probing, take, owner, append(m.waiting, o)
	m.look(o)
	m.engine.Nudge()
	return &o.Request
}

// serve posts the receives that no longer have to wait. If thorough, it also looks for the
// messages of all the rest. It reports whether any has left the list.
func (m *module) serve(thorough bool) (worked bool) {
	m.full = false
	for len(m.waiting) > 0 && m.waiting[0].state == held {
		o := m.waiting[0]
		state, err := m.postToLibrary(o)
		m.full = errors.Is(err, mtl.ErrAgain)
		if m.full {
			break
		}
		remove(&m.waiting, o)
		o.receiving(state, err)
		worked = true
	}
	return thorough && m.lookForAll() || worked
}

// lookForAll reports whether it has found the message of any waiting operation. Each look costs a call of
// the library, so it passes over an operation that is like the last, or whose communicator has no message.
func (m *module) lookForAll() (worked bool) {
	var missed mtl.Pattern
	var last *pml.Comm // that of missed; nil unless the last look was in vain
	asked, empty := false, false
	for i := 0; i < len(m.waiting); i++ {
		o := m.waiting[i]
		switch {
		case o.comm == nil || o.comm != last:
			asked, empty = false, false
		case o.pattern == missed:
			continue
		case !asked:
			asked, empty = true, !m.holds(m.anything(o.comm.Context))
		}
		if empty || !o.isWanted() {
			continue
		}
		missed, last = o.pattern, o.comm
		found := m.look(o)
		if found {
			i, worked, last = i-1, true, nil
		}
	}
	return worked
}

// holds reports whether a message may be waiting that matches p.
func (m *module) holds(p mtl.Pattern) bool {
	o := m.newOperation()
	defer o.Recycle()
	_, found, err := m.peek(p, false, o)
	return found || err != nil
}

// look reports whether it has found the message of a waiting operation.
func (m *module) look(o *operation) bool {
	if !o.isWanted() {
		return false
	}
	message, claim := o, o.consumes()
	e, found, err := m.peek(o.pattern, false, o)
	if err == nil && (!found || m.isDue(m.patternOf(&e), o)) {
		return false
	}
	if err == nil && claim {
		if o.take != nil {
			message = m.newOperation()
		}
		_, found, err = m.peek(m.patternOf(&e), true, message)
		if !found && message != o {
			message.Recycle()
		}
		if err == nil && !found {
			return false
		}
	}
	remove(&m.waiting, o)
	switch {
	case err != nil:
		o.receiving(idle, err)
	case o.state == held:
		m.fill(o)
	default:
		if claim {
			message.state, message.comm, message.source, *o.take = taken, o.comm, o.source, message
			m.contexts[o.comm.Context.Index()].receives++
		}
		o.Status = o.status(&e)
		o.Status.Bytes += m.restOf(e.Mark)
		o.end(nil)
	}
	return true
}

// Receive turns a message that a probe took into its own receive.
func (o *operation) Receive(buf datatype.Buffer) *request.Request {
	m := o.module
	if m.failure != nil {
		return m.failed(m.failure)
	}
	if o.setBuffer(buf) {
		m.fill(o)
	}
	m.engine.Nudge()
	return &o.Request
}

func (m *module) fill(o *operation) { o.receiving(filling, m.take(o)) }

func (m *module) take(o *operation) error {
	err := m.network.Take(o.lend(), o.id)
	if errors.Is(err, mtl.ErrAgain) {
		err, m.claimed = nil, append(m.claimed, o)
	}
	return err
}

// refill tries again to receive the claimed messages that the library refused.
func (m *module) refill() {
	again := slices.Clone(m.claimed)
	m.claimed = m.claimed[:0]
	for _, o := range again {
		m.fill(o)
	}
}

// onReceived ends a receive.
func (o *operation) onReceived(e *mtl.Event) {
	m := o.module
	if e.Outcome < mtl.Done {
		o.end(errs.New(errs.ProcAborted, "cannot receive: %v", m.network.Explain(e.Outcome)))
		return
	}
	o.Status.Cancelled = e.Outcome == mtl.Cancelled
	if !o.Status.Cancelled {
		m.taken++
	}
	if !o.Status.Cancelled && o.packed != nil {
		o.buf.Unpack(o.packed[:e.Size], 0)
	}
	switch {
	case o.Status.Cancelled:
		o.end(nil)
	case e.Mark != 0:
		o.receiveRest(*e)
	default:
		o.deliver(e)
	}
}

// deliver ends a receive that has its data.
func (o *operation) deliver(e *mtl.Event) {
	m := o.module
	if o.comm == nil {
		o.end(nil)
		return
	}
	s := o.status(e)
	m.Received.Add(s.Bytes)
	m.noteReceived(o.comm, s)
	if e.Tag&m.synchronous != 0 {
		m.send(o.comm.Peers.Proc(int(s.Source)), m.receiptFor(e.Tag, m.rank()).Tag, datatype.Buffer{}).Then(discard{})
	}
	var err error
	if e.Outcome == mtl.Truncated {
		err = errs.New(errs.Truncate, "the message from rank %d is longer than the receive buffer, which holds %v", s.Source, errs.Bytes(o.buf.Size()))
	} else if !o.buf.Contiguous() {
		err = o.buf.Fit(s.Bytes, s.Source)
	}
	o.Status = s
	o.end(err)
}

// discard recycles a request of the module's own when it ends. It is Detach without the allocation.
type discard struct{}

func (discard) Completed(r *request.Request) { _, _ = r.Finish() }
