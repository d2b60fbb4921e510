package check

import (
	"maps"

	"github.com/covey-mpi/covey/internal/base/bytepool"
	"github.com/covey-mpi/covey/internal/base/callsite"
	"github.com/covey-mpi/covey/internal/base/errs"
	"github.com/covey-mpi/covey/internal/base/request"
	"github.com/covey-mpi/covey/internal/core"
	"github.com/covey-mpi/covey/internal/data/datatype"
	"github.com/covey-mpi/covey/internal/mca/pml"
)

// sink receives every message on a communicator after the program's last receive there. It reports
// each as never received, and by receiving it lets its synchronous send complete. Its methods need the lock.
type sink struct {
	checker *Checker
	comm    *core.Comm
	receive *request.Request // nil once it has ended
	packet  []byte           // nil until a message has matched that receive
	closed  bool
}

// maxSinks bounds the freed communicators that keep a sink, and with it their context.
const maxSinks = 32

func (k *Checker) newSinkLocked(c *core.Comm) *sink {
	s := &sink{checker: k, comm: c}
	s.post()
	return s
}

func (s *sink) post() {
	s.receive = s.comm.IrecvNewLocked(request.AnySource, request.AnyTag, func(size int64) datatype.Buffer {
		s.checker.undelivered++
		var err error
		s.packet, err = bytepool.Make(size) // a network may deliver nothing of a message that it truncates
		if err != nil {
			s.packet = make([]byte, headerSize)
		}
		return datatype.Bytes(s.packet)
	})
	s.receive.Then(s)
}

// Completed implements request.Observer.
func (s *sink) Completed(part *request.Request) {
	_, err := part.Finish()
	k, packet := s.checker, s.packet
	s.receive, s.packet = nil, nil
	if packet != nil {
		defer k.deliveredLocked()
	}
	if err != nil && errs.ClassOf(err) != errs.Truncate || len(packet) < headerSize {
		return
	}
	sender, _ := readHeader(packet)
	sender.Did = "sends it"
	k.reportLocked(messageLeft, sender, k.party(callsite.Site{Call: "the program"}, "has no receive for it"))
	if !s.closed {
		s.post()
	}
}

// close ends the sink of a communicator that has been freed, and gives up its context.
func (s *sink) close() {
	s.closed = true
	if s.receive != nil {
		_ = s.receive.Cancel() // a receive that nothing has matched can always be cancelled
	}
	s.checker.instance.PMLLocked().Detach(s.comm.PML())
}

// CommFreedLocked implements core.Checker.
func (k *Checker) CommFreedLocked(c *core.Comm) (keepsContext bool) {
	needsSink := k.coversLocked(c) && !k.comms[c]
	delete(k.comms, c)
	if !needsSink {
		return false
	}
	k.sinks = append(k.sinks, k.newSinkLocked(c))
	if len(k.sinks) > maxSinks {
		k.sinks[0].close()
		k.sinks = k.sinks[1:]
	}
	return true
}

// trackedRequests holds the requests that have no operation, such as those of files and windows.
type trackedRequests struct {
	sites map[request.Ref]callsite.Site
	kept  int // how many were left after the last prune
}

// prune forgets those that the program has completed or freed.
func (t *trackedRequests) prune() {
	maps.DeleteFunc(t.sites, func(ref request.Ref, _ callsite.Site) bool { return ref.Request.Ref() != ref })
	t.kept = len(t.sites)
}

// TrackRequest implements core.Checker.
func (k *Checker) TrackRequest(ref request.Ref) {
	site := k.instance.CallerInFull()
	k.engine.Lock()
	defer k.engine.Unlock()
	if len(k.tracked.sites) > 2*k.tracked.kept+64 {
		k.tracked.prune()
	}
	k.tracked.sites[ref] = site
}

// Conclude implements core.Checker. It returns once each of the rank's messages has met a receive
// or a sink, so that every finding comes before the end of the job.
func (k *Checker) Conclude(leaked []callsite.Site) {
	k.dropProbed()
	k.engine.Lock()
	defer k.engine.Unlock()
	for o := range k.operations {
		if !o.freed() {
			k.tracked.sites[o.ref] = o.site
		}
	}
	k.tracked.prune()
	for _, at := range k.tracked.sites {
		k.reportLocked(requestLeft, k.party(at, "starts it"))
	}
	for c, hasSink := range k.comms {
		// A spawned job never asked for the communicator with its parents, and need not free it.
		if c.Origin().Call != "" && c.OwnerLocked() != pml.OwnedByLibrary && !c.FreedLocked() && !c.PML().Spans {
			leaked = append(leaked, c.Origin())
		}
		if k.coversLocked(c) && !hasSink {
			k.comms[c] = true
			k.newSinkLocked(c)
		}
	}
	for _, made := range leaked {
		k.reportLocked(handleLeft, k.party(made, "makes it"))
	}
	k.concluded = true
	k.awaitDeliveryLocked()
}

// FencedLocked implements core.Checker. Messages may have reached the sinks during the fence.
func (k *Checker) FencedLocked() {
	if k.concluded {
		k.awaitDeliveryLocked()
	}
}

// dropProbed receives the messages that matched probes have taken, so that their senders can go on.
func (k *Checker) dropProbed() {
	k.engine.Lock()
	probed := k.probed
	k.probed = map[*core.Message]probedMessage{}
	for _, m := range probed {
		k.reportLocked(messageLeft, k.party(m.site, "takes it"))
	}
	k.engine.Unlock()
	for m := range probed {
		ref, _ := m.Irecv(datatype.Buffer{}) // nothing else has received it
		_ = ref.Free()
	}
}

// awaitDeliveryLocked returns once no message is undelivered. It lets go of the lock at times.
func (k *Checker) awaitDeliveryLocked() {
	if k.undelivered > 0 {
		r := k.joins.Pending()
		k.allDelivered = r
		r.Await()
		_, _ = r.Finish() // it has no error
	}
}

func (k *Checker) deliveredLocked() {
	k.undelivered--
	if k.undelivered == 0 && k.allDelivered != nil {
		k.allDelivered.Complete()
		k.allDelivered = nil
	}
}
