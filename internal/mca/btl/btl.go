// Package btl is the framework of byte transfer layers: transports that move packets between
// two processes and know nothing of MPI. Matching, fragments and rendezvous live once, above
// them. It and its components import only the base.
//
// Every call, in either direction, is made with the engine's lock held. A module polls through
// a progress.Source that it enables while it has peers. Package btltest holds a module to this
// contract.
package btl

import (
	"errors"
	"fmt"
	"net"
	"strings"

	"github.com/covey-mpi/covey/internal/base/param"
	"github.com/covey-mpi/covey/internal/base/progress"
	"github.com/covey-mpi/covey/internal/rte/pmi"
)

// Header is three words that travel with each packet and mean nothing to a transport.
type Header struct{ A, B, C uint64 }

// Receiver is the layer above. A module calls it only while it is being polled.
type Receiver interface {
	// Deliver hands over a packet. Packets from one peer arrive whole, once and in order. The
	// payload is valid only during the call, which may send.
	Deliver(from pmi.Proc, h Header, payload []byte)
	// Landing returns where the n-byte payload of the peer's next packet belongs, or nil. A
	// module that can read straight into place asks, and then delivers that same slice. One whose
	// endpoints are Getters does so within the same poll.
	Landing(from pmi.Proc, h Header, n int) []byte
	// Failed reports that nothing more will pass to or from a peer.
	Failed(peer pmi.Proc, err error)
}

// Packer writes a payload into a transport's own memory.
type Packer interface {
	Pack(dst []byte)
}

// Endpoint is the way to one peer.
type Endpoint interface {
	// Send takes a packet of up to Limits.MaxFragment bytes, and is done with the payload when
	// it returns. The packet arrives without further calls. Send never blocks: it reports false
	// if there is no room, and then wakes a sleeping engine when there may be.
	Send(h Header, payload []byte) bool
	// SendPacked is Send for an n-byte payload that p writes, if there is room.
	SendPacked(h Header, n int, p Packer) bool
	Limits() Limits
}

// Getter is an Endpoint that can read its peer's memory without the peer's help.
type Getter interface {
	// Expose returns the nonzero number by which the peer can get b. The caller keeps b alive.
	Expose(b []byte) uint64
	// Get fills dst from what the peer exposed, at an offset. It may be refused at any time.
	Get(dst []byte, exposed uint64, offset int64) error
}

// Limits are the sizes that suit a transport.
type Limits struct {
	Eager       int // the longest message worth sending before its receive is known
	MinFragment int // a long message is cut no finer than this
	MaxFragment int
	MinFetched  int  // the shortest message in host memory for which Fetch beats fragments; 0 if there is none
	PreferGet   bool // Get beats sending fragments
	// MinExchanged is the shortest message for which it does while the receiver has a long send of its own, and so
	// no time to spare for a second copy; 0 if there is none.
	MinExchanged int
}

// Module is an open transport.
type Module interface {
	// Reach returns the endpoint for a peer, or says why this transport cannot serve it. It
	// never waits for the peer to call MPI.
	Reach(peer pmi.Proc) (Endpoint, error)
	Close()
}

// Env is what a transport is given.
type Env struct {
	Params   *param.Registry
	Engine   *progress.Engine
	PMI      pmi.Client
	Receiver Receiver
	Base     Module      // the open module of the transport that this one extends, or nil
	Threads  ThreadLevel // a component declines a level at which it is not safe
	Guests   Range       // of a door, how far off its peers are; Process if they are the job's own
}

// Range says which peers a transport can serve.
type Range int

// The ranges.
const (
	Process Range = iota
	Host
	Network
)

// Component is a transport that can be opened.
type Component struct {
	param.Component
	Range Range
	// Exclusivity ranks transports: each peer is served by the highest that reaches it.
	Exclusivity int
	// Extends names a transport, earlier in the alphabet, to which this one adds. Unless the user
	// names this one, it runs only where that one does.
	Extends string
	// Open returns a module, or the reason to decline. Every rank opens its modules before a
	// fence, and reaches peers only after it.
	Open func(Env) (Module, error)
	// OpenDoor, if set, opens a module for the processes of other jobs (doors.go). It reports the
	// end of each as a failure, and then frees what that one used.
	OpenDoor func(Env) (Module, error)
	// Listen is set if a door's range is Network. It listens where the door would.
	Listen func(*param.Registry) ([]net.Listener, error)
}

// Name is the framework's name.
const Name = "btl"

// Set is a rank's open transports, best first.
type Set []param.Offer[Module]

// Open opens the transports that the job needs or the user named.
func Open(env Env, components []*Component) (Set, error) {
	needed := neededRange(env, components)
	var refusal error
	served, opened := false, map[string]Module{}
	set, err := param.Rank(env.Params, Name, components, func(c *Component, named bool) (param.Offer[Module], error) {
		if c.Range > needed && !named {
			return param.Offer[Module]{}, errors.New("every rank is within reach of a nearer transport")
		}
		if env.Base = opened[c.Extends]; c.Extends != "" && env.Base == nil && !named {
			return param.Offer[Module]{}, fmt.Errorf("it adds to %s, which is not in use", c.Extends)
		}
		module, err := c.Open(env)
		if err == nil {
			opened[c.Name] = module
		}
		if c.Range == Network && err != nil {
			refusal = fmt.Errorf("btl %s cannot run: %w", c.Name, err)
		}
		served = served || c.Range == Network && err == nil
		return param.Offer[Module]{Module: module, Priority: c.Exclusivity}, err
	})
	if needed == Network && !served && refusal != nil {
		Set(set).Close()
		return nil, refusal
	}
	return set, err
}

// neededRange keeps a job on one host off the network.
func neededRange(env Env, components []*Component) Range {
	if env.PMI.Job().Size == 1 {
		return Process
	}
	if !env.PMI.Job().OneHost() {
		return Network
	}
	for _, c := range components {
		if c.Range == Host && c.Extends == "" && env.Params.Allows(Name, c.Name) {
			return Host
		}
	}
	return Network
}

// Reach returns the endpoint of the best transport that serves the peer, and that one's name.
func (s Set) Reach(peer pmi.Proc) (Endpoint, string, error) {
	var reasons []string
	for _, transport := range s {
		endpoint, err := transport.Module.Reach(peer)
		if err == nil {
			return endpoint, transport.Name, nil
		}
		reasons = append(reasons, fmt.Sprintf("%s: %v", transport.Name, err))
	}
	return nil, "", fmt.Errorf("no transport reaches it; check the btl parameter [%s]", strings.Join(reasons, "; "))
}

// Close closes every transport.
func (s Set) Close() {
	for _, transport := range s {
		transport.Module.Close()
	}
}
