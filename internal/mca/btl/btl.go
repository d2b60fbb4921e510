// Package btl is the framework of byte transfer layers: transports that move packets between two
// processes and know nothing of MPI. Matching, fragments and rendezvous live once, above them, and
// package bml opens them and chooses one for each peer. It and its components import only the base.
//
// A transport is a [Component] that opens a [Module]. The module makes an [Endpoint] for each peer,
// whose [Sender] takes packets, and hands those that arrive to the [Receiver]. This file and
// progress.Source have all that a transport must do. Package self is a short example, and package local
// is one between processes.
//
// An endpoint may also offer four optional interfaces, which are its fields and are defined in optional.go:
//
//   - [SingleCopy] copies straight out of the peer's memory or into it, on the caller's time.
//   - [RDMA] gets, puts and updates registered memory in the background.
//   - [Slots] is memory shared with the peer, for collectives.
//   - [DirectSender] takes packets from direct calls.
//
// Every call, in either direction, is made with the engine's lock held, and none may wait for
// another process. A module is polled through a progress.Source that it enables in Env.Engine, and
// its own goroutines take the engine's lock before they touch its state. A waiting rank sleeps once
// every source's Arm has returned true, so a packet that arrives later must wake it: through a
// descriptor given to Engine.Watch, by Engine.Nudge under the lock, or by a ring of Engine.Doorbell.
// A module that must be polled while the program is outside MPI holds an Engine.Need.
//
// To add a transport, put it in a folder here and list its Component in internal/components.
// Then "go test ./internal/mca/btl/btltest" checks it against this contract, "covey info" shows its
// parameters, and "mpirun --mca btl self,NAME" runs a job over it. "go generate ./cmd/..." adds
// the parameters to the documentation.
package btl

import (
	"errors"
	"net"

	"github.com/covey-mpi/covey/internal/base/param"
	"github.com/covey-mpi/covey/internal/base/progress"
	"github.com/covey-mpi/covey/internal/rte/pmi"
)

// Name is the framework's name.
const Name = "btl"

// Component is a transport that can be opened.
type Component struct {
	param.Component
	// Range says which peers it can serve. A job on one host does not open a Network transport if a
	// Host one of higher exclusivity is allowed, unless the user names it.
	Range Range
	// Exclusivity ranks transports: each peer is served by the highest that reaches it. Self has
	// 65536, sm 65535, openib 1024 and tcp 100.
	Exclusivity int
	// Open returns a module, or the reason to decline. Every rank opens its modules before the
	// job's first fence, and reaches peers only after it.
	Open func(Env) (Module, error)

	// The rest is optional.

	// Priority is one of Params, whose value then takes the place of Exclusivity.
	Priority *param.Param
	// Extends names a transport that carries this one's packets, and so is opened first. Unless the
	// user names this one, it runs only where that one does.
	Extends string
	// ServesOtherJobs says that Open also accepts an Env in which OtherJobs is set.
	ServesOtherJobs bool
	// Listen listens where a module would, for the ports at which jobs meet. A transport that serves
	// other jobs over the network needs it.
	Listen func(*param.Registry) ([]net.Listener, error)
}

// Rank returns the transport's exclusivity under some parameters.
func (c *Component) Rank(params *param.Registry) int {
	if c.Priority != nil {
		return params.Int(c.Priority)
	}
	return c.Exclusivity
}

// Range says which peers a transport can serve.
type Range int

// The ranges.
const (
	Process Range = iota // only the rank itself
	Host
	Network
)

// Env is what a module is given.
type Env struct {
	Params  *param.Registry
	Engine  *progress.Engine
	Self    pmi.Proc
	Job     pmi.Job
	Threads ThreadLevel // a component declines a level at which it is not safe
	Base    Module      // the open module of the transport that this one extends, or nil
	OneHost bool        // every peer that the module will serve is on this host
	// OtherJobs says that the module is a second one, for processes of other jobs. No launcher
	// reports their deaths, so the module reports the end of each as a failure, and then frees
	// what that peer used.
	OtherJobs bool

	Receiver Receiver
	// Ready says that Reach, which has returned ErrPending for a peer, should be called again.
	Ready func(peer pmi.Proc)
	// Failed reports that nothing more will pass to or from a peer, after the last of its packets
	// has been delivered. It may send, so it is never called from within Reach or an endpoint's
	// method. A transport whose Range is Network must notice when a connected peer has gone.
	Failed func(peer pmi.Proc, err error)
	// Sign returns 32 bytes that only a process that may connect to the listener can work out
	// from the message. It needs no lock. A transport that other users could reach must authenticate
	// its peers, as tcp/handshake.go does.
	Sign func(listener pmi.Proc, format string, args ...any) []byte
}

