package mpiio

import (
	"io"
	"math/bits"

	"github.com/covey-mpi/covey/internal/core"
	"github.com/covey-mpi/covey/internal/data/datatype"
)

// aggregate serves this rank's window, which lies at an offset.
func (x *exchange) aggregate(offset int64, own portion) error {
	low, high := x.Window, int64(0)
	for _, n := range x.in {
		if n.pieces > 0 {
			low, high = min(low, n.low), max(high, n.high)
		}
	}
	if high == 0 {
		return nil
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
	for rank, n := range x.in {
		if rank == x.comm.Rank() {
			x.copy(own)
		} else if err := x.serve(rank, n); err != nil {
			return err
		}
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

func (x *exchange) serve(rank int, n roundHeader) error {
	if n.pieces == 0 {
		return nil
	}
	r := &x.scratch
	r.theirs, r.stage = resize(r.theirs, n.pieces), resize(r.stage, n.bytes)
	s := portion{r.theirs, datatype.Bytes(r.stage)}
	if _, err := x.comm.Recv(datatype.Of(s.pieces), rank, tagPieces); err != nil {
		return err
	}
	if !x.Write {
		x.copy(s)
		return x.comm.Send(s.data, rank, tagData, core.Standard)
	}
	_, err := x.comm.Recv(s.data, rank, tagData)
	x.copy(s)
	return err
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
