package coll

import (
	"math/bits"

	"github.com/covey-mpi/covey/internal/base/request"
)

// series is a sequence of calls that every rank of a communicator makes in one order: its blocking
// calls, its nonblocking ones, or the starts of one persistent call.
type series struct {
	state   *State
	id      uint64
	started uint64 // the number of the latest call, from 1

	// The latest call that failed on this rank, if any has.
	failed  uint64
	failure error

	handover handover
	scratch  []byte // for a direct run

	repeats int       // calls that have suited mailboxes, up to warmUp
	boxes   Mailboxes // nil while the series uses matched messages
}

// The ids of series. Persistent calls are numbered in the order of their creation.
const (
	blockingSeries = iota
	nonblockingSeries
	firstPersistentSeries
)

// callID names a call of a communicator, alike on all of its ranks.
type callID struct {
	Series, Number uint64
	Setup          bool // the exchange beside that call which opens mailboxes
}

// The messages of a call have one tag, which is made from its id and its size class. Ranks whose
// counts are in different classes may run different algorithms. Their messages must not match,
// because one could have just the expected length and mean something else.
const (
	numberBits  = 29
	classBits   = 5
	setupClass  = 1<<classBits - 1
	sizeClasses = setupClass

	// firstNumber makes the tags of every communicator wrap within its first calls.
	firstNumber = 1<<numberBits - 8
)

func (id callID) tag(class int) int {
	number := id.Number
	if id.Series >= firstPersistentSeries {
		number = id.Series
	}
	if id.Setup {
		class = setupClass
	}
	number = (firstNumber+number)%(1<<numberBits) ^ uint64(class)<<(numberBits-classBits)
	return request.AnyTag - 1 - int(min(id.Series, firstPersistentSeries)<<numberBits|number)
}

// sizeClass is 0 up to firstClassBytes, and grows by one with each doubling. The limits in the tables of
// algorithms are such powers of two.
func (s *Shape) sizeClass() int {
	first := s.firstClassBytes()
	if s.Bytes <= first || s.Operation == Allgatherv || !s.bytesAgree() {
		return 0
	}
	return min(bits.Len64(uint64((s.Bytes-1)/first)), sizeClasses-1)
}

// bytesAgree reports whether all the ranks that take part in a correct call have the same Bytes.
func (s *Shape) bytesAgree() bool {
	if s.Split > 0 {
		return s.Operation <= Allreduce
	}
	return s.Operation == Allgatherv || !s.Operation.Irregular() && !s.Operation.Neighborly()
}

// Calls counts the collective calls that have been made on the communicator.
func (s *State) Calls() uint64 {
	n := s.blocking.started + s.nonblocking.started
	for _, starts := range s.persistent {
		n += starts.started
	}
	return n
}
