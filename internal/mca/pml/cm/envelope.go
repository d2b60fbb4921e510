package cm

import (
	"fmt"
	"math"
	"math/bits"

	"github.com/covey-mpi/covey/internal/base/request"
	"github.com/covey-mpi/covey/internal/mca/mtl"
	"github.com/covey-mpi/covey/internal/mca/pml"
)

// An envelope is one of the library's tags. From the low end it holds the whole MPI tag, one or two
// flags, the source in as many bits as the job needs, and the receiver's context in the rest.
// Where that would leave too few contexts, the library matches by sender and the source takes no bits.
//
// A synchronous send sets the second flag, which every receive must then ignore, and its receiver answers
// with a receipt. A library that has synchronous sends of its own is spared both, so a receive
// without wildcards names every bit and can be found by hashing.
const (
	internal = 1 << 32 // it is one of the module's own messages; the source is then a rank in the job

	minContextBits    = 8
	wantedContextBits = 14 // all that Slingshot's 48 bits leave
)

type layout struct {
	sourceShift, contextShift uint

	synchronous uint64 // the flag by which a sender asks for a receipt, or 0
	control     uint64 // the envelope of every control message, which has both flags
	sources     uint64 // the mask of the source
	maxContext  int    // the highest index; the tags have no room for a generation
	directed    bool   // the library matches by sender, and envelopes hold no source
}

// wantedTagBits returns how many bits a job's envelopes take if they hold the source.
func wantedTagBits(ranks int) int { return 34 + bits.Len(uint(ranks-1)) + wantedContextBits }

func newLayout(library mtl.Properties, ranks int) (layout, error) {
	l := layout{sourceShift: 33, directed: library.Directed}
	if library.SendSynchronous == nil {
		l.synchronous, l.sourceShift = 1<<33, 34
	}
	shift := int(l.sourceShift)
	if !library.Directed {
		shift += bits.Len(uint(ranks - 1))
	}
	if library.TagBits-shift < minContextBits {
		return layout{}, fmt.Errorf("its tags have %d bits, and a job of %d ranks needs %d", library.TagBits, ranks, shift+minContextBits)
	}
	l.control, l.sources = internal|l.synchronous, 1<<shift-1<<l.sourceShift
	l.contextShift, l.maxContext = uint(shift), 1<<min(library.TagBits-shift, 30)-1
	return l, nil
}

func (l *layout) envelope(context pml.Context, source, tag int) uint64 {
	return uint64(context.Index())<<l.contextShift | uint64(source)<<l.sourceShift&l.sources | uint64(uint32(tag))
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

// own returns the pattern of one of the module's own messages, which a rank of the job sends.
// Its Tag is the envelope to send it with.
func (l *layout) own(envelope uint64, sender int) mtl.Pattern {
	return mtl.Pattern{Tag: envelope&^l.sources | uint64(sender)<<l.sourceShift&l.sources, From: l.sender(sender)}
}

// receiptFor returns the pattern of the answer that a rank of the job gives to a synchronous message.
// Messages with one envelope match in order, so their receipts need no number.
func (l *layout) receiptFor(envelope uint64, receiver int) mtl.Pattern {
	return l.own(envelope&^l.synchronous|internal, receiver)
}

func (l *layout) pattern(c *pml.Comm, source, tag int) mtl.Pattern {
	ignore, from := l.synchronous, mtl.Anyone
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
	return mtl.Pattern{Tag: l.envelope(id, 0, 0), Ignore: l.synchronous | l.sources | math.MaxUint32}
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

func (l *layout) sourceIn(envelope uint64) int32 { return int32(envelope & l.sources >> l.sourceShift) }
