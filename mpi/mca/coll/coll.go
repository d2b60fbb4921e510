// Package coll is the interface of algorithms for collective operations. An algorithm moves no data:
// it lists one rank's sends, receives and reductions in a [Schedule]. Covey keeps that list, and runs
// it for blocking, nonblocking and persistent calls with any datatype and reduction.
//
// Components are asked in order of priority until one has an algorithm. Those of Covey's own that
// have one for every call are tuned, with 30, and basic, with 10. Intercommunicators and the operations
// that are not listed here always use Covey's own. Those may ask for an algorithm for one of their
// parts, as han does for the ranks of a host.
package coll

import (
	"fmt"

	"github.com/covey-mpi/covey/internal/components/registry"
	"github.com/covey-mpi/covey/mpi/mca"
)

// Component is a source of algorithms.
type Component struct {
	mca.Info
	// Open returns a chooser, or the reason to decline. All ranks of a job must do the same.
	// The parameters are listed by Param.Name.
	Open func(params map[string]mca.Value) (Chooser, error)
}

// Register adds a component to those that this program's ranks choose from. It panics if it is
// called twice with one name.
func Register(c Component) { registry.Add("coll", c.Name, c) }

// Chooser returns the algorithm for a class of calls, or nil to leave it to the next component.
// It must give the same answer on every rank and at every time.
type Chooser func(Class) Algorithm

// Class is what the choice of an algorithm may depend on.
type Class struct {
	Operation Operation
	Ranks     int
	// MaxBytes is Call.Bytes rounded up to a power of two, and at least 256.
	MaxBytes int64
	// Commutes says that a reduction may take its operands in any order. Otherwise it must
	// combine them in the order of the ranks.
	Commutes bool
}

// Operation is a kind of collective call. Later releases may add more, so a chooser returns nil for
// those that it does not know.
type Operation int

// The operations, with the buffers of each. A block has Call.Bytes bytes.
const (
	Barrier   Operation = iota // In and Out are empty
	Bcast                      // In and Out are the same block, which the root may only read
	Reduce                     // In is a block, and so is Out on the root
	Allreduce                  // In and Out are a block each; all ranks must end with the same bits
	Allgather                  // In is a block, and Out has one for each rank
	Alltoall                   // In and Out have a block for each rank
)

// Algorithm adds the steps of one rank to a schedule. They must depend on nothing but the call,
// since Covey may build a schedule more than once, and may run it many times or never.
type Algorithm func(Call, Schedule)

// Call is a collective call as one rank sees it.
type Call struct {
	Class
	Rank  int
	Root  int   // of a Bcast or a Reduce, and otherwise 0
	Bytes int64 // of one block
	// Unit is the size of an element of a reduction, which no step may split. Otherwise it is 1.
	Unit int64
	// In is the input, which steps only read, and Out is the result. They overlap only in a Bcast,
	// even if the program has used MPI_IN_PLACE.
	In, Out Span
}

// Schedule takes steps, which run in order. Only Covey implements it, and it may gain methods. It
// panics at a step that names no other rank of the call, writes to In, or has spans of unequal sizes.
type Schedule interface {
	// Send and Receive only start a transfer: leave its span alone until the next Wait. Messages
	// between two ranks match in the order of their steps, and both sides give the same size.
	Send(rank int, data Span)
	Receive(rank int, data Span)
	// Wait waits for every send and receive so far. A schedule ends with one of its own accord.
	Wait()
	Copy(dst, src Span)
	// Combine sets dst to the reduction of a and b, where a stands for the lower ranks. Dst may be
	// either of them.
	Combine(dst, a, b Span)
	// Temporary sets aside space that lasts until the call ends.
	Temporary(bytes int64) Span
}

// Span is a stretch of one of a call's buffers, counted in bytes of packed data. Make one by
// slicing Call.In, Call.Out or a Temporary. The zero Span is empty.
type Span struct {
	Buffer       int // which one, in Covey's own numbering
	Offset, Size int64
}

// Slice returns size bytes of s, from an offset. It panics if they are not within s.
func (s Span) Slice(offset, size int64) Span {
	if offset < 0 || size < 0 || offset > s.Size-size {
		panic(fmt.Sprintf("coll: %d bytes at offset %d are not within a span of %d", size, offset, s.Size))
	}
	return Span{s.Buffer, s.Offset + offset, size}
}
