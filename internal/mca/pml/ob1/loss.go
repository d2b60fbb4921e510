package ob1

import (
	"slices"

	"github.com/covey-mpi/covey/internal/base/errs"
	"github.com/covey-mpi/covey/internal/base/request"
	"github.com/covey-mpi/covey/internal/mca/pml"
)

// This file has ob1's part in fault tolerance, beyond failing what depends on a lost peer (peer.go).

func (m *module) Review(c *pml.Comm) {
	m.wary = true
	if c.Revoked != nil {
		m.recallSends(c)
	}
	m.sweep()
}

// recallSends fails the sends on a revoked communicator that have not matched. One whose envelope has
// gone ends only when its receiver has dropped that, since until then it may read the buffer.
func (m *module) recallSends(c *pml.Comm) {
	var sends []request.Ref
	rankOf := c.Peers.Index()
	add := func(o *operation) {
		if rank := rankOf(o.peer.proc); rank >= 0 && o.context == c.ContextOf(rank) && o.Err == nil {
			o.Err, sends = c.Revoked, append(sends, o.Ref())
		}
	}
	for _, p := range m.busy {
		for o := p.outbound.first; o != nil; o = o.next {
			add(o.operation())
		}
	}
	for o := range m.eachTransfer {
		if o.state == awaitingReply {
			add(o)
		}
	}
	for _, ref := range sends {
		if ref.Request.Ref() == ref { // a completion may have ended another
			_ = ref.Request.Cancel() // a send never refuses
		}
	}
}

// unharmed reports whether no peer of a communicator has failed. Such a one, as a shrunk one is,
// keeps its speed after a loss.
func (m *module) unharmed(ctx *context) bool {
	if ctx.spared != m.losses && !slices.ContainsFunc(m.lost, func(p *peer) bool { return ctx.comm.Peers.Rank(p.proc) >= 0 }) {
		ctx.spared = m.losses
	}
	return ctx.spared == m.losses
}

// giveUp fails an operation. A receive from any source that has only lost a possible sender is interrupted instead.
func (m *module) giveUp(o *operation, err error) {
	if o.state == posted && o.source() == request.AnySource && errs.ClassOf(err) == errs.ProcFailed &&
		m.contexts[o.context.Index()].comm.Revoked == nil && o.Interrupt(err) {
		o.state = interrupted
		return
	}
	o.Err = err
	m.end(o)
}

// resume undoes that interruption, if there is one.
func (o *operation) resume() {
	if o.state == interrupted {
		o.state = posted
		o.Resume()
	}
}
