package mpiio

import (
	"cmp"
	"math"

	"github.com/covey-mpi/covey/internal/base/request"
	"github.com/covey-mpi/covey/internal/core"
	"github.com/covey-mpi/covey/internal/data/datatype"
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
		if a.onRefusal != nil {
			a.onRefusal()
		}
		return 0, err
	}
	t := f.tuning.Load()
	if f.Atomic() || !t.aggregates(all, a.Write) {
		done, err := f.independent(a)
		_, err = f.agree(summary{}, err)
		return done, err
	}
	x := exchange{File: f, Access: a, tuning: t, size: size, failedAt: nowhere}
	if err := x.run(all.low); err != nil {
		return 0, err
	}
	// A rank counts what lies before the first byte that any aggregator failed on.
	all, err = f.agree(extremes(x.failedAt), x.err)
	if all == (summary{}) {
		return 0, err
	}
	if failedAt := int64(^all.notLeast); failedAt != nowhere {
		size = a.View.below(failedAt, a.Position, size)
	}
	return size, err
}

// The kinds of access, of which a summary holds the greatest.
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
		return size, summary{most: disordered}, nil
	}
	if !a.Write {
		end, err := f.Size()
		size = a.View.below(end, a.Position, size)
		if err != nil || size == 0 {
			return 0, v, err
		}
	}
	v.low, v.high = a.View.envelope(a.Position, size)
	left := size / longPiece
	a.View.pieces(a.Position, size, func(_, _ int64) bool {
		left--
		if left < 0 {
			v.most = fine
		}
		return left >= 0
	})
	return size, v, nil
}

// aggregates reports whether aggregation is possible, and either has something to join or was asked for.
func (t *tuning) aggregates(all summary, write bool) bool {
	buffering := t.inForce.Reads
	if write {
		buffering = t.inForce.Writes
	}
	if buffering == Disable || all.most == disordered || all.high == 0 {
		return false
	}
	return buffering == Enable || all.most == fine && all.overlaps
}

// piece is a stretch of a window.
type piece struct{ at, length int32 }

// roundHeader tells an aggregator what a rank has for its window in this round.
type roundHeader struct {
	window        int64 // its number in the file
	pieces, bytes int64
	low, high     int64 // within the window
}

// scratch is the memory of a round, which later calls use again.
type scratch struct {
	window, stage []byte
	mine, theirs  []piece
	covered       bitmap
}

// exchange is a collective access in two phases. In each round every aggregator takes one window
// of the file, and moves data between it and the ranks that have some in it. An aggregator whose
// disk fails goes on answering, so nobody is left waiting.
type exchange struct {
	*File
	*Access
	tuning     *tuning
	size, done int64                      // bytes of this rank's data
	out, in    []core.Routed[roundHeader] // out is in the order of the file, and in of the ranks
	failedAt   int64
	err        error // of the disk
}

func (x *exchange) run(next int64) (err error) {
	for next != nowhere {
		start, first := next-next%x.tuning.window, x.done
		next = x.cut(start)
		x.in, err = core.Route(x.comm, x.out)
		if err == nil {
			err = x.round(first)
		}
		if err != nil {
			return err
		}
		all, err := x.agree(extremes(next), nil)
		if err != nil {
			return err
		}
		next = int64(^all.notLeast)
	}
	return nil
}

// cut divides among the aggregators this rank's part of the round that starts at an offset. It
// returns the rank's first offset in a later round.
func (x *exchange) cut(start int64) (next int64) {
	window, aggregators := x.tuning.window, x.tuning.aggregators
	x.out, x.scratch.mine, next = x.out[:0], x.scratch.mine[:0], nowhere
	x.View.pieces(x.Position+x.done, x.size-x.done, func(offset, length int64) bool {
		for length > 0 {
			number, at := offset/window, offset%window
			if offset-start >= window*int64(len(aggregators)) {
				next = offset
				return false
			}
			if len(x.out) == 0 || x.out[len(x.out)-1].Value.window != number {
				header := roundHeader{window: number, low: at}
				x.out = append(x.out, core.Routed[roundHeader]{Rank: aggregators[number%int64(len(aggregators))], Value: header})
			}
			n, to := min(length, window-at), &x.out[len(x.out)-1].Value
			to.pieces, to.bytes, to.high = to.pieces+1, to.bytes+n, at+n
			x.scratch.mine = append(x.scratch.mine, piece{int32(at), int32(n)})
			x.done, offset, length = x.done+n, offset+n, length-n
		}
		return true
	})
	return next
}

// portion is one rank's part of one window.
type portion struct {
	pieces []piece
	data   datatype.Buffer
}

// round moves the data that cut has listed, which starts after skip bytes.
func (x *exchange) round(skip int64) (err error) {
	var (
		own     portion
		pending transfers
	)
	pieces := x.scratch.mine
	for _, to := range x.out {
		rank, n := to.Rank, to.Value
		s := portion{pieces[:n.pieces], x.Data.Slice(skip, n.bytes)}
		pieces, skip = pieces[n.pieces:], skip+n.bytes
		switch {
		case rank == x.comm.Rank():
			own = s
		case x.Write:
			pending.add(x.comm.Isend(datatype.Of(s.pieces), rank, tagPieces, core.Standard))
			pending.add(x.comm.Isend(s.data, rank, tagData, core.Standard))
		default:
			pending.add(x.comm.Irecv(s.data, rank, tagData))
			pending.add(x.comm.Isend(datatype.Of(s.pieces), rank, tagPieces, core.Standard))
		}
	}
	err = pending.err
	if err == nil && len(x.in) > 0 {
		err = x.aggregate(own)
	}
	return cmp.Or(err, pending.wait())
}

// transfers is sends and receives in flight, and the first failure among them.
type transfers struct {
	refs []request.Ref
	err  error
}

func (t *transfers) add(ref request.Ref, err error) {
	t.err = cmp.Or(t.err, err)
	if err == nil {
		t.refs = append(t.refs, ref)
	}
}

func (t *transfers) wait() error {
	for _, ref := range t.refs {
		_, err := ref.Wait()
		t.err = cmp.Or(t.err, err)
	}
	t.refs = t.refs[:0]
	return t.err
}
