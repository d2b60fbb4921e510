package ob1

import (
	"encoding/binary"

	"github.com/covey-mpi/covey/internal/mca/btl"
	"github.com/covey-mpi/covey/internal/mca/pml"
)

// The protocols, with the sender's packets pointing right. RTS is "request to send", CTS is "clear
// to send", and FIN says that the receiver has all that it wants.
//
//	eager                 eager ->
//	multi-fragment eager  eagerFirst ->  eagerMore -> ...
//	synchronous eager     eagerSync ->   <- FIN
//	rendezvous            RTS ->         <- CTS         fragment -> ...
//	single copy           RTS ->         (single copy)  <- FIN
//	RDMA get              RTS ->         (RDMA get)     <- FIN
//	rendezvous or copy    RTS ->         <- CTS         fragment -> ...  (single copy)  <- FIN
//
// The last is for a sender that may be computing: if its fragments stop, the receiver copies the
// rest itself. Such a sender therefore keeps its buffer until the FIN.

// kind says what a packet is, and so which header it has.
type kind uint8

const (
	// These start a message, and are matched.
	kindEager      kind = iota // eagerHeader; the payload is the message
	kindEagerFirst             // eagerFirstHeader; the payload is the start of the message
	kindEagerSync              // sendHeader; the payload is the message, and a FIN follows the match
	kindRTS                    // sendHeader; the payload is an rtsPayload

	kindCancel // sendHeader; asks the receiver to drop an eagerSync or an RTS that has not matched

	// These belong to a transfer of the rank that reads them.
	kindCTS       // ctsHeader
	kindFragment  // transferHeader; the payload is the next piece of the message
	kindFIN       // transferHeader
	kindCancelled // transferHeader; the receiver has dropped the message
	kindAbandoned // transferHeader; the sender cannot read its buffer, so no more fragments will come

	kindCredit // creditHeader
	kindRecall // creditHeader; asks for up to so much unspent credit
	kindWaive  // creditHeader; answers that

	// The headers of these hold only the kind.
	kindEagerMore // the payload is the next piece after an eagerFirst; no other message starts between them
	kindNotice    // the payload is for Env.Notices
	kindShutdown  // ends the messages to a process of another job (shutdown.go)
	kindMayExit   // the sender's sessions have ended, so the end of its connection is no failure
	kindResumed   // takes that back
	kindWatch     // the sender, of another job, needs to know if this rank has finalized
	kindJobEnd    // follows a shutdown, if all ranks of the sender's job have finalized
	kindJobEndAck // answers that

	kindBuffering // never sent: it marks an unexpected RTS whose data credit.go is receiving early
)

type flags uint8

const (
	flagUnattended flags = 1 << iota // in an RTS: the sender may be outside MPI
	flagFIN                          // in a CTS: a FIN will follow the fragments
	flagThrottled                    // in an RTS or an eagerSync: the send waits only for want of credit
)

// Each header below packs itself into the three words of a btl.Header, and nothing outside this
// file touches those words. Word A has the kind in its lowest byte and the flags in the next.

func kindOf(h btl.Header) kind   { return kind(h.A) }
func flagsOf(h btl.Header) flags { return flags(h.A >> 8) }

// header returns a header that holds only the kind.
func (k kind) header() btl.Header { return btl.Header{A: uint64(k)} }

// envelope is what matching looks at. It has the same place in every header that has one.
type envelope struct {
	context   pml.Context
	sourceTag uint64 // the source in the low half and the tag in the high half
}

func envelopeOf(context pml.Context, source, tag int) envelope {
	return envelope{context, uint64(uint32(source)) | uint64(uint32(tag))<<32}
}

func envelopeIn(h btl.Header) envelope { return envelope{pml.Context(h.A >> 32), h.B} }

func (e envelope) source() int { return int(int32(e.sourceTag)) }
func (e envelope) tag() int    { return int(int32(e.sourceTag >> 32)) }

type eagerHeader struct{ envelope }

func (h eagerHeader) pack() btl.Header {
	return btl.Header{A: uint64(kindEager) | uint64(h.context)<<32, B: h.sourceTag}
}

type eagerFirstHeader struct {
	envelope
	size int64 // of the whole message
}

func (h eagerFirstHeader) pack() btl.Header {
	return btl.Header{A: uint64(kindEagerFirst) | uint64(h.context)<<32, B: h.sourceTag, C: uint64(h.size)}
}

func unpackEagerFirst(h btl.Header) eagerFirstHeader {
	return eagerFirstHeader{envelope: envelopeIn(h), size: int64(h.C)}
}

// sendHeader names a send that waits for a reply.
type sendHeader struct {
	kind  kind
	flags flags
	envelope
	send transferID
}

func (h sendHeader) pack() btl.Header {
	return btl.Header{A: uint64(h.kind) | uint64(h.flags)<<8 | uint64(h.context)<<32, B: h.sourceTag, C: uint64(h.send)}
}

func unpackSend(h btl.Header) sendHeader {
	return sendHeader{kind: kindOf(h), flags: flagsOf(h), envelope: envelopeIn(h), send: transferID(h.C)}
}

type ctsHeader struct {
	flags   flags
	size    int64      // how many bytes the receiver wants; 48 bits
	receive transferID // for the fragments to name
	send    transferID // from the RTS
}

func (h ctsHeader) pack() btl.Header {
	return btl.Header{A: uint64(kindCTS) | uint64(h.flags)<<8 | uint64(h.size)<<16, B: uint64(h.receive), C: uint64(h.send)}
}

func unpackCTS(h btl.Header) ctsHeader {
	return ctsHeader{flags: flagsOf(h), size: int64(h.A >> 16), receive: transferID(h.B), send: transferIn(h)}
}

type transferHeader struct {
	kind     kind
	transfer transferID
}

func (h transferHeader) pack() btl.Header {
	return btl.Header{A: uint64(h.kind), C: uint64(h.transfer)}
}

// transferIn returns the reader's transfer that a transferHeader or a ctsHeader names.
func transferIn(h btl.Header) transferID { return transferID(h.C) }

// creditHeader gives a sender back some of its credit (credit.go).
type creditHeader struct{ bytes int64 }

func (h creditHeader) pack() btl.Header { return h.packAs(kindCredit) }

func (h creditHeader) packAs(k kind) btl.Header { return btl.Header{A: uint64(k), C: uint64(h.bytes)} }

func unpackCredit(h btl.Header) creditHeader { return creditHeader{bytes: int64(h.C)} }

// rtsPayload says how long a message is, and how its receiver may read it without the sender.
type rtsPayload struct {
	size    int64
	exposed uint64 // names the buffer for a single copy, or is 0
	key     []byte // names it for an RDMA get, or is empty
}

// rtsSize is the length of an rtsPayload without a key.
const rtsSize = 16

// pack writes r into b and returns the part of b that it fills.
func (r rtsPayload) pack(b []byte) []byte {
	binary.LittleEndian.PutUint64(b, uint64(r.size))
	binary.LittleEndian.PutUint64(b[8:], r.exposed)
	return b[:rtsSize+copy(b[rtsSize:], r.key)]
}

func unpackRTS(b []byte) rtsPayload {
	return rtsPayload{size: int64(binary.LittleEndian.Uint64(b)), exposed: binary.LittleEndian.Uint64(b[8:]), key: b[rtsSize:]}
}
