package mpiio

import (
	"slices"

	"github.com/covey-mpi/covey/internal/base/errs"
	"github.com/covey-mpi/covey/internal/core"
)

// summary is what some ranks give to an agreement. Every collective call starts with an agreement on this
// one type, and goes no further if any rank has an error. So a rank can refuse a call without
// knowing which it is. Each call uses the fields that it needs, and a zero field adds nothing.
type summary struct {
	sum int64
	// most is the greatest value, and notLeast the complement of the least.
	most, notLeast uint64
	// low and high enclose the ranks' envelopes. Overlaps is set if two of those meet, and may be if
	// they only lie in another order than their ranks.
	low, high int64
	overlaps  bool
}

// extremes returns the summary of one value.
func extremes(value int64) summary { return summary{most: uint64(value), notLeast: ^uint64(value)} }

func (a summary) merge(b summary) summary {
	m := summary{sum: a.sum + b.sum, most: max(a.most, b.most), notLeast: max(a.notLeast, b.notLeast)}
	m.low, m.high = min(a.low, b.low), max(a.high, b.high)
	if a.high == 0 || b.high == 0 { // one has no envelope
		m.low = max(a.low, b.low)
	}
	m.overlaps = a.overlaps || b.overlaps || a.low < b.high && b.low < a.high
	return m
}

func (f *File) agree(mine summary, own error) (summary, error) {
	return core.Combine(f.comm, mine, summary.merge, own, f.action)
}

// same is agree on a value that must not differ.
func (f *File) same(name string, value int64, own error) error {
	if all, err := f.agree(extremes(value), own); err != nil || all.most == ^all.notLeast {
		return err
	}
	values, err := core.Agree(f.comm, value, nil, f.action)
	if err != nil {
		return err
	}
	return errs.New(errs.NotSame, "rank %d gave another %s", slices.IndexFunc(values, func(v int64) bool { return v != value }), name)
}

// onRankZero has rank 0 do something, and gives every rank the outcome.
func (f *File) onRankZero(do func() (int64, error)) (value int64, err error) {
	if f.comm.Rank() == 0 {
		value, err = do()
	}
	all, err := f.agree(summary{sum: value}, err)
	if err != nil {
		return 0, err
	}
	return all.sum, nil
}

// Refuse fails the collective call that the other ranks are making, whichever it is. It does not wait.
func (f *File) Refuse(err error) { f.agreeInBackground(err) }

func (f *File) agreeInBackground(own error) {
	f.collectives.add(func() { _, _ = f.agree(summary{}, own) }) // the caller already has its outcome
}
