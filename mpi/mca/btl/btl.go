// Package btl is the interface of a byte transfer layer: a transport that carries packets between
// the ranks of a job, and knows nothing of MPI. Covey matches messages, cuts them into packets and
// limits how much may go unreceived.
//
// Each peer is served by the transport of highest priority that connects to it. Shared memory has
// 65535, openib 1024 and tcp 100. A job on one host opens a transport below shared memory only if
// the user names it. A rank's messages to itself and to other jobs use Covey's own transports.
package btl

import (
	"github.com/covey-mpi/covey/internal/components/registry"
	"github.com/covey-mpi/covey/mpi/mca"
)

// Component is a transport that can be opened.
type Component struct {
	mca.Info
	// Open returns a module, or the reason to decline. One process may hold several ranks, each
	// with a module of its own. Any goroutine may call wake, until Close returns; see Module.Arm.
	Open func(env mca.Env, wake func()) (Module, error)
}

// Register adds a transport to those that this program's ranks choose from. It panics if it is
// called twice with one name.
func Register(c Component) { registry.Add("btl", c.Name, c) }

// Module is one rank's end of a transport. Covey calls one method at a time, and none may wait
// for another rank.
type Module interface {
	// Properties is called once, after Open.
	Properties() Properties
	// Connect comes once before the first Send to a rank, and gives its address. After an error
	// the next transport is tried. A connection must come about without the peer calling MPI.
	Connect(rank int, address []byte) error
	// Send takes a packet, which is the header and then the payload, and is done with both when it
	// returns. It reports false if there is no room. Packets to one rank arrive whole, once and in order.
	Send(rank int, header, payload []byte) bool
	// Poll makes progress, and returns how many events it has stored. Packets may come from a rank
	// that this one has not connected to.
	Poll(events []Event) int
	// Arm comes before the rank sleeps. It reports false if Poll has work, or if a refused Send may
	// now have room. Otherwise, as soon as either is so, the module must call wake or make its
	// descriptor readable. A module that always reports false keeps its rank spinning.
	Arm() bool
	// Drained reports whether every packet that was taken would arrive if the process exited now.
	// Until then Covey goes on polling, even while the program is outside MPI, and after Arm the
	// module also wakes the rank once it is so.
	Drained() bool
	// Drop says that the launcher has found a rank dead, in a job that goes on. From then on Drained
	// must not wait for packets to that rank. Drop may come twice, or for a rank with no connection.
	Drop(rank int)
	// Close frees everything. A rank that is killed never calls it, so keep nothing in the file system.
	Close()
}

// Properties describe an open module.
type Properties struct {
	// Address is what peers need to reach this rank, in up to [mca.MaxAddress] bytes.
	Address []byte
	// MaxPacket is the length of the longest packet, header included: at least [MinPacket], and
	// the same on all ranks.
	MaxPacket int
	// Descriptor, if it is above 0, wakes the sleeping rank while it is readable.
	Descriptor int
}

// MinPacket is the length of packet that every transport must carry.
const MinPacket = 2048

// Event is the arrival of a packet, or the loss of a peer.
type Event struct {
	Rank int
	// Packet stays valid until the next Poll, whatever else is called meanwhile.
	Packet []byte
	// Err, if it is set, says that nothing more will pass to or from the rank. A transport need not
	// notice that a process has died, since the launcher does.
	Err error
}
