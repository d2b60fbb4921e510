// Package bml is the btl management layer: a rank's one table of its peers, in its own job and in
// others. The table opens the transports (transports.go), connects to a peer on first use and holds
// its endpoint (connect.go), records and announces failures (failure.go), and reaches
// processes of other jobs (otherjobs.go). It imports btl and the base.
//
// The engine's lock guards a Table and its Peers, and every method needs it. No method waits for
// another process, except AwaitLookups.
package bml

import (
	"sync"
	"time"

	"github.com/covey-mpi/covey/internal/base/param"
	"github.com/covey-mpi/covey/internal/base/progress"
	"github.com/covey-mpi/covey/internal/mca/btl"
	"github.com/covey-mpi/covey/internal/rte/pmi"
)

// Config is what a table is made from.
type Config struct {
	Params     *param.Registry
	Engine     *progress.Engine
	PMI        pmi.Client
	Threads    btl.ThreadLevel
	Components []*btl.Component
	Directory  Directory // it may be nil if the rank meets no other job
}

// Table holds a record for each peer that the rank has used.
type Table struct {
	// WrapSlots lets a tool see what is written to a peer's slots. It may be nil.
	WrapSlots func(peer pmi.Proc, slots btl.Slots) btl.Slots
	// Leaving is set while the rank has finalized. The Receiver then says so to each external peer that it first hears from.
	Leaving bool

	config   Config
	self     pmi.Proc
	locality uint64
	receiver Receiver // nil unless the table is open
	peers    map[pmi.Proc]*Peer

	transports []*transport // for the rank's own job, best first
	serves     btl.Range    // which of the job's ranks they are for
	others     *otherJobs   // nil until the rank meets another job

	connecting int       // peers in that state
	lookups    int       // addresses that are being fetched from the launcher
	lookedUp   sync.Cond // signalled as each of those ends

	failure       error   // of the whole rank; see FailAll
	failed        []*Peer // the records whose Err is set
	subscriptions map[*subscription]bool
	dying         []pmi.Proc // lost, and yet to be failed; see loss.go
	suspects      map[*Peer]*time.Timer

	// Callbacks may complete requests, so they wait for a poll. See later.
	callbacks []func()
	source    progress.Token
	need      progress.Need
}

// Peer is the record of one process.
type Peer struct {
	Proc pmi.Proc
	// Endpoint is zero until the peer is connected, and again once it has failed.
	Endpoint btl.Endpoint
	// Transport names the component that carries the peer's packets, or that is being tried.
	Transport string
	// Err says why nothing more will pass to or from the peer. Once set, it stays.
	Err error
	// Finalizing is set by the Receiver when the peer has said that it may exit. Whatever then ends
	// the connection, Err wraps ErrFinalized.
	Finalizing bool

	attempt *attempt      // nil unless the table is connecting to the peer
	used    bool          // Table.Peer has returned the record, so somebody may hold it
	watched bool          // Watch has been called for it
	parting progress.Need // held from Part until its connection ends
}

// Connected reports whether p has an endpoint.
func (p *Peer) Connected() bool { return p.Endpoint.Sender != nil }

// Receiver is the messaging layer that sends and receives through the table.
type Receiver interface {
	btl.Receiver
	// Failed is called once for each peer that fails, before any subscriber hears of it.
	Failed(p *Peer)
	// Watched is called once for a process of another job whose end the rank needs to notice. The receiver sends
	// it a packet, so that it answers if it has finalized.
	Watched(p *Peer)
	// Forget says that the table has dropped the record of a peer.
	Forget(p *Peer)
}

// Procs is a set of processes that never changes. A group.Group is one.
type Procs interface {
	Size() int
	Proc(rank int) pmi.Proc
	// Rank returns -1 for a process that is no member.
	Rank(proc pmi.Proc) int
	// Within reports whether every member is in one job.
	Within(job uint32) bool
}

// New returns a table with no open transport. It can already report failures.
func New(config Config) *Table {
	return &Table{
		config: config, self: config.PMI.Self(), locality: localityOf(config), lookedUp: sync.Cond{L: config.Engine},
		peers: map[pmi.Proc]*Peer{}, subscriptions: map[*subscription]bool{}, suspects: map[*Peer]*time.Timer{},
	}
}

// Peer returns the record of a process, and does not connect to it.
func (t *Table) Peer(proc pmi.Proc) *Peer {
	p := t.record(proc)
	p.used = true
	return p
}

func (t *Table) record(proc pmi.Proc) *Peer {
	if t.peers[proc] == nil {
		t.peers[proc] = &Peer{Proc: proc}
	}
	return t.peers[proc]
}

// Slots returns the memory that this rank shares with a connected peer, or nil.
func (t *Table) Slots(proc pmi.Proc) btl.Slots {
	slots := t.record(proc).Endpoint.Slots
	if slots != nil && t.WrapSlots != nil {
		return t.WrapSlots(proc, slots)
	}
	return slots
}

// Busy reports whether the table will yet do something that may end a wait.
func (t *Table) Busy() bool {
	return t.connecting > 0 || len(t.callbacks)+len(t.dying)+len(t.suspects) > 0
}

// later has the next poll call f, even if the program stays out of MPI.
func (t *Table) later(f func()) {
	t.callbacks = append(t.callbacks, f)
	t.enable()
}

func (t *Table) enable() {
	if !t.source.Held() {
		t.source, t.need = t.config.Engine.Enable((*poller)(t)), t.config.Engine.Need(false)
	}
}

func (t *Table) runCallbacks() {
	for len(t.callbacks) > 0 {
		f := t.callbacks[0]
		t.callbacks = t.callbacks[1:]
		f()
	}
	t.callbacks = nil
	if len(t.dying) == 0 {
		t.source.Release()
		t.need.Release()
	}
}

// poller is the table as a source of the engine, which it is only while it has callbacks or dying peers.
type poller Table

func (p *poller) Poll() bool {
	(*Table)(p).dropDying()
	(*Table)(p).runCallbacks()
	return true
}

func (*poller) Arm() bool { return false }
func (*poller) Disarm()   {}
