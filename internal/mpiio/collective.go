package mpiio

import (
	"cmp"
	"math"
	"slices"

	"github.com/covey-mpi/covey/internal/base/request"
	"github.com/covey-mpi/covey/internal/core"
	"github.com/covey-mpi/covey/internal/data/datatype"
	"github.com/covey-mpi/covey/internal/mca/coll"
)

// nowhere is an offset beyond all others.
const nowhere = math.MaxInt64

func (f *File) collective(a *Access, refusal error) (int64, error) {
	var mine summary
	size := a.Data.Size()
	if refusal == nil && size > 0 {
		size, mine, refusal = f.summarize(a)
	}
	all, err := f.agree(mine, refusal)
	if err != nil {
		return 0, err
	}
	if f.Atomic() || !interleaved(all) {
		done, err := f.independent(a)
		_, err = f.agree(summary{}, err)
		return done, err
	}
	x := exchange{File: f, Access: a, Hints: f.Hints(), size: size, failedAt: nowhere}
	if err := x.run(slices.MinFunc(all, func(a, b summary) int { return cmp.Compare(a.start(), b.start()) }).Low); err != nil {
		return 0, err
	}
	// A rank counts what lies before the first byte that any aggregator failed on.
	all, err = f.agree(summary{Low: x.failedAt}, x.err)
	if all == nil {
		return 0, err
	}
	for _, v := range all {
		if v.Low != nowhere {
			size = a.View.below(v.Low, a.Position, size)
		}
	}
	return size, err
}

// The Value of an access's summary.
const (
	coarse     = iota // its pieces are long enough as they are
	fine              // they gain by being joined
	disordered        // they do not ascend, which rules aggregation out
)

// longPiece is the mean length from which a piece's system call costs less than moving it.
const longPiece = 256 << 10

// summarize returns the bytes that an access can move, and a summary with their envelope.
func (f *File) summarize(a *Access) (size int64, v summary, err error) {
	size = a.Data.Size()
	if !a.View.ascends(a.Position, size) {
		return size, summary{Value: disordered}, nil
	}
	if !a.Write {
		end, err := f.Size()
		size = a.View.below(end, a.Position, size)
		if err != nil || size == 0 {
			return 0, v, err
		}
	}
	v.Low, v.High = a.View.envelope(a.Position, size)
	left := size / longPiece
	a.View.pieces(a.Position, size, func(_, _ int64) bool {
		left--
		if left < 0 {
			v.Value = fine
		}
		return left >= 0
	})
	return size, v, nil
}

func (v summary) start() int64 {
	if v.Low == v.High {
		return nowhere
	}
	return v.Low
}

// interleaved reports whether aggregation is possible, and has anything to join.
func interleaved(all []summary) bool {
	if slices.MaxFunc(all, func(a, b summary) int { return cmp.Compare(a.Value, b.Value) }).Value != fine {
		return false
	}
	all = slices.DeleteFunc(slices.Clone(all), func(v summary) bool { return v.start() == nowhere })
	slices.SortFunc(all, func(a, b summary) int { return cmp.Compare(a.Low, b.Low) })
	for i := 1; i < len(all); i++ {
		if all[i].Low < all[i-1].High {
			return true
		}
	}
	return false
}

// piece is a stretch of a window.
type piece struct{ at, length int32 }

// roundHeader tells an aggregator what a rank has for its window in this round.
type roundHeader struct {
	pieces, bytes int64
	low, high     int64 // within the window
	next          int64 // the rank's first offset in a later round
}

// scratch is the memory of a round, which later calls use again.
type scratch struct {
	window, stage []byte
	mine, theirs  []piece
	covered       bitmap
}

// exchange is a collective access in two phases. In each round every aggregator takes one window
// of the file, and moves data between it and the ranks, one rank at a time. An aggregator whose
// disk fails goes on answering, so nobody is left waiting.
type exchange struct {
	*File
	*Access
	Hints
	size, done int64 // bytes of this rank's data
	out, in    []roundHeader
	failedAt   int64
	err        error // of the disk
}

func (x *exchange) run(next int64) error {
	x.out, x.in = make([]roundHeader, x.comm.Size()), make([]roundHeader, x.comm.Size())
	for next != nowhere {
		start, first := next-next%x.Window, x.done
		x.cut(start)
		call := coll.Call{Shape: coll.Shape{Operation: coll.Alltoall}, Send: datatype.Of(x.out), Recv: datatype.Of(x.in)}
		if err := x.comm.Collective(&call); err != nil {
			return err
		}
		if err := x.round(start, first); err != nil {
			return err
		}
		next = slices.MinFunc(x.in, func(a, b roundHeader) int { return cmp.Compare(a.next, b.next) }).next
	}
	return nil
}

// aggregator returns the rank that has a window of each round. They are spread over the ranks, and so the hosts.
func (x *exchange) aggregator(window int64) int {
	return int(window * int64(x.comm.Size()) / x.Aggregators)
}

// cut divides among the aggregators this rank's part of the round that starts at an offset.
func (x *exchange) cut(start int64) {
	clear(x.out)
	x.scratch.mine = x.scratch.mine[:0]
	next := int64(nowhere)
	x.View.pieces(x.Position+x.done, x.size-x.done, func(offset, length int64) bool {
		for length > 0 {
			window, at := (offset-start)/x.Window, (offset-start)%x.Window
			if window >= x.Aggregators {
				next = offset
				return false
			}
			n, to := min(length, x.Window-at), &x.out[x.aggregator(window)]
			if to.pieces == 0 {
				to.low = at
			}
			to.pieces, to.bytes, to.high = to.pieces+1, to.bytes+n, at+n
			x.scratch.mine = append(x.scratch.mine, piece{int32(at), int32(n)})
			x.done, offset, length = x.done+n, offset+n, length-n
		}
		return true
	})
	for i := range x.out {
		x.out[i].next = next
	}
}

// portion is one rank's part of one window.
type portion struct {
	pieces []piece
	data   datatype.Buffer
}

// round moves the data that cut has listed, which starts after skip bytes.
func (x *exchange) round(start, skip int64) (err error) {
	var (
		own     portion
		pending []request.Ref
		offset  int64
	)
	track := func(ref request.Ref, failure error) {
		if err = cmp.Or(err, failure); failure == nil {
			pending = append(pending, ref)
		}
	}
	pieces := x.scratch.mine
	for window := range x.Aggregators {
		rank := x.aggregator(window)
		n := x.out[rank]
		s := portion{pieces[:n.pieces], x.Data.Slice(skip, n.bytes)}
		pieces, skip = pieces[n.pieces:], skip+n.bytes
		switch {
		case rank == x.comm.Rank():
			own, offset = s, start+window*x.Window
		case n.pieces == 0:
		case x.Write:
			track(x.comm.Isend(datatype.Of(s.pieces), rank, tagPieces, core.Standard))
			track(x.comm.Isend(s.data, rank, tagData, core.Standard))
		default:
			track(x.comm.Irecv(s.data, rank, tagData))
			track(x.comm.Isend(datatype.Of(s.pieces), rank, tagPieces, core.Standard))
		}
	}
	if err == nil {
		err = x.aggregate(offset, own)
	}
	for _, ref := range pending {
		_, failure := ref.Wait()
		err = cmp.Or(err, failure)
	}
	return err
}
