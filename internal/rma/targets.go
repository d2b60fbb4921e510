package rma

import (
	"iter"
	"sync"
	"sync/atomic"
)

// maxIndexed is how many targets are found without a map, in a window that serves no direct calls.
const maxIndexed = 256

// targets holds the state of this rank's epoch at each target that it has used. It needs no lock.
type targets struct {
	first   int
	indexed []atomic.Int32 // of the ranks from first on
	others  sync.Map       // from a rank to its *atomic.Int32
}

// state returns that of a rank, and makes no record of it.
func (t *targets) state(rank int) int32 {
	if i := uint(rank - t.first); i < uint(len(t.indexed)) {
		return t.indexed[i].Load()
	}
	return t.otherState(rank)
}

func (t *targets) otherState(rank int) int32 {
	if state, found := t.others.Load(rank); found {
		return state.(*atomic.Int32).Load()
	}
	return targetNone
}

// at returns where the state of a rank is kept.
func (t *targets) at(rank int) *atomic.Int32 {
	if i := uint(rank - t.first); i < uint(len(t.indexed)) {
		return &t.indexed[i]
	}
	state, found := t.others.Load(rank)
	if !found {
		state, _ = t.others.LoadOrStore(rank, new(atomic.Int32))
	}
	return state.(*atomic.Int32)
}

// all yields every rank whose state may not be targetNone.
func (t *targets) all() iter.Seq2[int, *atomic.Int32] {
	return func(yield func(int, *atomic.Int32) bool) {
		for i := range t.indexed {
			if !yield(t.first+i, &t.indexed[i]) {
				return
			}
		}
		t.others.Range(func(rank, state any) bool { return yield(rank.(int), state.(*atomic.Int32)) })
	}
}
