package cm

import (
	"fmt"
	"math"
	"math/bits"

	"github.com/covey-mpi/covey/internal/base/request"
	"github.com/covey-mpi/covey/internal/mca/mtl"
	"github.com/covey-mpi/covey/internal/mca/pml"
)

// An envelope is one of the library's tags. From the low end it holds the whole MPI tag, two
// flags, the source in as many bits as the job needs, and the receiver's context in the rest.
// Where that would leave too few contexts, the library matches by sender and the source takes no bits.
//
// A synchronous send sets a flag, which every receive must then ignore, and its receiver answers
// with a receipt. A library that has synchronous sends of its own is spared both: the flag is taken
// off as the send starts, so a receive without wildcards names every bit and can be found by hashing.
const (
	synchronous = 1 << 32 // the sender wants a receipt
	receipt     = 1 << 33 // the source is then the rank in the job of the one who received
	sourceShift = 34

	minContextBits    = 8
	wantedContextBits = 14 // all that Slingshot's 48 bits leave
)

type layout struct {
	contextShift uint
	ignored      uint64 // by every receive: synchronous, or nothing
	sources      uint64 // the mask of the source
	maxContext   int    // the highest index; the tags have no room for a generation
	directed     bool   // the library matches by sender, and envelopes hold no source
}

// wantedTagBits returns how many bits a job's envelopes take if they hold the source.
func wantedTagBits(ranks int) int { return sourceShift + bits.Len(uint(ranks-1)) + wantedContextBits }

func newLayout(library mtl.Properties, ranks int) (layout, error) {
	shift := sourceShift
	if !library.Directed {
		shift += bits.Len(uint(ranks - 1))
	}
	if library.TagBits-shift < minContextBits {
		return layout{}, fmt.Errorf("its tags have %d bits, and a job of %d ranks needs %d", library.TagBits, ranks, shift+minContextBits)
	}
	l := layout{
		contextShift: uint(shift), sources: 1<<shift - 1<<sourceShift, maxContext: 1<<min(library.TagBits-shift, 30) - 1,
		directed: library.Directed,
	}
	if library.SendSynchronous == nil {
		l.ignored = synchronous
	}
	return l, nil
}

func (l *layout) envelope(context pml.Context, source, tag int) uint64 {
	return uint64(context.Index())<<l.contextShift | uint64(source)<<sourceShift&l.sources | uint64(uint32(tag))
}

// sender returns what a pattern holds in order to match a rank of the job.
func (l *layout) sender(rank int) mtl.Sender {
	if l.directed {
		return mtl.SenderOf(rank)
	}
	return mtl.Anyone
}

// patternOf matches just the messages that have the envelope and the sender of e.
func (l *layout) patternOf(e *mtl.Event) mtl.Pattern {
	return mtl.Pattern{Tag: e.Tag, From: l.sender(e.From.Rank())}
}

// internal returns the pattern of one of the module's own messages, which a rank of the job sends.
// Its Tag is the envelope to send it with.
func (l *layout) internal(envelope uint64, sender int) mtl.Pattern {
	return mtl.Pattern{Tag: envelope&^l.sources | uint64(sender)<<sourceShift&l.sources, From: l.sender(sender)}
}

// receiptFor returns the pattern of the answer that a rank of the job gives to a synchronous message.
// Messages with one envelope match in order, so their receipts need no number.
func (l *layout) receiptFor(envelope uint64, receiver int) mtl.Pattern {
	return l.internal(envelope&^synchronous|receipt, receiver)
}

func (l *layout) pattern(c *pml.Comm, source, tag int) mtl.Pattern {
	ignore, from := l.ignored, mtl.Anyone
	if source == request.AnySource {
		source, ignore = 0, ignore|l.sources
	} else if l.directed {
		from = mtl.SenderOf(int(c.Peers.Proc(source).Rank))
	}
	if tag == request.AnyTag {
		tag, ignore = 0, ignore|math.MaxInt32 // the sign still has to match
	}
	return mtl.Pattern{Tag: l.envelope(c.Context, source, tag), Ignore: ignore, From: from}
}

// anything matches every message of a context, those of collectives too.
func (l *layout) anything(id pml.Context) mtl.Pattern {
	return mtl.Pattern{Tag: l.envelope(id, 0, 0), Ignore: l.ignored | l.sources | math.MaxUint32}
}

// status describes the message that a receive or a probe has found.
func (o *operation) status(e *mtl.Event) request.Status {
	m, source := o.module, o.source
	if !m.directed {
		source = m.sourceIn(e.Tag)
	} else if source == request.AnySource {
		source = int32(m.rankIn(o.comm, e.From))
	}
	return request.Status{Source: source, Tag: int32(e.Tag), Bytes: e.Size}
}

func (l *layout) sourceIn(envelope uint64) int32 { return int32(envelope & l.sources >> sourceShift) }
