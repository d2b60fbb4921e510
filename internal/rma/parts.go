package rma

import (
	"cmp"
	"fmt"
	"math"
	"math/rand/v2"

	"github.com/covey-mpi/covey/internal/base/errs"
	"github.com/covey-mpi/covey/internal/core"
	"github.com/covey-mpi/covey/internal/data/datatype"
	"github.com/covey-mpi/covey/internal/data/op"
	"github.com/covey-mpi/covey/internal/mca/coll"
	"github.com/covey-mpi/covey/internal/mca/osc"
)

// summary is all that a rank learns of the others' parts as the window is made, except on its own
// host. It serves every access to a window of equal parts. In any other, the rank asks its target.
type summary struct {
	ranks              int
	leastSize          int64
	sameSize, sameUnit bool
	firstUsed          int   // the lowest rank that has any memory, or 0
	apart              bool  // some rank lets the parts lie apart
	nonce              int64 // tells the window from any other
}

const making = "make its part of the window"

// agree replaces each value by the largest that any rank gave. It returns an error to every rank if one gave one.
func (w *Window) agree(own error, values ...*int64) error {
	mine := []int64{number(own != nil)}
	for _, value := range values {
		mine = append(mine, *value)
	}
	largest := make([]int64, len(mine))
	err := w.comm.Collective(&coll.Call{
		Shape: coll.Shape{Operation: coll.Allreduce, Commutes: true, Unit: 8},
		Send:  datatype.Of(mine), Recv: datatype.Of(largest), Op: op.Kernel[int64](op.Max[int64]),
	})
	if err == nil && largest[0] != 0 {
		_, err = core.Agree(w.comm, struct{}{}, own, making)
	}
	for i, value := range values {
		*value = largest[i+1]
	}
	return cmp.Or(own, err)
}

func number(b bool) int64 {
	if b {
		return 1
	}
	return 0
}

// extremes finds the least of some numbers by the largest distance below math.MaxInt64.
type extremes struct{ distance, largest int64 }

func extremesOf(x int64) extremes { return extremes{math.MaxInt64 - x, x} }
func (e extremes) least() int64   { return math.MaxInt64 - e.distance }
func (e extremes) equal() bool    { return e.least() == e.largest }

func (w *Window) summarize(own error) error {
	size, unit, flavor := extremesOf(w.own.Size), extremesOf(w.own.Unit), extremesOf(int64(w.flavor))
	ranks := w.comm.Size()
	fromEnd, apart, nonce := number(w.own.Size > 0)*int64(ranks-w.Rank()), number(w.hints.apart), int64(0)
	if w.Rank() == 0 {
		nonce = rand.Int64()
	}
	err := w.agree(own, &size.distance, &size.largest, &unit.distance, &unit.largest, &flavor.distance, &flavor.largest, &fromEnd, &apart, &nonce)
	if err == nil && !flavor.equal() {
		err = errs.New(errs.RMAFlavor, "the ranks did not all ask for the same flavor of window")
	}
	w.parts = summary{
		ranks: ranks, leastSize: size.least(), sameSize: size.equal(), sameUnit: unit.equal(),
		firstUsed: (ranks - int(fromEnd)) % ranks, apart: apart != 0, nonce: nonce,
	}
	return err
}

// partOf may have to ask the rank.
func (w *Window) partOf(rank int) (osc.Part, error) {
	if rank == w.Rank() || w.parts.sameSize && w.parts.sameUnit {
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
	sharing := number(w.segment != nil)
	err = w.agree(err, &sharing)
	return sharing != 0, err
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
