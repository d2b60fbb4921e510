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

func (m *module) expect(c *pml.Comm, source, tag int) *operation {
	o := m.newOperation()
	o.comm, o.pattern = c, m.pattern(c.Context, source, tag)
	m.contexts[c.Context.Index()].receives++
	return o
}

func (m *module) Irecv(c *pml.Comm, buf datatype.Buffer, source, tag int) *request.Request {
	if err := m.refusal(c.Context); err != nil {
		return m.failed(err)
	}
	o := m.expect(c, source, tag)
	o.lend(buf)
	m.post(o)
	return &o.Request
}

func (m *module) post(o *operation) {
	m.engine.Nudge()
	if len(m.waiting) == 0 || !m.full && !m.isDue(o.pattern, o) {
		if stage, err := m.offer(o); !errors.Is(err, mtl.ErrAgain) {
			o.receiving(stage, err)
			return
		}
		m.full = true
	}
	o.stage, m.waiting = held, append(m.waiting, o)
}

// listen receives a message of the module's own.
func (m *module) listen(envelope uint64, data []byte) *operation {
	o := m.newOperation()
	o.pattern = mtl.Pattern{Tag: envelope}
	o.lend(datatype.Bytes(data))
	m.post(o)
	return o
}

// offer gives the library a receive.
func (m *module) offer(o *operation) (stage, error) {
	if len(m.kept) == 0 || m.findKept(o.pattern) < 0 {
		return posted, m.network.Receive(o.pattern, o.data, o.id)
	}
	_, _, _ = m.peek(o.pattern, true, o) // it is there
	return filling, m.take(o)
}

func (o *operation) receiving(stage stage, err error) {
	if o.stage = stage; err != nil {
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

func (o *operation) consumes() bool { return o.stage == held || o.take != nil }

func (m *module) Iprobe(c *pml.Comm, source, tag int, take *pml.Message) *request.Request {
	if err := m.refusal(c.Context); err != nil {
		return m.failed(err)
	}
	o := m.expect(c, source, tag)
	o.stage, o.take, m.waiting = probing, take, append(m.waiting, o)
	m.look(o)
	m.engine.Nudge()
	return &o.Request
}

// serve posts the receives that no longer have to wait. If thorough, it also looks for the
// messages of all the rest. It reports whether any has left the list.
func (m *module) serve(thorough bool) (worked bool) {
	for m.full = false; len(m.waiting) > 0 && m.waiting[0].stage == held; worked = true {
		o := m.waiting[0]
		stage, err := m.offer(o)
		if m.full = errors.Is(err, mtl.ErrAgain); m.full {
			break
		}
		remove(&m.waiting, o)
		o.receiving(stage, err)
	}
	for i := 0; thorough && i < len(m.waiting); i++ {
		if m.look(m.waiting[i]) {
			i, worked = i-1, true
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
	message, claim := o, o.consumes()
	e, found, err := m.peek(o.pattern, false, o)
	if err == nil && (!found || m.isDue(mtl.Pattern{Tag: e.Tag}, o)) {
		return false
	}
	if err == nil && claim {
		if o.take != nil {
			message = m.newOperation()
		}
		if _, found, err = m.peek(mtl.Pattern{Tag: e.Tag}, true, message); !found && message != o {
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
	case o.stage == held:
		m.fill(o)
	default:
		if claim {
			message.stage, message.comm, *o.take = taken, o.comm, message
			m.contexts[o.comm.Context.Index()].receives++
		}
		o.Status = m.status(e.Tag, e.Size)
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
	o.lend(buf)
	m.fill(o)
	m.engine.Nudge()
	return &o.Request
}

func (m *module) fill(o *operation) { o.receiving(filling, m.take(o)) }

func (m *module) take(o *operation) error {
	err := m.network.Take(o.data, o.id)
	if errors.Is(err, mtl.ErrAgain) {
		err, m.claimed = nil, append(m.claimed, o)
	}
	return err
}

// refill offers the library the claimed messages again.
func (m *module) refill() {
	again := slices.Clone(m.claimed)
	m.claimed = m.claimed[:0]
	for _, o := range again {
		m.fill(o)
	}
}

// arrived ends a receive.
func (o *operation) arrived(e *mtl.Event) {
	m := o.module
	if e.Outcome < mtl.Done {
		o.end(errs.New(errs.ProcAborted, "cannot receive: %v", m.network.Explain(e.Outcome)))
		return
	}
	if o.Status.Cancelled = e.Outcome == mtl.Cancelled; !o.Status.Cancelled {
		m.taken++
	}
	if o.Status.Cancelled || o.comm == nil {
		o.end(nil)
		return
	}
	s := m.status(e.Tag, e.Size)
	m.Received.Add(s.Bytes)
	if len(m.borrowers) > 0 {
		m.noteReceived(o.comm.Peers.Proc(int(s.Source)), e.Tag)
	}
	if !o.buf.Contiguous() {
		o.buf.Unpack(o.data[:e.Size], 0)
	}
	if e.Tag&synchronous != 0 {
		m.send(o.comm.Peers.Proc(int(s.Source)), m.receiptFor(e.Tag, m.rank()), datatype.Buffer{}).Then(unheard{})
	}
	var err error
	if e.Outcome == mtl.Truncated {
		err = errs.New(errs.Truncate, "the message from rank %d is longer than the receive buffer, which holds %d bytes", s.Source, o.buf.Size())
	} else if !o.buf.Contiguous() {
		err = o.buf.Fit(s.Bytes, s.Source)
	}
	o.Status = s
	o.end(err)
}

// unheard is Detach for a receipt, without the allocation.
type unheard struct{}

func (unheard) Completed(r *request.Request) { _, _ = r.Finish() }
