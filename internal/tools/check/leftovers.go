package check

import (
	"maps"

	"github.com/covey-mpi/covey/internal/base/callsite"
	"github.com/covey-mpi/covey/internal/base/request"
	"github.com/covey-mpi/covey/internal/core"
	"github.com/covey-mpi/covey/internal/data/datatype"
)

// net catches the messages on a communicator after the program's last receive there. That names
// their senders, and lets them go on.
type net struct {
	rank      *Rank
	comm      core.Backstage
	receive   *request.Request // nil once it has ended
	packet    []byte
	withdrawn bool
}

// maxNets bounds the freed communicators that keep a net, and with it their context.
const maxNets = 32

func (r *Rank) cast(c *core.Comm) *net {
	n := &net{rank: r, comm: c.Backstage()}
	n.listen()
	return n
}

func (n *net) listen() {
	n.receive = n.comm.IrecvNew(request.AnySource, request.AnyTag, func(size int64) datatype.Buffer {
		n.rank.moving++
		n.packet = make([]byte, size) // a network may deliver nothing of a message that it truncates
		return datatype.Bytes(n.packet)
	})
	n.receive.Then(n)
}

func (n *net) Completed(part *request.Request) {
	_, err := part.Finish()
	packet := n.packet
	if n.receive, n.packet = nil, nil; packet != nil {
		defer n.rank.arrived()
	}
	if err != nil || len(packet) < labelSize {
		return
	}
	sender, _ := readLabel(packet)
	sender.Did = "sends it"
	n.rank.report(messageLeft, sender, n.rank.did(callsite.Site{Call: "the program"}, "has no receive for it"))
	if !n.withdrawn {
		n.listen()
	}
}

func (n *net) withdraw() {
	if n.withdrawn = true; n.receive != nil {
		_ = n.receive.Cancel() // a receive that nothing has matched can always be withdrawn
	}
	n.comm.Detach()
}

// Freed implements core.Auditor.
func (r *Rank) Freed(c *core.Comm) {
	needed := r.covers(c) && !r.comms[c].netted
	if delete(r.comms, c); !needed {
		c.Backstage().Detach()
		return
	}
	if r.nets = append(r.nets, r.cast(c)); len(r.nets) > maxNets {
		r.nets[0].withdraw()
		r.nets = r.nets[1:]
	}
}

// notes holds the requests that have no operation, such as those of files and windows.
type notes struct {
	sites map[request.Ref]callsite.Site
	kept  int // by the last pruning
}

func (n *notes) prune() {
	maps.DeleteFunc(n.sites, func(ref request.Ref, _ callsite.Site) bool { return ref.Request.Ref() != ref })
	n.kept = len(n.sites)
}

// Note has the check see to it that the program completes or frees a request, which this thread has just started.
func (r *Rank) Note(ref request.Ref) {
	r.Engine.Lock()
	defer r.Engine.Unlock()
	if len(r.noted.sites) > 2*r.noted.kept+64 {
		r.noted.prune()
	}
	r.noted.sites[ref] = r.Instance.Caller()
}

// Left reports a handle that an API still holds when the program has made its last call.
func (r *Rank) Left(made callsite.Site) {
	r.Engine.Lock()
	defer r.Engine.Unlock()
	r.report(handleLeft, r.did(made, "makes it"))
}

// Conclude implements core.Auditor. It returns once each of the rank's messages has met a receive
// or a net, so that every finding comes before the end of the job.
func (r *Rank) Conclude() {
	for o := range r.operations {
		if !o.freed() {
			r.noted.sites[o.ref] = o.site
		}
	}
	r.noted.prune()
	for _, at := range r.noted.sites {
		r.report(requestLeft, r.did(at, "starts it"))
	}
	r.dropClaimed()
	for c, m := range r.comms {
		if m.made.Call != "" && !c.Backstage().Disowned() && !c.Backstage().Spans() { // a spawned job never asked for that of its parents
			r.report(handleLeft, r.did(m.made, "makes it"))
		}
		if r.covers(c) && !m.netted {
			m.netted = true
			r.cast(c)
		}
	}
	r.concluded = true
	r.Settle()
}

// Settle implements core.Auditor.
func (r *Rank) Settle() {
	if r.concluded && r.moving > 0 {
		quiet := r.joins.Pending()
		r.quiet = quiet
		quiet.Await()
		_, _ = quiet.Finish() // it has no error
	}
}

// dropClaimed receives the messages that probes have taken, so that their senders can go on.
func (r *Rank) dropClaimed() {
	claimed := r.claimed
	r.claimed = map[*core.Message]claim{}
	for _, taken := range claimed {
		r.report(messageLeft, r.did(taken.site, "takes it"))
	}
	r.Engine.Unlock()
	defer r.Engine.Lock()
	for m := range claimed {
		ref, _ := m.Irecv(datatype.Buffer{}) // nothing else has received it
		_ = ref.Free()
	}
}

// arrived follows each message that was moving.
func (r *Rank) arrived() {
	if r.moving--; r.moving == 0 && r.quiet != nil {
		r.quiet.Complete()
		r.quiet = nil
	}
}
