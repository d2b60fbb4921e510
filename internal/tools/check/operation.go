package check

import (
	"hash/maphash"
	"slices"

	"github.com/covey-mpi/covey/internal/base/callsite"
	"github.com/covey-mpi/covey/internal/base/request"
	"github.com/covey-mpi/covey/internal/data/datatype"
)

// use is the buffers of a call.
type use struct{ reads, writes []datatype.Buffer }

func reading(buf datatype.Buffer) use { return use{reads: []datatype.Buffer{buf}} }
func writing(buf datatype.Buffer) use { return use{writes: []datatype.Buffer{buf}} }

// operation is the request that the program gets for one of the core's. It owns its buffers until
// the program learns that it has completed, or frees it.
type operation struct {
	request.Request
	use
	rank *Rank
	site callsite.Site
	ref  request.Ref
	part *request.Request
	// deliver, if it is not nil, makes the outcome from that of the part, and returns what it wrote.
	deliver func(o *operation) datatype.Buffer

	unguarded bool // it only respects the buffers of others
	watched   bool
	owned     [2][]*span // to read, and to write
	seals     []seal
}

// own wraps a request. A blocking call waits for the result before it returns, so its buffers need no seals.
func (c *Call) own(part request.Ref, u use, blocking bool, deliver func(*operation) datatype.Buffer) request.Ref {
	r := c.rank
	r.Engine.Lock()
	defer r.Engine.Unlock()
	o := r.newOperation()
	o.use, o.site, o.part, o.deliver, o.unguarded = u, c.site, part.Request, deliver, blocking
	o.ref, r.operations[o] = o.Ref(), true
	if !r.ignores("buffer") {
		o.claim()
		o.seal(u.reads...)
	}
	o.part.Then(o)
	return o.ref
}

func (r *Rank) newOperation() *operation {
	if last := len(r.spare) - 1; last >= 0 {
		o := r.spare[last]
		r.spare = r.spare[:last]
		return o
	}
	o := &operation{rank: r}
	o.Init(r.Engine, o)
	return o
}

// maxSpans bounds the stretches of memory that are tracked of a buffer.
const maxSpans = 4096

func (o *operation) spansOf(buffers []datatype.Buffer) (list []*span) {
	for _, buf := range buffers {
		end := len(list) + maxSpans
		for address, size := range buf.Memory() {
			if list = append(list, &span{low: address, high: address + uintptr(size), owner: o}); len(list) == end {
				break
			}
		}
	}
	return list
}

// claim takes the buffers. Any number of operations may read the same memory, if none writes it.
func (o *operation) claim() {
	r := o.rank
	if o.unguarded && r.reads.root == nil && r.writes.root == nil {
		return
	}
	reads, writes := o.spansOf(o.reads), o.spansOf(o.writes)
	o.contest(reads, "reads it", &r.writes, "writes")
	o.contest(writes, "writes it", &r.writes, "writes")
	o.contest(writes, "writes it", &r.reads, "reads")
	if o.unguarded {
		return
	}
	o.owned = [2][]*span{reads, writes}
	for i, set := range [...]*spans{&r.reads, &r.writes} {
		for _, s := range o.owned[i] {
			set.add(s)
		}
	}
}

func (o *operation) contest(wanted []*span, verb string, set *spans, theirs string) {
	for _, s := range wanted {
		held := set.overlapping(s)
		for held != nil && held.owner.freed() {
			held.owner.release()
			held = set.overlapping(s)
		}
		if held != nil {
			// What follows from this is no second mistake.
			held.owner.seals, held.owner.unguarded, o.unguarded = nil, true, true
			o.rank.report(bufferReused, o.rank.did(held.owner.site, "starts the request, which "+theirs+" the buffer"), o.rank.did(o.site, verb))
			return
		}
	}
}

// freed reports whether the program has let go of the request. It may then know of its completion
// by other means, which the check cannot follow.
func (o *operation) freed() bool { return o.Ref() != o.ref }

// seal is what a buffer held when the program was to leave it alone.
type seal struct {
	buf datatype.Buffer
	sum uint64
}

var seed = maphash.MakeSeed()

// sum hashes the data of buf. It gives 0 if the memory is gone.
func sum(buf datatype.Buffer) uint64 {
	defer func() { _ = recover() }()
	if buf.Contiguous() {
		return maphash.Bytes(seed, buf.Bytes())
	}
	var h maphash.Hash
	h.SetSeed(seed)
	room := make([]byte, min(buf.Size(), 64<<10))
	for offset := int64(0); offset < buf.Size(); offset += int64(len(room)) {
		piece := room[:min(int64(len(room)), buf.Size()-offset)]
		buf.Pack(piece, offset)
		_, _ = h.Write(piece)
	}
	return h.Sum64()
}

func (o *operation) guards() bool { return !o.unguarded && !o.freed() && !o.rank.ignores("buffer") }

func (o *operation) seal(buffers ...datatype.Buffer) {
	if o.guards() {
		for _, buf := range buffers {
			o.seals = append(o.seals, seal{buf, sum(buf)})
		}
	}
}

func (o *operation) changed() {
	o.rank.report(bufferChanged, o.rank.did(o.site, "starts the request"))
}

// Completed follows the part.
func (o *operation) Completed(part *request.Request) {
	o.Status, o.Err = part.Finish()
	if o.deliver != nil {
		o.seal(o.deliver(o))
	} else {
		o.seal(o.writes...)
	}
	if o.watched {
		o.verify()
	}
	o.Complete()
}

// Watched implements request.Watched.
func (o *operation) Watched() {
	if o.watched = true; o.Done() {
		o.verify()
	}
}

// Cancel implements request.Driver.
func (o *operation) Cancel() error { return o.part.Cancel() }

// Recycle follows a wait, which is one generation on, or the end of a request that was freed.
func (o *operation) Recycle() {
	if o.Ref().Generation != o.ref.Generation+1 {
		o.seals = nil
	}
	o.verify()
	o.use, o.part, o.deliver, o.watched = use{}, nil, nil, false
	o.rank.spare = append(o.rank.spare, o)
}

func (o *operation) verify() {
	if slices.ContainsFunc(o.seals, func(s seal) bool { return sum(s.buf) != s.sum }) {
		o.changed()
	}
	o.release()
}

func (o *operation) release() {
	for i, set := range [...]*spans{&o.rank.reads, &o.rank.writes} {
		for _, s := range o.owned[i] {
			set.remove(s)
		}
	}
	o.owned, o.seals = [2][]*span{}, nil
	delete(o.rank.operations, o)
}
