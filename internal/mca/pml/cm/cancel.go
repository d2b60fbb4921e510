package cm

import (
	"math"
	"slices"

	"github.com/covey-mpi/covey/internal/data/datatype"
	"github.com/covey-mpi/covey/internal/mca/mtl"
	"github.com/covey-mpi/covey/internal/rte/pmi"
)

// No library takes back a send, so its receiver is asked to drop the message. Until the answer
// comes, the sender starts no other send to that peer. The receiver can only claim messages from the
// oldest on, so it keeps those that it has to claim on the way (module.kept).

const (
	answerTag = 1 // beside the flags of a control message, with the answering rank as its source

	// maxHistory bounds the memory for a send that stays in flight while others pass. A send can be
	// cancelled until at least half as many have followed it.
	maxHistory = 1 << 17
	cancelled  = math.MaxUint64 // in a history, in place of the envelope
)

// cancelRequest names the message to drop.
type cancelRequest struct {
	Envelope uint64
	Later    uint64 // how many messages with that envelope were sent after it
}

// history holds the envelopes that went to a peer since the oldest of the program's sends that is still in flight.
type history struct {
	envelopes []uint64
	forgotten int
}

// add returns the message's number.
func (h *history) add(envelope uint64) int {
	if len(h.envelopes) == maxHistory {
		h.forget(maxHistory / 2)
	}
	h.envelopes = append(h.envelopes, envelope)
	return h.forgotten + len(h.envelopes) - 1
}

// hasRoom reports whether addInPlace may be called, which unlike add serves a direct call.
func (h *history) hasRoom() bool { return len(h.envelopes) < min(cap(h.envelopes), maxHistory) }

func (h *history) addInPlace(envelope uint64) {
	h.envelopes = h.envelopes[:len(h.envelopes)+1]
	h.envelopes[len(h.envelopes)-1] = envelope
}

// forget drops the oldest n envelopes.
func (h *history) forget(n int) {
	h.envelopes = slices.Delete(h.envelopes, 0, n)
	h.forgotten += n
}

// askToCancel asks the receiver to drop a send that the library has.
func (o *operation) askToCancel() {
	m, p := o.module, o.peer
	i := o.number - p.history.forgotten
	if i < 0 || p.history.envelopes[i] == cancelled {
		return
	}
	r := cancelRequest{Envelope: p.history.envelopes[i]}
	p.history.envelopes[i] = cancelled
	for _, envelope := range p.history.envelopes[i:] {
		if envelope == r.Envelope {
			r.Later++
		}
	}
	o.cancelling = true
	p.cancels++
	answer := make([]byte, 1)
	m.receiveInternal(m.own(m.control|answerTag, p.rank), answer).Then(onEnd(func(err error) {
		p.cancels--
		o.cancelling, o.Status.Cancelled = false, err == nil && answer[0] == 1
		o.settle()
	}))
	m.sendControl(p.proc, controlHeader{Kind: cancelControl, Cancel: r}, nil)
}

// answerCancel sends one byte, which is 1 if the message has been dropped.
func (m *module) answerCancel(sender pmi.Proc, r cancelRequest) {
	answer := []byte{0}
	if m.withdraw(r, m.sender(int(sender.Rank))) {
		answer[0] = 1
	}
	m.send(sender, m.own(m.control|answerTag, m.rank()).Tag, datatype.Bytes(answer)).Then(discard{})
}

// withdraw drops a message unless it has matched. Those with one envelope match in order, so it
// has not if more of them are left than followed it.
func (m *module) withdraw(r cancelRequest, from mtl.Sender) bool {
	alike := mtl.Pattern{Tag: r.Envelope, Ignore: m.synchronous, From: from}
	for m.keepNext(alike) {
		continue
	}
	for i, k := range slices.Backward(m.kept) {
		if !alike.Overlaps(m.patternOf(&k.Event)) {
			continue
		}
		if r.Later == 0 {
			m.kept = slices.Delete(m.kept, i, i+1)
			m.fill(k.holder)
			k.holder.Then(discard{})
			return true
		}
		r.Later--
	}
	return false
}

// keepNext claims a communicator's oldest message, if the library holds any that matches p.
func (m *module) keepNext(p mtl.Pattern) bool {
	o := m.newOperation()
	e, found, err := m.network.Peek(p, false, o.id)
	if found {
		e, found, err = m.network.Peek(mtl.Pattern{Tag: p.Tag, Ignore: m.synchronous | m.sources | math.MaxUint32}, true, o.id)
	}
	if !found || err != nil {
		o.Recycle()
		return false
	}
	m.kept = append(m.kept, keptMessage{e, o})
	return true
}

// keptMessage is older than any of its communicator that the library still matches.
type keptMessage struct {
	mtl.Event
	holder *operation
}

func (m *module) findKept(p mtl.Pattern) int {
	return slices.IndexFunc(m.kept, func(k keptMessage) bool { return p.Overlaps(m.patternOf(&k.Event)) })
}

// peek is the library's, with the kept messages first.
func (m *module) peek(p mtl.Pattern, claim bool, o *operation) (mtl.Event, bool, error) {
	i := m.findKept(p)
	if i < 0 {
		return m.network.Peek(p, claim, o.id)
	}
	k := m.kept[i]
	if claim { // to the library, a claimed message belongs to an ID
		m.kept = slices.Delete(m.kept, i, i+1)
		o.id, k.holder.id = k.holder.id, o.id
		m.operations[o.id], m.operations[k.holder.id] = o, k.holder
		k.holder.Recycle()
	}
	return k.Event, true, nil
}
