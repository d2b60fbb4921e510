package check

import (
	"cmp"
	"encoding/json"
	"hash/crc32"
	"slices"

	"github.com/covey-mpi/covey/internal/base/callsite"
	"github.com/covey-mpi/covey/internal/base/request"
	"github.com/covey-mpi/covey/internal/core"
	"github.com/covey-mpi/covey/internal/data/datatype"
	"github.com/covey-mpi/covey/internal/mca/osc"
	"github.com/covey-mpi/covey/internal/mca/pml"
	"github.com/covey-mpi/covey/internal/tools/check/finding"
)

// access describes a one-sided call to its target.
type access struct {
	Site                    string
	Pieces                  [][2]int64 // the first and the past-the-last offset of each, in ascending order
	Writes, Atomic, Fetches bool
	Data                    uint32 // a hash of what a short put stores, or 0

	// Epoch is one of the constants below, or the number of the fence that ended it.
	Epoch int64
	// The access was certainly pending from Begin to End, on its origin's host.
	Begin, End int64
	Exclusive  bool // its origin held the target's lock alone

	origin, host int // the first is a rank of the job
}

const (
	inNoEpoch  = 0  // it is under a lock
	inExposure = -1 // the target numbers its exposures, with negative numbers
)

// These bound the work for each access.
const (
	maxPieces   = 256
	maxHashed   = 4 << 10
	maxCompared = 4096
)

func describeAccess(a *osc.Access, site callsite.Site, exclusive, requested bool) access {
	d := access{Site: site.String(), Writes: !a.Op.Reads(), Atomic: a.Op.Atomic(), Fetches: a.Result.Size() > 0, Begin: now(), Exclusive: exclusive}
	if !a.Passive {
		d.Epoch = inExposure
	}
	if requested && d.Fetches { // the wait for its request completes it
		d.End = d.Begin
	}
	if a.Op == osc.Put && a.Size <= maxHashed {
		d.Data = crc32.ChecksumIEEE(peek(a.Origin, make([]byte, a.Size))) | 1
	}
	a.Type.Pieces(0, a.Size, func(offset, length int64) bool {
		d.Pieces = append(d.Pieces, [2]int64{a.Offset + offset, a.Offset + offset + length})
		return len(d.Pieces) < maxPieces
	})
	slices.SortFunc(d.Pieces, func(a, b [2]int64) int { return cmp.Compare(a[0], b[0]) })
	return d
}

// conflicts reports whether MPI leaves the outcome of two accesses undefined. Puts of the same data to the same
// place do no harm.
func (a *access) conflicts(b *access) bool {
	if !a.Writes && !b.Writes || a.Atomic && b.Atomic || !a.concurrent(b) {
		return false
	}
	return share(a.Pieces, b.Pieces) && (a.Data == 0 || a.Data != b.Data || !slices.Equal(a.Pieces, b.Pieces))
}

func (a *access) concurrent(b *access) bool {
	together := a.Begin < b.End && b.Begin < a.End
	if a.origin == b.origin {
		return together
	}
	return a.Epoch != inNoEpoch && a.Epoch == b.Epoch || together && a.host == b.host && !a.Exclusive && !b.Exclusive
}

// share reports whether two ascending lists of pieces have a byte in common.
func share(a, b [][2]int64) bool {
	for len(a) > 0 && len(b) > 0 {
		switch {
		case a[0][1] <= b[0][0]:
			a = a[1:]
		case b[0][1] <= a[0][0]:
			b = b[1:]
		default:
			return true
		}
	}
	return false
}

// target compares the accesses to this rank's part of a window. Its methods need the lock.
type target struct {
	checker   *Checker
	comm      *core.Comm
	receive   *request.Request
	text      []byte // of the descriptions that are being received
	exposure  int64  // the Epoch in which they came
	exposures int64
	recent    []access
}

// accessesTag is below the tags of collectives, and above those that core and the osc components use there.
const accessesTag = summaryTag + 16

// sendTo returns a request that completes once another rank's target has begun to receive the accesses.
func (t *target) sendTo(rank int, accesses []access) *request.Request {
	text, _ := json.Marshal(accesses) // it holds only numbers and strings
	return t.checker.instance.PMLLocked().Isend(t.comm.PML(), datatype.Bytes(text), rank, accessesTag, pml.Synchronous)
}

func (t *target) listen() {
	t.receive = t.comm.IrecvNewLocked(request.AnySource, accessesTag, func(size int64) datatype.Buffer {
		t.text, t.exposure = make([]byte, size), inExposure-t.exposures
		return datatype.Bytes(t.text)
	})
	t.receive.Then(t)
}

// Completed implements request.Observer.
func (t *target) Completed(r *request.Request) {
	status, err := r.Finish()
	t.receive = nil
	if err == nil && !status.Cancelled && t.comm != nil {
		t.compare(int(t.comm.Group().Proc(int(status.Source)).Rank))
		t.listen()
	}
}

func (t *target) compare(origin int) {
	var accesses []access
	_ = json.Unmarshal(t.text, &accesses) // sendTo wrote it
	for i := range accesses {
		a := &accesses[i]
		a.origin, a.host = origin, t.checker.instance.Job().HostOf(origin)
		if a.Epoch == inExposure {
			a.Epoch = t.exposure
		}
		for j := range t.recent {
			if b := &t.recent[j]; a.conflicts(b) {
				t.report(a, b)
				break
			}
		}
		t.recent = append(t.recent[max(0, len(t.recent)+1-maxCompared):], *a)
	}
}

func (t *target) report(a, b *access) {
	party := func(a *access) finding.Party {
		verb := map[bool]string{true: "changes", false: "reads"}[a.Writes]
		return finding.Party{Ranks: []int{a.origin}, Site: a.Site, Did: verb + " it"}
	}
	if cmp.Or(cmp.Compare(a.Site, b.Site), cmp.Compare(a.origin, b.origin)) > 0 {
		a, b = b, a
	}
	t.checker.reportLocked(accessConflict, party(a), party(b), t.checker.party(callsite.Site{Call: "the window"}, "holds it"))
}

func (t *target) close() {
	t.comm = nil
	if t.receive != nil {
		_ = t.receive.Cancel() // one that has been matched ends by itself
	}
}
