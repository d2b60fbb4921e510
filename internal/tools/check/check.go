// Package check finds mistakes in a program's use of MPI, for mpirun --check. It stands between the
// APIs and the core, and imports core and below.
//
// An API describes a call's datatypes in a [Call], whose methods take the place of the
// communicator's. A message then travels as a copy behind a label, which lets its receiver compare
// types (message.go). The ranks of a collective call send cards to one of them, who compares those
// (collective.go, compare.go). Every request owns its buffers until the program learns that it has
// completed (operation.go).
package check

import (
	"encoding/json"
	"errors"
	"slices"

	"github.com/covey-mpi/covey/internal/base/bytepool"
	"github.com/covey-mpi/covey/internal/base/callsite"
	"github.com/covey-mpi/covey/internal/base/request"
	"github.com/covey-mpi/covey/internal/core"
	"github.com/covey-mpi/covey/internal/data/datatype"
	"github.com/covey-mpi/covey/internal/rte/pmi"
	"github.com/covey-mpi/covey/internal/tools/check/finding"
)

// problem is a kind of finding. Its check is one of core.Checks.
type problem struct{ check, text string }

var (
	otherCall      = problem{"collective", "Ranks are in different collective calls on one communicator"}
	otherRoot      = problem{"collective", "Ranks give different roots to a collective call"}
	otherOp        = problem{"collective", "Ranks give different operations to a reduction"}
	otherSize      = problem{"collective", "Ranks give different sizes to a collective call"}
	collectiveType = problem{"type", "Types do not match in a collective call"}
	messageType    = problem{"type", "Types do not match between a send and its receive"}
	bufferChanged  = problem{"buffer", "A buffer was changed while a request owned it"}
	bufferReused   = problem{"buffer", "A buffer was given to another call while a request owned it"}
	requestLeft    = problem{"request", "A request was never completed or freed"}
	messageLeft    = problem{"message", "A message was never received"}
	handleLeft     = problem{"handle", "A handle was never freed"}
)

// Rank checks one rank. The engine's lock guards it.
type Rank struct {
	core.AuditEnv
	joins    request.Joins
	ledger   finding.Ledger
	reporter pmi.Mpirun // nil unless mpirun started the rank

	aborting bool
	pool     bytepool.Pool // of the copies of messages

	comms   map[*core.Comm]*comm
	nets    []*net // on the communicators that were freed last
	claimed map[*core.Message]claim

	operations    map[*operation]bool // those that own their buffers
	spare         []*operation        // for reuse, since the C API keeps a handle for each request that it has seen
	noted         notes
	reads, writes spans

	moving    int              // the sends that have not completed, and the messages on their way into nets
	quiet     *request.Request // waits for there to be none
	concluded bool
}

// comm is what the check knows of a communicator.
type comm struct {
	made   callsite.Site // zero for a predefined one
	netted bool
}

// Open returns the auditor of a rank that has its predefined communicators.
func Open(env core.AuditEnv) core.Auditor {
	r := &Rank{
		AuditEnv: env, joins: request.Joins{Engine: env.Engine},
		comms:   map[*core.Comm]*comm{env.Instance.World(): {}, env.Instance.Self(): {}},
		claimed: map[*core.Message]claim{}, operations: map[*operation]bool{},
		noted: notes{sites: map[request.Ref]callsite.Site{}},
	}
	r.reporter, _ = env.PMI.(pmi.Mpirun)
	return r
}

// Of returns the check of a rank, or nil if there is none.
func Of(in *core.Instance) *Rank {
	r, _ := in.Auditor().(*Rank)
	return r
}

func (r *Rank) ignores(check string) bool { return slices.Contains(r.Ignored, check) }

func (r *Rank) rank() int { return int(r.Instance.Proc().Rank) }

// did describes this rank's part in a finding.
func (r *Rank) did(s callsite.Site, what string) finding.Party {
	return finding.Party{Ranks: []int{r.rank()}, Site: s.String(), Did: what}
}

func (r *Rank) report(p problem, parties ...finding.Party) {
	f := finding.Finding{Problem: p.text, Parties: parties}
	if r.ignores(p.check) || !r.ledger.Add(f) || r.reporter == nil {
		return
	}
	text, err := json.Marshal(f)
	if err != nil || r.reporter.Report(finding.Topic, string(text)) != nil {
		r.reporter = nil // the verdict has it
	}
}

// Verdict implements core.Auditor.
func (r *Rank) Verdict() error {
	if r.reporter != nil || r.ledger.Empty() {
		return nil
	}
	return errors.New(r.ledger.String())
}

// Made implements core.Auditor.
func (r *Rank) Made(c *core.Comm) { r.comms[c] = &comm{made: r.Instance.Caller()} }

// covers reports whether calls on c are checked. All its ranks give the same answer: another job
// may run without the check.
func (r *Rank) covers(c *core.Comm) bool {
	m := r.comms[c]
	return m != nil && c.OwnerLocked() == core.OwnedByProgram && c.RemoteSize() > 0 && !c.Backstage().Spans()
}

// Call is a call of the program's on a communicator. Its methods are those of core.Comm, checked.
type Call struct {
	Types
	rank *Rank
	comm *core.Comm
	site callsite.Site
}

// Types is what only an API knows of a call.
type Types struct {
	Out, In Type
	// Outs and Ins take their place in a call where each block has its own.
	Outs, Ins []Type
	// Op names a reduction. It is empty if this rank cannot tell it from others.
	Op string
}

// Messenger is what a Call and a core.Comm have in common.
type Messenger interface {
	Send(buf datatype.Buffer, dest, tag int, mode core.Mode) error
	Isend(buf datatype.Buffer, dest, tag int, mode core.Mode) (request.Ref, error)
	Recv(buf datatype.Buffer, source, tag int) (request.Status, error)
	Irecv(buf datatype.Buffer, source, tag int) (request.Ref, error)
	IrecvNew(source, tag int, room func(size int64) datatype.Buffer) (request.Ref, error)
	Probe(source, tag int, wait bool, take *core.Message) (bool, request.Status, error)
}

// Call describes the call that this thread is in. A persistent request may keep the result.
func (r *Rank) Call(c *core.Comm, types Types) *Call {
	return &Call{types, r, c, r.Instance.Caller()}
}

// exempt reports whether a call with this peer goes straight to the core.
func (c *Call) exempt(peer int) bool {
	c.rank.Engine.Lock()
	defer c.rank.Engine.Unlock()
	return peer == request.ProcNull || !c.rank.covers(c.comm)
}
