package mpiio

import (
	"io"
	"math/bits"

	"github.com/covey-mpi/covey/internal/core"
	"github.com/covey-mpi/covey/internal/data/datatype"
)

// aggregate serves this rank's window, in which some rank has data.
func (x *exchange) aggregate(own portion) error {
	offset, low, high := x.in[0].Value.window*x.tuning.window, x.tuning.window, int64(0)
	for _, from := range x.in {
		low, high = min(low, from.Value.low), max(high, from.Value.high)
	}
	r := &x.scratch
	r.window = resize(r.window, high)
	if x.Write {
		r.covered = resize(r.covered, high/64+1)
		clear(r.covered)
	} else {
		x.disk(offset, low, high)
	}
	// Ranks go in order, so where their writes overlap the same one wins in every window.
	for left := x.in; len(left) > 0; {
		count, bytes := 1, left[0].Value.bytes
		for count < min(len(left), maxServed) && bytes+left[count].Value.bytes <= x.tuning.window {
			count, bytes = count+1, bytes+left[count].Value.bytes
		}
		if err := x.serve(left[:count], own); err != nil {
			return err
		}
		left = left[count:]
	}
	for x.Write && low < high {
		end := r.covered.next(low, high, false)
		x.disk(offset, low, end)
		low = r.covered.next(end, high, true)
	}
	return nil
}

// disk moves a part of the window, unless an earlier one has failed.
func (x *exchange) disk(offset, low, high int64) {
	if x.err != nil {
		return
	}
	n, err := x.transfer(x.Write, x.scratch.window[low:high], offset+low)
	if err == nil && n < high-low { // the file has shrunk since the call began
		err = x.failure("read", io.ErrUnexpectedEOF)
	}
	if err != nil {
		x.failedAt, x.err = offset+low+n, err
	}
}

// maxServed is how many ranks an aggregator serves at once, if their data is no more than a window.
const maxServed = 64

// serve moves data between the window and some ranks.
func (x *exchange) serve(ranks []core.Routed[roundHeader], own portion) error {
	var total roundHeader
	for _, from := range ranks {
		if from.Rank != x.comm.Rank() {
			total.pieces, total.bytes = total.pieces+from.Value.pieces, total.bytes+from.Value.bytes
		}
	}
	r := &x.scratch
	r.theirs, r.stage = resize(r.theirs, total.pieces), resize(r.stage, total.bytes)
	var pending transfers
	portions, pieces, stage := make([]portion, len(ranks)), r.theirs, r.stage
	for i, from := range ranks {
		if from.Rank == x.comm.Rank() {
			portions[i] = own
			continue
		}
		n := from.Value
		portions[i], pieces, stage = portion{pieces[:n.pieces], datatype.Bytes(stage[:n.bytes])}, pieces[n.pieces:], stage[n.bytes:]
		pending.add(x.comm.Irecv(datatype.Of(portions[i].pieces), from.Rank, tagPieces))
		if x.Write {
			pending.add(x.comm.Irecv(portions[i].data, from.Rank, tagData))
		}
	}
	if err := pending.wait(); err != nil {
		return err
	}
	for i, from := range ranks {
		x.copy(portions[i])
		if !x.Write && from.Rank != x.comm.Rank() {
			pending.add(x.comm.Isend(portions[i].data, from.Rank, tagData, core.Standard))
		}
	}
	return pending.wait()
}

// copy moves a portion into the window, or out of it.
func (x *exchange) copy(s portion) {
	var done int64
	for _, p := range s.pieces {
		if part := x.scratch.window[p.at:][:p.length]; x.Write {
			s.data.Pack(part, done)
			x.scratch.covered.set(int64(p.at), int64(p.at+p.length))
		} else {
			s.data.Unpack(part, done)
		}
		done += int64(p.length)
	}
}

// bitmap has a bit for each byte of a window.
type bitmap []uint64

func (b bitmap) set(low, high int64) {
	for low < high {
		n := min(64-low&63, high-low)
		b[low>>6] |= ^uint64(0) >> (64 - n) << (low & 63)
		low += n
	}
}

// next returns the first bit from low that is set, or clear, or else high.
func (b bitmap) next(low, high int64, set bool) int64 {
	for ; low < high; low = (low | 63) + 1 {
		word := b[low>>6]
		if !set {
			word = ^word
		}
		word >>= low & 63
		if word != 0 {
			return min(low+int64(bits.TrailingZeros64(word)), high)
		}
	}
	return high
}
