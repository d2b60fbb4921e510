package check

import (
	"hash/maphash"
	"slices"

	"github.com/covey-mpi/covey/internal/base/callsite"
	"github.com/covey-mpi/covey/internal/base/request"
	"github.com/covey-mpi/covey/internal/data/datatype"
	"github.com/covey-mpi/covey/internal/tools/check/finding"
)

// use is the buffers of a call.
type use struct{ reads, writes []datatype.Buffer }

func reading(buf datatype.Buffer) use { return use{reads: []datatype.Buffer{buf}} }
func writing(buf datatype.Buffer) use { return use{writes: []datatype.Buffer{buf}} }

// operation is the request that the program gets in place of one of core's, its part. It owns its
// buffers until the program learns that it has completed, or frees it. All its methods need the lock.
type operation struct {
	request.Request
	use
	checker *Checker
	site    callsite.Site
	ref     request.Ref
	part    *request.Request
	// deliver is nil unless the part writes to copies. It moves the data to the program's buffers and
	// returns what it wrote. It may change the operation's Status and Err.
	deliver func(o *operation) []datatype.Buffer

	oneSided  bool
	flushed   bool           // it is one-sided, and a call has completed it
	unguarded bool           // it is checked against the buffers of other operations, but its own are not guarded
	watched   bool           // the program has asked in a way that shows completion without a wait
	owned     [2][]*interval // to read, and to write
	checksums []checksum
}

// own wraps a request in an operation. A blocking call waits for the result before it returns, so
// its buffers need no guarding.
func (c *checkedCall) own(part request.Ref, u use, blocking bool, deliver func(*operation) []datatype.Buffer) request.Ref {
	k := c.checker
	k.engine.Lock()
	defer k.engine.Unlock()
	o := k.newOperationLocked()
	o.use, o.site, o.part, o.deliver, o.unguarded = u, c.site, part.Request, deliver, blocking
	o.ref, k.operations[o] = o.Ref(), true
	if !k.ignores("buffer") {
		o.acquire()
		o.recordChecksums(u.reads...)
	}
	o.part.Then(o)
	return o.ref
}

func (k *Checker) newOperationLocked() *operation {
	if last := len(k.spare) - 1; last >= 0 {
		o := k.spare[last]
		k.spare = k.spare[:last]
		return o
	}
	o := &operation{checker: k}
	o.Init(k.engine, o)
	return o
}

// maxIntervals bounds the stretches of memory that are tracked of a buffer.
const maxIntervals = 4096

func (o *operation) intervalsOf(buffers []datatype.Buffer) (list []*interval) {
	for _, buf := range buffers {
		end := len(list) + maxIntervals
		for address, size := range buf.Memory() {
			list = append(list, &interval{low: address, high: address + uintptr(size), owner: o})
			if len(list) == end {
				break
			}
		}
	}
	return list
}

// acquire takes the buffers. Any number of operations may read the same memory, if none writes it.
func (o *operation) acquire() {
	k := o.checker
	if o.unguarded && k.reads.root == nil && k.writes.root == nil {
		return
	}
	reads, writes := o.intervalsOf(o.reads), o.intervalsOf(o.writes)
	o.checkOverlap(reads, "reads it", &k.writes, "writes")
	o.checkOverlap(writes, "writes it", &k.writes, "writes")
	o.checkOverlap(writes, "writes it", &k.reads, "reads")
	if o.unguarded {
		return
	}
	o.owned = [2][]*interval{reads, writes}
	for i, set := range [...]*intervals{&k.reads, &k.writes} {
		for _, s := range o.owned[i] {
			set.add(s)
		}
	}
}

// checkOverlap reports a finding if another operation owns, in set, memory that this one wants.
func (o *operation) checkOverlap(wanted []*interval, verb string, set *intervals, theirs string) {
	for _, s := range wanted {
		held := set.overlapping(s)
		for held != nil && held.owner.freed() {
			held.owner.release()
			held = set.overlapping(s)
		}
		if held != nil {
			// The buffer will now change, which must not be reported as a second mistake.
			held.owner.checksums, held.owner.unguarded, o.unguarded = nil, true, true
			held.owner.report(bufferReused, originReused, ", which "+theirs+" the buffer", o.checker.party(o.site, verb))
			return
		}
	}
}

// freed reports whether the program has let go of the request. It may then know of its completion
// by other means, which the check cannot follow.
func (o *operation) freed() bool { return o.Ref() != o.ref }

// checksum is the hash of a buffer, taken when the program had to stop touching it.
type checksum struct {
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
	scratch := make([]byte, min(buf.Size(), 64<<10))
	for offset := int64(0); offset < buf.Size(); offset += int64(len(scratch)) {
		piece := scratch[:min(int64(len(scratch)), buf.Size()-offset)]
		buf.Pack(piece, offset)
		_, _ = h.Write(piece)
	}
	return h.Sum64()
}

func (o *operation) guards() bool { return !o.unguarded && !o.freed() && !o.checker.ignores("buffer") }

func (o *operation) recordChecksums(buffers ...datatype.Buffer) {
	if o.guards() {
		for _, buf := range buffers {
			o.checksums = append(o.checksums, checksum{buf, sum(buf)})
		}
	}
}

func (o *operation) reportChanged() { o.report(bufferChanged, originChanged, "") }

// report reports the first problem of a request, and the second of a one-sided call.
func (o *operation) report(ofRequest, ofAccess problem, detail string, others ...finding.Party) {
	p, did := ofRequest, "starts the request"
	if o.oneSided {
		p, did = ofAccess, "starts the access"
	}
	o.checker.reportLocked(p, append([]finding.Party{o.checker.party(o.site, did+detail)}, others...)...)
}

// Completed implements request.Observer, for the part.
func (o *operation) Completed(part *request.Request) {
	o.Status, o.Err = part.Finish()
	if o.deliver != nil {
		o.recordChecksums(o.deliver(o)...)
	} else {
		o.recordChecksums(o.writes...)
	}
	if o.watched {
		o.verify()
	}
	o.Complete()
}

// Watched implements request.Driver.
func (o *operation) Watched() {
	o.watched = true
	if o.Done() {
		o.verify()
	}
}

// Cancel implements request.Driver.
func (o *operation) Cancel() error { return o.part.Cancel() }

// Recycle implements request.Driver. A wait moves the request on by one generation. One that has
// moved further was freed by the program, and its buffers are not compared.
func (o *operation) Recycle() {
	if o.Ref().Generation != o.ref.Generation+1 {
		o.checksums = nil
	}
	o.verify()
	o.use, o.part, o.deliver, o.watched = use{}, nil, nil, false
	o.checker.spare = append(o.checker.spare, o)
}

// verify reports a buffer that has changed, and gives up the buffers.
func (o *operation) verify() {
	if slices.ContainsFunc(o.checksums, func(s checksum) bool { return sum(s.buf) != s.sum }) {
		o.reportChanged()
	}
	o.release()
}

func (o *operation) release() {
	for i, set := range [...]*intervals{&o.checker.reads, &o.checker.writes} {
		for _, s := range o.owned[i] {
			set.remove(s)
		}
	}
	o.owned, o.checksums = [2][]*interval{}, nil
	delete(o.checker.operations, o)
}