// Module is an open transport.
type Module interface {
	// Address returns what peers need in order to reach this rank, or "" if they need nothing.
	Address() string
	// Reach returns the endpoint for a peer, or says why this transport cannot serve it, and the
	// next one is then tried. The first call for a peer has no address, since fetching one takes
	// a round trip to the launcher. A connection must come about without the peer calling MPI.
	// Until it has, Reach may return either ErrPending or an endpoint that has no room.
	Reach(peer pmi.Proc, address string) (Endpoint, error)
	// Packets returns how many packets the module's endpoints have taken, and how many it has
	// delivered. A job is deadlocked only if the two sums over its ranks are equal. Embed a [Tally]
	// and count in it, or embed [Immediate].
	Packets() (sent, received uint64)
	// Drained reports whether every packet that was taken would arrive if this process exited now.
	Drained() bool
	// Drop says that the launcher has found a peer to be lost. The module delivers what has arrived from it, and then
	// writes no more to a Landing of that peer's, and lets nothing that the peer has left half done hold up others.
	// Whatever it may still deliver from the peer is ignored. Drop is called from within a poll, perhaps twice or for
	// an unknown peer. It is empty in a module that asks for no Landing and has a separate connection for each peer.
	Drop(peer pmi.Proc)
	// Close frees everything. Packets that have not arrived may be lost. A rank that is killed
	// never calls it, so a module keeps nothing in the file system.
	Close()
}

// Reach returns these errors in order to be called again.
var (
	// ErrNeedsAddress asks for the peer's Address. A module that a peer has connected to should not
	// ask, since the address of a process of another job may not be known yet.
	ErrNeedsAddress = errors.New("its address is needed")
	// ErrPending says that the module is connecting, and will call Env.Ready or Env.Failed.
	ErrPending = errors.New("the connection is being made")
)

// Tally implements Module.Packets.
type Tally struct{ Taken, Delivered uint64 }

// Packets returns the counts.
func (t *Tally) Packets() (sent, received uint64) { return t.Taken, t.Delivered }

// Immediate implements Module.Packets and Module.Drained for a transport that never has a packet on
// its way: once Send returns, the packet is in its receiver's memory for the next poll.
type Immediate struct{}

// Packets returns zeros.
func (Immediate) Packets() (sent, received uint64) { return 0, 0 }

// Drained returns true.
func (Immediate) Drained() bool { return true }

// Endpoint is the way to one peer.
type Endpoint struct {
	Sender
	Limits Limits

	// Each of these is nil if the transport does not offer it.
	SingleCopy SingleCopy
	RDMA       RDMA
	Slots      Slots
	Direct     DirectSender
}

// Header is three words that travel with each packet and mean nothing to a transport.
type Header struct{ A, B, C uint64 }

// Sender sends packets to one peer.
type Sender interface {
	// Send takes a packet of up to Limits.MaxFragment bytes, and is done with the payload when
	// it returns. The packet arrives without further calls. Send never blocks: it reports false
	// if there is no room, and then wakes a sleeping engine when there may be. For a peer that has
	// gone it reports false too, and the next poll calls Env.Failed.
	Send(h Header, payload []byte) bool
	// SendPacked is Send for an n-byte payload that p writes. It may call p and then refuse the packet.
	SendPacked(h Header, n int, p Packer) bool
}

// Packer writes a payload into a transport's own memory.
type Packer interface {
	Pack(dst []byte)
}

// Limits are the sizes that suit a transport, in bytes.
type Limits struct {
	Eager       int // the longest message worth sending before its receive is known
	MinFragment int // strided data is cut no finer than this; at least 1
	MaxFragment int // the longest payload

	// The rest describes the optional interfaces.

	// PreferSingleCopy says that a single copy beats sending fragments.
	PreferSingleCopy bool
	// MinRDMA is the shortest message in host memory for which RDMA beats fragments; 0 if there is none.
	MinRDMA int
	// BufferedRDMA is the longest put or get that goes through the transport's own memory, and so costs no
	// registration.
	BufferedRDMA int
	// Atomics says that RDMA has FetchAdd and CompareSwap, and can serve those of its peers.
	Atomics bool
	// DeviceRDMA says that RDMA takes GPU memory. Its slices then hold device addresses, which the
	// processor must not touch.
	DeviceRDMA bool
}

// Receiver is the layer above. A module calls it only while it is being polled. Packets may come
// from a peer for which Reach has not been called.
type Receiver interface {
	// Deliver hands over a packet. Packets from one peer arrive whole, once and in order. The
	// payload is valid only during the call, which may send and may call Reach.
	Deliver(from pmi.Proc, h Header, payload []byte)
	// Landing returns where the n-byte payload of the peer's next packet belongs, or nil. A
	// module that can read straight into place may ask, and then delivers that same slice. One that
	// offers SingleCopy does so within the same poll.
	Landing(from pmi.Proc, h Header, n int) []byte

	// DeliverDirect is Deliver in a direct call, so it sends only with SendDirect. It may refuse a packet, which then
	// stays where it is. With expected set, it refuses any that it would have to keep a copy of.
	DeliverDirect(from pmi.Proc, h Header, payload []byte, expected bool) bool
	// CopyByStringDirect says whether long payloads are best copied by the string instruction (simd.Copy) from now on.
	CopyByStringDirect(on bool)
}

// NoDirect implements the last two methods of a Receiver that serves no direct calls.
type NoDirect struct{}

// DeliverDirect refuses the packet.
func (NoDirect) DeliverDirect(pmi.Proc, Header, []byte, bool) bool { return false }

// CopyByStringDirect does nothing.
func (NoDirect) CopyByStringDirect(bool) {}
