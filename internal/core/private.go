package core

import (
	"math"

	"github.com/covey-mpi/covey/internal/base/request"
	"github.com/covey-mpi/covey/internal/data/datatype"
	"github.com/covey-mpi/covey/internal/mca/pml"
)

// This file has messages for collective calls that cannot be schedules, because a rank does not know how
// long its messages will be, or who sends them. No receive of the program's matches their tags, which lie
// below those of package coll.

// PrivateTag is the tag of such a message.
type PrivateTag int

// The tags.
const (
	ReductionTag PrivateTag = math.MinInt32 + 1<<20 + iota
	// Sparse exchanges use these in turn, since a rank may begin one while another is still in the last.
	EvenExchangeTag
	OddExchangeTag
)

// IsendPrivate starts a synchronous or a standard send to a rank of c.
func (c *Comm) IsendPrivate(buf datatype.Buffer, dest int, tag PrivateTag, mode Mode) (request.Ref, error) {
	if err := c.lockUnbarred(); err != nil {
		return request.Ref{}, err
	}
	defer c.unlock()
	var flags pml.Mode
	if mode == Synchronous {
		flags = pml.Synchronous
	}
	return c.instance.pml.Isend(&c.p, buf, dest, int(tag), flags).Ref(), nil
}

// IrecvPrivate is [Comm.IrecvNew] for such a message, from a rank of c or from any.
func (c *Comm) IrecvPrivate(source int, tag PrivateTag, allocate func(size int64) datatype.Buffer) (request.Ref, error) {
	if err := c.lockUnbarred(); err != nil {
		return request.Ref{}, err
	}
	defer c.unlock()
	return c.IrecvNewLocked(source, int(tag), allocate).Ref(), nil
}
