package soak

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/covey-mpi/covey/mpi"
)

// round is one step of a thread. Every rank draws the same numbers from it, and so knows what the
// others do. What only one rank needs to know it draws from whim.
type round struct {
	*rand.Rand
	*mpi.Comm
	whim   *rand.Rand
	world  *mpi.Comm
	number int // no other round of any thread has it
}

func (r *round) run() { steps[r.IntN(len(steps))](r) }

func (r *round) require(ok bool, format string, args ...any) {
	if !ok {
		panic(fmt.Sprintf("seed %d, round %d, rank %d of %d: ", *seed, r.number, r.Rank(), r.Size()) + fmt.Sprintf(format, args...))
	}
}

// ring returns the ranks at a random distance ahead and behind, which may be this one.
func (r *round) ring() (dest, source int) {
	shift := r.IntN(r.Size())
	if shift == 0 {
		shift = r.IntN(r.Size())
	}
	return (r.Rank() + shift) % r.Size(), (r.Rank() + r.Size() - shift) % r.Size()
}

const longest = 2 << 20

// length favours short messages, and the sizes at which protocols change.
func (r *round) length(limit int) int {
	switch n := r.IntN(64); {
	case n == 0:
		return r.IntN(limit + 1)
	case n < 8:
		return r.IntN(min(limit, 200<<10) + 1)
	case n < 28:
		return min(limit, 1<<r.IntN(18)+r.IntN(3)-1)
	default:
		return r.IntN(min(limit, 100) + 1)
	}
}

// noise is the same on every rank, and all data is cut from it.
var noise = make([]byte, 2*longest)

// data returns the bytes of a rank's item in this round. They must not be changed.
func (r *round) data(rank, item, n int) []byte {
	hash := (uint64(r.number)<<32 + uint64(rank)<<20 + uint64(item)) * 0x9e3779b97f4a7c15
	return noise[hash>>32%longest:][:n:n]
}

// mine returns a copy of this rank's item.
func (r *round) mine(item, n int) []byte { return slices.Clone(r.data(r.Rank(), item, n)) }

const blank = 0xa5

// space returns room for n bytes, with a guard after it that expect looks at.
func space(n int) []byte { return bytes.Repeat([]byte{blank}, n+8)[:n] }

// expect checks that some space holds want, and is blank after it.
func (r *round) expect(got, want []byte) {
	got = got[:cap(got)]
	checked.Add(int64(len(want)))
	if !bytes.HasPrefix(got, want) {
		at := 0
		for got[at] == want[at] {
			at++
		}
		r.require(false, "byte %d of %d is %#x, not %#x", at, len(want), got[at], want[at])
	}
	rest := got[len(want):]
	r.require(bytes.Count(rest, []byte{blank}) == len(rest), "something was stored after the %d bytes", len(want))
}

// finish waits for a request in one of the ways that there are.
func (r *round) finish(request mpi.Request) mpi.Status {
	switch r.whim.IntN(8) {
	case 0:
		for polls := 0; ; polls++ {
			status, done, err := request.Test()
			if check(err); done {
				return status
			}
			idle(polls)
		}
	case 1:
		<-request.Done()
	case 2:
		_, status, err := mpi.WaitAny(mpi.Request{}, request)
		check(err)
		return status
	}
	return must(request.Wait())
}

// idle keeps a loop of polls from taking a whole core.
func idle(polls int) {
	if polls > 20 {
		time.Sleep(100 * time.Microsecond)
	}
}

// pause keeps a rank away for long enough that its peers fall asleep, and at times past cm's longest nap.
func (r *round) pause() {
	nap := time.Duration(r.IntN(3000)) * time.Microsecond
	if r.IntN(100) == 0 {
		nap = 120 * time.Millisecond
	}
	if r.IntN(r.Size()) == r.Rank() {
		time.Sleep(nap)
	}
}
