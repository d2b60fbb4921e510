// Package pml is the framework of point-to-point messaging layers, which match sends with
// receives. It and its components import the transports, the data packages and the base.
//
// Every call is made with the engine's lock held, with arguments that the caller has checked.
// No call blocks: each returns a request, which may already be complete. No call completes any
// request but its own, unless it polls the engine.
//
// The optional interfaces are [Direct] and [Network].
package pml

import (
	"fmt"
	"slices"

	"github.com/covey-mpi/covey/internal/base/param"
	"github.com/covey-mpi/covey/internal/base/progress"
	"github.com/covey-mpi/covey/internal/base/request"
	"github.com/covey-mpi/covey/internal/data/datatype"
	"github.com/covey-mpi/covey/internal/data/group"
	"github.com/covey-mpi/covey/internal/mca/bml"
	"github.com/covey-mpi/covey/internal/mca/btl"
	"github.com/covey-mpi/covey/internal/mca/mtl"
	"github.com/covey-mpi/covey/internal/rte/pmi"
)

// Comm is what a messaging layer knows of a communicator. A program's tags are never negative,
// and only those match AnyTag; tags below AnyTag belong to collectives.
type Comm struct {
	Context Context
	Rank    int         // of this process, as its messages name their source
	Peers   group.Group // whom the ranks in sends and receives name
	// Contexts holds each peer's context. It is nil if all are equal to Context.
	Contexts []Context
	Spans    bool // its ranks, of either group, are not all of one job
	Owner    Owner
	// Assertions may change at any time, under the engine's lock.
	Assertions Assertions

	// A change of these is followed by Module.Review.
	Revoked error      // why nothing more is to pass on it, or nil
	Acked   []pmi.Proc // the lost processes that a receive from AnySource does without
}

// Owner says whose messages a communicator carries. Only the program's have tags that it chose.
type Owner uint8

// The owners. All but the program's communicators are private.
const (
	OwnedByLibrary Owner = iota // as for an intercommunicator's collectives, or a partitioned transfer
	OwnedByProgram
	OwnedByWindow
	OwnedByFile
)

// Assertions are what the program has promised, by MPI's hints, about its use of a communicator.
type Assertions uint8

// The assertions, which may be combined. A component need not use any.
const (
	NoAnyTag Assertions = 1 << iota
	NoAnySource
	ExactLength
	AllowOvertaking
	StrictPersistentOrdering // of collectives
)

// ContextOf returns the context of a peer.
func (c *Comm) ContextOf(rank int) Context {
	if c.Contexts == nil {
		return c.Context
	}
	return c.Contexts[rank]
}

// Mode qualifies a send.
type Mode uint8

// The qualities of a send, which may be combined.
const (
	// Synchronous sends complete only once a receive has matched.
	Synchronous Mode = 1 << iota
	// Attended says that the caller makes progress until the send completes.
	Attended
)

// Message is a message that a probe has taken out of matching.
type Message interface {
	// Receive starts to receive it. It is called once.
	Receive(buf datatype.Buffer) *request.Request
}

// Module is an open messaging layer. One that stands in front of another embeds it.
type Module interface {
	// Publish tells the job that the rank has chosen this module. Select calls it, before the first fence.
	Publish() error
	// Verify follows that fence, and is called without the lock. If ranks have chosen different
	// modules, it fails on at least one.
	Verify() error
	// NeedsAll reports whether no message may be sent before Verify.
	NeedsAll() bool

	// Attach gives c a context, under which messages are accepted from then on. The caller may
	// fill in the rest of c afterwards.
	Attach(c *Comm)
	// Detach frees the context of c once no receive is left in it. No receive on c may start afterwards.
	Detach(c *Comm)

	// Adopt precedes the first message from another job. It names the one communicator, of those attached so far, that may get any.
	Adopt(c *Comm)

	// Connect starts to connect to a peer now, and not on first use.
	Connect(peer pmi.Proc) error
	// Transport names the component that has carried messages to a peer, or returns "".
	Transport(peer pmi.Proc) string
	// Network returns the RDMA to a rank of c, and its limits, if the layer has a network library that
	// offers it. The endpoint sends no packets. A btl's RDMA is in the table of peers instead.
	Network(c *Comm, rank int) btl.Endpoint

	// TrySend reports whether it could finish a standard send at once. If not, it has done nothing.
	TrySend(c *Comm, buf datatype.Buffer, dest, tag int) bool
	Isend(c *Comm, buf datatype.Buffer, dest, tag int, mode Mode) *request.Request
	Irecv(c *Comm, buf datatype.Buffer, source, tag int) *request.Request
	// Wildcards returns sources for Irecv that together stand for AnySource, and of which each sender fits one.
	// A receive from each may be cheaper to keep posted than one from AnySource.
	Wildcards(c *Comm) []int
	// Iprobe returns a request that completes with the status of a matching message. If take is
	// not nil, the message leaves matching and is stored there. Cancelling a probe completes it
	// at once.
	Iprobe(c *Comm, source, tag int, take *Message) *request.Request

	// Notify sends up to MaxNotice bytes, which the peer hands to its Env.Notices when it next polls.
	// They arrive after every message to that peer whose send has completed. A failure is silent.
	Notify(c *Comm, dest int, notice []byte)

	// Review follows a change of c.Revoked or c.Acked. On a revoked communicator, each operation that has
	// not matched ends with that error, and so may any other. It completes requests, as a poll does.
	Review(c *Comm)

	// Counted returns how much the rank has sent and received.
	Counted() Traffic
	// CountQueues reports false if a network library does the matching, and so keeps the queues.
	CountQueues(c *Comm) (QueueCounts, bool)
	// DumpQueues lists every pending operation and unexpected message.
	DumpQueues() QueueDump

	// WarnOfExit tells the job's ranks that the end of this process will be no failure, or takes that back.
	WarnOfExit(may bool)
	// Leave tells the processes of other jobs that the rank has finalized: those that it has used, and those that
	// have a farewell. Each of the latter then fails with bml.ErrFinalized, once it has all that was sent to it.
	Leave(farewells Farewells)
	// Fail ends every operation, present and future, with err.
	Fail(err error)
	Close()
}

