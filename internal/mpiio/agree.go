package mpiio

import (
	"slices"

	"github.com/covey-mpi/covey/internal/base/errs"
	"github.com/covey-mpi/covey/internal/core"
)

// summary is a rank's value in an agreement. Every collective call starts with an agreement on this
// one type, and goes no further if any rank has an error. So a rank can refuse a call without
// knowing which it is. Each call gives the fields its own meaning.
type summary struct{ Value, Low, High int64 }

func (f *File) agree(mine summary, own error) ([]summary, error) {
	return core.Agree(f.comm, mine, own, f.action)
}

// same is agree on a value that must not differ.
func (f *File) same(name string, value int64, own error) error {
	all, err := f.agree(summary{Value: value}, own)
	if rank := slices.IndexFunc(all, func(v summary) bool { return v.Value != value }); err == nil && rank >= 0 {
		err = errs.New(errs.NotSame, "rank %d gave another %s", rank, name)
	}
	return err
}

// onRankZero has rank 0 do something, and gives every rank the outcome.
func (f *File) onRankZero(do func() (int64, error)) (value int64, err error) {
	if f.comm.Rank() == 0 {
		value, err = do()
	}
	all, err := f.agree(summary{Value: value}, err)
	if err != nil {
		return 0, err
	}
	return all[0].Value, nil
}

// Refuse fails the collective call that the other ranks are making, whichever it is. It does not wait.
func (f *File) Refuse(err error) { f.agreeInBackground(err) }

func (f *File) agreeInBackground(own error) {
	f.collectives.add(func() { _, _ = f.agree(summary{}, own) }) // the caller already has its outcome
}
