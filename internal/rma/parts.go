package rma

import (
	"cmp"
	"fmt"
	"math"
	"math/rand/v2"

	"github.com/covey-mpi/covey/internal/base/errs"
	"github.com/covey-mpi/covey/internal/core"
	"github.com/covey-mpi/covey/internal/mca/osc"
)

// summary is all that a rank learns of the others' parts as the window is made, except on its own
// host. It serves every access to a window of equal parts. In any other, the rank asks its target.
// The zero summary is that of no rank.
type summary struct {
	size, unit, flavor extremes
	used               extremes // of the ranks that have any memory
	nonce              uint64   // tells the window from any other
	apart              bool     // some rank lets the parts lie apart
	_                  [7]byte
}

func (a summary) merge(b summary) summary {
	return summary{
		size: a.size.merge(b.size), unit: a.unit.merge(b.unit), flavor: a.flavor.merge(b.flavor), used: a.used.merge(b.used),
		nonce: max(a.nonce, b.nonce), apart: a.apart || b.apart,
	}
}

// extremes holds the largest of some numbers that are not negative, and the least as its distance below math.MaxInt64.
type extremes struct{ distance, largest int64 }

func extremesOf(x int64) extremes { return extremes{math.MaxInt64 - x, x} }
func (e extremes) least() int64   { return math.MaxInt64 - e.distance }
func (e extremes) equal() bool    { return e.least() == e.largest }

func (e extremes) merge(f extremes) extremes {
	return extremes{max(e.distance, f.distance), max(e.largest, f.largest)}
}

const making = "make its part of the window"

func (w *Window) summarize(own error) (err error) {
	mine := summary{size: extremesOf(w.own.Size), unit: extremesOf(w.own.Unit), flavor: extremesOf(int64(w.flavor)), nonce: rand.Uint64(), apart: w.hints.apart}
	if w.own.Size > 0 {
		mine.used = extremesOf(int64(w.Rank()))
	}
	w.parts, err = core.Combine(w.comm, mine, summary.merge, own, making)
	if err == nil && !w.parts.flavor.equal() {
		return errs.New(errs.RMAFlavor, "the ranks did not all ask for the same flavor of window")
	}
	return err
}

// partOf may have to ask the rank.
func (w *Window) partOf(rank int) (osc.Part, error) {
	if rank == w.Rank() || w.parts.size.equal() && w.parts.unit.equal() {
		return w.own, nil
	}
	if i := w.segment.Index(rank); i >= 0 {
		return w.segment.Members[i].Part, nil
	}
	return w.module.Part(rank)
}

// allocate gives the ranks of each host shared memory if they can have it, and else each its own.
// It returns osc.Env.Divided.
func (w *Window) allocate() (divided bool, err error) {
	host := w.comm
	// The ranks of a shared window that are of several jobs find out when they try.
	if spans := w.comm.PML().Spans; spans && w.flavor != Shared || !spans && !w.comm.Instance().Job().OneHost() {
		host, err = w.comm.SplitByHost(0)
		if err != nil {
			return false, err
		}
		defer func() { err = cmp.Or(err, host.Free()) }()
	}
	whole := host.Size() == w.comm.Size()
	if !whole && w.flavor == Shared {
		return false, errs.New(errs.RMAShared, "only %d of the window's %d ranks are on this host, so they cannot all share memory", host.Size(), w.comm.Size())
	}
	if whole || host.Size() > 1 {
		err = w.share(host)
	}
	if whole && err == nil || w.flavor == Shared {
		return false, err
	}
	if w.segment == nil {
		w.private, err = osc.Private(w.own.Size)
	}
	if w.private != nil {
		w.memory = w.private.Parts[0]
	}
	return core.Combine(w.comm, w.segment != nil, func(a, b bool) bool { return a || b }, err, making)
}

// share maps the segment of the window's ranks on this host.
func (w *Window) share(host *core.Comm) error {
	members, err := core.Agree(host, osc.Member{Part: w.own, Rank: int64(w.Rank())}, nil, making)
	if err != nil {
		return err
	}
	layout := osc.Layout{Name: fmt.Sprintf("window-%x-%d", w.parts.nonce, members[0].Rank), Members: members, Packed: w.flavor == Shared && !w.parts.apart}
	w.segment, err = layout.Map(host.Rank(), func(mine osc.Offer, own error) ([]osc.Offer, error) {
		return core.Agree(host, mine, own, making)
	})
	if err == nil {
		w.memory = w.segment.Parts[host.Rank()]
	}
	return err
}
