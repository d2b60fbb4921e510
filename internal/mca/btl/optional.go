package btl

import (
	"errors"
)

// SingleCopy reads and writes a peer's memory without the peer's help.
type SingleCopy interface {
	// Expose returns the nonzero number by which the peer can read b. The caller keeps b alive.
	Expose(b []byte) uint64
	// Copy fills dst from what the peer exposed, at an offset. It may be refused at any time.
	Copy(dst []byte, exposed uint64, offset int64) error
	// Store is Copy in the other direction.
	Store(src []byte, exposed uint64, offset int64) error
	// SuitsExchange reports whether Copy beats fragments for a message whose receiver has a long send
	// of its own, and so no time to spare for a second copy.
	SuitsExchange(size int64) bool
}

// RDMA reads and changes memory that a peer has registered, without the peer's help and while the
// caller goes on.
//
// Each transfer names a region by its key, which it does not keep, and an offset in it. A transfer
// never lacks room. If it returns an error it has done nothing, and the caller moves the bytes
// some other way. Otherwise the local memory, which is not empty, is the transport's until it
// calls done or is closed. By then the transfer has taken effect at the peer.
type RDMA interface {
	// Register opens b, which is not empty, to gets, and if it is writable to the other transfers
	// too. Its key serves all the peers of the module, though a transfer may refuse it.
	Register(b []byte, writable bool) (Region, error)
	Get(dst, key []byte, offset int64, done Completion) error
	Put(src, key []byte, offset int64, done Completion) error
	// FetchAdd adds to a word at an address that is a multiple of 8, and stores what it held in
	// old. It is atomic only against FetchAdd and CompareSwap.
	FetchAdd(old *uint64, key []byte, offset int64, addend uint64, done Completion) error
	// CompareSwap is FetchAdd for replacing a word if it equals compare.
	CompareSwap(old *uint64, key []byte, offset int64, compare, swap uint64, done Completion) error
}

// NoAtomics implements the atomic operations of an RDMA that has none, by refusing them.
type NoAtomics struct{}

// FetchAdd returns errors.ErrUnsupported.
func (NoAtomics) FetchAdd(*uint64, []byte, int64, uint64, Completion) error {
	return errors.ErrUnsupported
}

// CompareSwap returns errors.ErrUnsupported.
func (NoAtomics) CompareSwap(*uint64, []byte, int64, uint64, uint64, Completion) error {
	return errors.ErrUnsupported
}

// MaxKey is the length of the longest key.
const MaxKey = 128

// Region is registered memory.
type Region interface {
	// Key returns the bytes by which the peer names the region. They are valid until Release.
	Key() []byte
	// Release closes the region, once the peer has said that it is finished with it, or has failed.
	// It is called once at most. Closing the module closes its regions too.
	Release()
}

// Completion hears the end of a transfer.
type Completion interface {
	// Done is called once, while the module is being polled, and may send. The transfers with a
	// failed peer are done before Env.Failed is called.
	Done(err error)
}

// Slots is memory that a rank and its peer have both mapped, for collectives to divide among
// themselves. It starts as zeros, the transport leaves it alone, and it lasts until the module closes.
type Slots interface {
	// Memory returns this rank's part, which is the same for every peer, and the peer's.
	Memory() (own, theirs []byte)
	// Wake follows the atomic store that puts a message in the peer's part, and wakes the peer if it
	// expects one. The message's size is for a tool that counts messages.
	Wake(size int)
	// Expect makes sure that a Wake from any peer ends the engine's next sleep. A source's Arm
	// calls it before its last look at this rank's part.
	Expect()
}

// DirectSender is a Sender that a direct call can use (package goruntime). Its module may also be a
// progress.DirectSource, which calls the Receiver's DeliverDirect.
type DirectSender interface {
	// SendDirect is Send, but it may refuse any packet, and then arranges no wake-up.
	SendDirect(h Header, payload []byte) bool
	// HasRoomDirect reports whether SendDirect is sure to take so many packets, with so many bytes in all.
	HasRoomDirect(packets, bytes int) bool
}
