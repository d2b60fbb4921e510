package mpiio

import (
	"cmp"

	"github.com/covey-mpi/covey/internal/data/datatype"
	"github.com/covey-mpi/covey/internal/data/op"
	"github.com/covey-mpi/covey/internal/mca/coll"

	"github.com/covey-mpi/covey/internal/base/errs"
)

// A file has an individual pointer on each rank, and a shared one on rank 0. Both are kept as
// positions, which count bytes of the view, and are shown to programs in etypes.

// Whence says what the offset of a seek is from.
type Whence int

// These have the values of the standard ABI.
const (
	FromCurrent Whence = 401 + iota
	FromEnd
	FromStart
)

// seek returns where a pointer goes from its current position.
func (f *File) seek(v *TypedView, current, offset int64, whence Whence) (int64, error) {
	switch whence {
	case FromStart:
		return v.positionOf(0, offset)
	case FromCurrent:
		return v.positionOf(current, offset)
	case FromEnd:
		size, err := f.Size()
		if err != nil {
			return 0, err
		}
		return v.positionOf((v.end(size)+v.unit-1)/v.unit*v.unit, offset)
	}
	return 0, errs.New(errs.Arg, "whence is %d, which is not MPI_SEEK_SET, MPI_SEEK_CUR or MPI_SEEK_END", whence)
}

// SeekIndividual moves the individual pointer.
func (f *File) SeekIndividual(offset int64, whence Whence) error {
	if err := f.checkSeekable(); err != nil {
		return err
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	position, err := f.seek(f.view, f.position, offset, whence)
	if err == nil {
		f.position = position
	}
	return err
}

// SeekShared moves the shared pointer. It is collective.
func (f *File) SeekShared(offset int64, whence Whence) error {
	_, err := f.moveShared("offset or whence", offset<<2^int64(whence), f.checkSeekable(), func(from int64) (int64, error) {
		return f.seek(f.CurrentView(), from, offset, whence)
	})
	return err
}

// IndividualOffset returns the individual pointer, in etypes.
func (f *File) IndividualOffset() (int64, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.position / f.view.unit, f.checkSeekable()
}

// SharedOffset returns the shared pointer, in etypes.
func (f *File) SharedOffset() (int64, error) {
	position, err := f.shared.add(0)
	return position / f.CurrentView().unit, err
}

// PlaceAtShared puts an access at the shared pointer, and moves that past it. The ranks of a
// collective access go in order.
func (f *File) PlaceAtShared(a *Access) {
	a.Refusal = f.check(a)
	switch {
	case a.Collective && !f.closed():
		a.Position, a.Refusal = f.advanceInOrder(a.Data.Size(), a.Refusal)
		a.Collective = a.Refusal == nil // otherwise every rank has already heard
	case a.Refusal == nil:
		a.Position, a.Refusal = f.shared.add(a.Data.Size())
	}
}

func (f *File) advanceInOrder(bytes int64, refusal error) (int64, error) {
	f.collectives.wait()
	all, err := f.agree(summary{sum: bytes}, refusal)
	if err != nil {
		return 0, err
	}
	through := []int64{0} // the bytes of the ranks up to and including this one
	scan := coll.Call{Shape: coll.Shape{Operation: coll.Scan, Unit: 8, Commutes: true}, Op: op.Kernel[int64](op.Sum[int64])}
	scan.Send, scan.Recv = datatype.Of([]int64{bytes}), datatype.Of(through)
	if err := f.comm.Collective(&scan); err != nil {
		return 0, err
	}
	start, err := f.onRankZero(func() (int64, error) { return f.shared.add(all.sum) })
	return start + through[0] - bytes, err
}

// moveShared puts the shared pointer where rank 0's function says, and returns where it was. It is
// collective, and the ranks must give the same value for what is named.
func (f *File) moveShared(name string, value int64, refusal error, to func(from int64) (int64, error)) (int64, error) {
	f.waitForPending()
	if err := f.same(name, value, refusal); err != nil {
		return 0, err
	}
	return f.onRankZero(func() (int64, error) {
		from, err := f.shared.add(0)
		target, refusal := to(from)
		if err = cmp.Or(err, refusal); err != nil {
			return 0, err
		}
		return f.shared.add(target - from)
	})
}
