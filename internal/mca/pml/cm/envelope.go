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
//
// A synchronous send sets a flag, which every receive must then ignore, and its receiver answers
// with a receipt. A library that has synchronous sends of its own is spared both: the flag is taken
// off as the send starts, so a receive without wildcards names every bit and can be found by hashing.
const (
	synchronous = 1 << 32 // the sender wants a receipt
	receipt     = 1 << 33 // the source is then the rank in the job of the one who received
	sourceShift = 34

	minContextBits = 8
)

type layout struct {
	contextShift uint
	ignored      uint64 // by every receive: synchronous, or nothing
	sources      uint64 // the mask of the source
	maxContext   int    // the highest index; the tags have no room for a generation
}

func newLayout(library mtl.Properties, ranks int) (layout, error) {
	shift := sourceShift + bits.Len(uint(ranks-1))
	if library.TagBits-shift < minContextBits {
		return layout{}, fmt.Errorf("its tags have %d bits, and a job of %d ranks needs %d", library.TagBits, ranks, shift+minContextBits)
	}
	l := layout{contextShift: uint(shift), sources: 1<<shift - 1<<sourceShift, maxContext: 1<<min(library.TagBits-shift, 30) - 1}
	if library.SendSynchronous == nil {
		l.ignored = synchronous
	}
	return l, nil
}

func (l *layout) envelope(context pml.Context, source, tag int) uint64 {
	return uint64(context.Index())<<l.contextShift | uint64(source)<<sourceShift | uint64(uint32(tag))
}

// receiptFor returns the envelope with which a rank of the job answers a synchronous message.
// Messages with one envelope match in order, so their receipts need no number.
func (l *layout) receiptFor(envelope uint64, receiver int) uint64 {
	return envelope&^(l.sources|synchronous) | receipt | uint64(receiver)<<sourceShift
}

func (l *layout) pattern(context pml.Context, source, tag int) mtl.Pattern {
	ignore := l.ignored
	if source == request.AnySource {
		source, ignore = 0, ignore|l.sources
	}
	if tag == request.AnyTag {
		tag, ignore = 0, ignore|math.MaxInt32 // the sign still has to match
	}
	return mtl.Pattern{Tag: l.envelope(context, source, tag), Ignore: ignore}
}

func (l *layout) status(envelope uint64, size int64) request.Status {
	return request.Status{Source: int32(envelope & l.sources >> sourceShift), Tag: int32(envelope), Bytes: size}
}
