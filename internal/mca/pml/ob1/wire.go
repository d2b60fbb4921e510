package ob1

import (
	"github.com/covey-mpi/covey/internal/mca/btl"
	"github.com/covey-mpi/covey/internal/mca/pml"
)

// The protocols, from the sender's side:
//
//	eager:        eager ->
//	long eager:   eagerFirst -> more -> ...
//	synchronous:  eagerSync ->          <- finished
//	rendezvous:   offer ->              <- accept     fragment -> ...
//	single copy:  offer ->              (get)         <- finished
//	fetch:        offer ->              (fetch)       <- finished
//	either:       offer ->              <- accept     fragment -> ... (get)    <- finished
//
// The last is for a sender that may be computing: if its fragments stop, the receiver gets the
// rest. So such a sender keeps its buffer until it hears "finished".
//
// The low byte of a header's word A is the kind.
type kind uint8

const (
	// These carry an envelope: the context in the top half of A, source and tag in B. C is the
	// sender's transfer.
	kindEager      kind = iota // the payload is the message
	kindEagerFirst             // the payload starts the message, and C is its size
	kindEagerSync              // the same, and it wants "finished" on a match
	kindOffer                  // the payload is the size and the exposed buffer or 0, little-endian, then any key
	kindCancel                 // it withdraws an eagerSync or an offer

	// In these C is the transfer at the rank that reads the packet.
	kindAccept    // B is the receiver's transfer, and A from bit 16 the bytes that it wants
	kindFragment  // the payload is the next piece
	kindFinished  // the receiver has all that it wants
	kindCancelled // the message was withdrawn unmatched
	kindAbandoned // no more fragments will come

	kindMore   // the next piece after an eagerFirst; no other envelope comes between them
	kindCredit // C is bytes of credit given back

	kindNotice   // the payload is for Env.Notices
	kindFarewell // the last packet to a guest
	kindMayExit  // the sender's sessions have ended, so the end of its connection is no failure

	kindBuffering // never sent: an unexpected offer whose data the receiver is fetching unasked
)

const (
	// flagUnattended, in an offer, says that the sender may be outside MPI.
	flagUnattended = 1 << 8
	// flagReceipt, in an accept, promises "finished" after the fragments.
	flagReceipt = 1 << 9
	// flagThrottled, in an offer or an eagerSync, says that the send waits only for want of credit.
	flagThrottled = 1 << 10

	offerSize = 16
)

// envelope is what matching looks at.
type envelope struct {
	context pml.Context
	route   uint64 // the source in the low half and the tag in the high half
}

func envelopeOf(context pml.Context, source, tag int) envelope {
	return envelope{context, uint64(uint32(source)) | uint64(uint32(tag))<<32}
}

func (e envelope) source() int { return int(int32(e.route)) }
func (e envelope) tag() int    { return int(int32(e.route >> 32)) }

func (e envelope) header(k kind, transfer transferID) btl.Header {
	return btl.Header{A: uint64(k) | uint64(e.context)<<32, B: e.route, C: uint64(transfer)}
}

func envelopeIn(h btl.Header) envelope { return envelope{pml.Context(h.A >> 32), h.B} }

func notice(k kind, transfer transferID) btl.Header {
	return btl.Header{A: uint64(k), C: uint64(transfer)}
}