// Farewell is what a rank that finalizes tells a process of another job.
type Farewell uint8

// The farewells.
const (
	RankFinalized Farewell = iota
	// JobFinalizing is RankFinalized, but the process does not fail until a later Leave has given it another farewell.
	JobFinalizing
	// JobFinalized adds that all other ranks of the job have finalized too. The process gets that as a notice of TopicJobs.
	JobFinalized
)

// Farewells has the farewell for each of some processes.
type Farewells map[pmi.Proc]Farewell

// Network is a Module over a network library, which can leave the ranks of its own host to another.
type Network interface {
	Module
	Direct
	Peeker
	// IprobeFor is Iprobe for AnySource, on behalf of a receive or a probe that also waits in another
	// module. It finds no message unless that one still wants it, and DumpQueues leaves it out.
	IprobeFor(c *Comm, tag int, take *Message, owner Wanter) *request.Request
}

// Wanter is an operation that may get its message elsewhere.
type Wanter interface {
	// Wanted reports whether it still has none. Once false, it stays so.
	Wanted() bool
}

// MaxNotice is the length of the longest notice.
const MaxNotice = 512

// The first byte of a notice says whom it is for.
const (
	TopicCollectives byte = iota
	TopicFaults
	TopicJobs
)

// Env is what a messaging layer is given.
type Env struct {
	Params   *param.Registry
	Engine   *progress.Engine
	PMI      pmi.Client
	Contexts *Contexts
	Peers    *bml.Table
	Networks []*mtl.Component
	// These are those of mtl.Env.
	CProgram, GPUs bool
	// Notices is called from within a poll with each notice, which is valid only during the call.
	Notices func(from pmi.Proc, notice []byte)
}

// Component is a messaging layer that can be opened.
type Component struct {
	param.Component
	// Open returns a module and its priority, or the reason to decline.
	Open func(Env) (param.Offer[Module], error)
	// OpenRouter is set if the component reaches other jobs. It opens a module for the communicators
	// that span jobs, which passes all others on to a module that does not use the table of peers.
	OpenRouter func(Env, Module) (Module, error)
	// OpenHostRouter is OpenRouter for a module that also takes the messages within the rank's host.
	// It returns the Network itself if the rank is alone there.
	OpenHostRouter func(Env, Network) (Module, error)
}

// Name is the framework's name.
const Name = "pml"

// Select opens the best messaging layer.
func Select(env Env, components []*Component) (Module, error) {
	offer, err := param.Select(env.Params, Name, components, func(c *Component, _ bool) (param.Offer[Module], error) {
		return c.Open(env)
	})
	if source := env.Params.ListSource(Name); err != nil && (source.Origin == param.FromSystemFile || source.Origin == param.FromUserFile) {
		offer, err = fallBack(env, components, source, err)
	}
	if err != nil {
		return nil, err
	}
	module, err := offer.Module, offer.Module.Publish()
	i := slices.IndexFunc(components, func(c *Component) bool { return c.OpenHostRouter != nil })
	if network, ok := module.(Network); ok && err == nil && i >= 0 && env.SharesHost() {
		module, err = components[i].OpenHostRouter(env, network)
	}
	if err != nil {
		offer.Module.Close()
		return nil, err
	}
	return module, nil
}

// SharesHost reports whether a Network leaves the messages within a host to shared memory. A job on one
// host has a Network only if the user has asked for it, and so is meant to use it. But not if it
// tolerates losses: a rank that dies while it writes to a queue in UCX's shared memory blocks that queue for good.
func (env Env) SharesHost() bool {
	return env.WouldShareHost() && env.Peers.MayServeHost()
}

// WouldShareHost is what SharesHost reports if the btls for that are allowed.
func (env Env) WouldShareHost() bool {
	job := env.PMI.Job()
	return !job.OneHost() || job.FaultTolerant
}

// fallBack opens ob1 where a file that serves every job has left no layer that can run, as a site's
// "pml = ucx" does in a program that was built without UCX.
func fallBack(env Env, components []*Component, file param.Source, cause error) (param.Offer[Module], error) {
	i := slices.IndexFunc(components, func(c *Component) bool { return c.Name == "ob1" })
	if i < 0 || env.Params.Allows(Name, "ob1") {
		return param.Offer[Module]{}, cause
	}
	if env.PMI.Self().Rank == 0 {
		fmt.Fprintf(env.Params.Log, "covey: warning: %v. That list is from a %v, so the job uses pml ob1 instead.\n", cause, file)
	}
	return components[i].Open(env)
}
