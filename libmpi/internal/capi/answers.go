package capi

import (
	"sync/atomic"

	"github.com/covey-mpi/covey/internal/base/shm"
)

// The front answers the commonest queries from a table, which front/answers.c describes. A handle that
// another has pushed out, or that is not listed, costs a call.

const (
	commRank = iota
	commSize
	typeSize
	typeExtent
	typeTrueExtent
	questions
)

type answerList [512]atomic.Uint64

var answers = new([questions]answerList)

func (l *answerList) set(h handle, value int64) {
	l[h%handle(len(l))].Store(uint64(h)<<32 | uint64(value))
}

// withdraw empties the entry of h, even if another handle has it.
func (l *answerList) withdraw(h handle) { l[h%handle(len(l))].Store(0) }

// ListAnswers starts to use the front's table, before any call.
func ListAnswers(table uintptr) {
	answers = (*[questions]answerList)(shm.Pointer(table))
	for _, t := range &namedTypes {
		if t != nil {
			_, length := t.TrueExtent()
			answers[typeSize].set(t.handle, t.Size())
			answers[typeExtent].set(t.handle, t.extent())
			answers[typeTrueExtent].set(t.handle, length)
		}
	}
}

// list lets the front answer for m, unless a tool is to see each call.
func (m *comm) list() {
	if observed.Load() == nil {
		answers[commRank].set(m.handle, int64(m.Rank()))
		answers[commSize].set(m.handle, int64(m.Size()))
	}
}

func unlistComm(h handle) {
	answers[commRank].withdraw(h)
	answers[commSize].withdraw(h)
}

// unlistComms follows the end of the world model or of a session, after which a communicator may be invalid.
func unlistComms() {
	for h := range handle(len(answerList{})) {
		unlistComm(h)
	}
}
