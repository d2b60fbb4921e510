package mpi

import (
	"github.com/covey-mpi/covey/internal/base/errs"
	"github.com/covey-mpi/covey/internal/core"
	"github.com/covey-mpi/covey/internal/data/datatype"
)

// transfer is what the two ends of a partitioned transfer share.
type transfer struct {
	parts *core.Partitioned
	comm  *Comm
	size  int // of an element
}

// PartitionedSend sends a slice again and again, each part as soon as it is ready. It suits
// goroutines that each fill a part.
type PartitionedSend struct{ transfer }

// PartitionedRecv is the other end of a [PartitionedSend].
type PartitionedRecv struct{ transfer }

// PsendInit describes the send of data in equal partitions. It matches a [PrecvInit] of the same
// tag, in the order of the calls, and no other receive.
func PsendInit[T any](c *Comm, data []T, partitions, dest, tag int) (*PartitionedSend, error) {
	defer c.enter("PsendInit").Leave()
	t, err := partition(c, data, partitions, dest, tag, true)
	if err != nil {
		return nil, c.wrap("PsendInit", err)
	}
	return &PartitionedSend{t}, nil
}

// PrecvInit describes the receive of a [PsendInit], which may have other partitions. It takes no wildcards.
func PrecvInit[T any](c *Comm, buf []T, partitions, source, tag int) (*PartitionedRecv, error) {
	defer c.enter("PrecvInit").Leave()
	t, err := partition(c, buf, partitions, source, tag, false)
	if err != nil {
		return nil, c.wrap("PrecvInit", err)
	}
	return &PartitionedRecv{t}, nil
}

func partition[T any](c *Comm, data []T, partitions, peer, tag int, sending bool) (transfer, error) {
	if err := checkElement[T](); err != nil {
		return transfer{}, err
	}
	if partitions > 0 && len(data)%partitions != 0 {
		return transfer{}, errs.New(errs.Count, "%d elements do not divide into %d partitions", len(data), partitions)
	}
	parts, err := c.core().Partition(placed(datatype.Of(data)), partitions, peer, tag, sending)
	return transfer{parts, c, sizeOf[T]()}, err
}

// Start begins a transfer, whose request completes with its last partition. The one before must
// have completed.
func (t *transfer) Start() (Request, error) {
	defer t.comm.enter("Start").Leave()
	ref, err := t.parts.Start()
	return Request{ref, t.comm, t.size}, t.comm.wrap("Start", err)
}

// Free releases this end, between transfers.
func (t *transfer) Free() error {
	defer t.comm.enter("Free").Leave()
	return t.comm.wrap("Free", t.parts.Free())
}

// Ready lets a partition leave. After each Start it is called once for each, from any goroutine.
func (s *PartitionedSend) Ready(partition int) error {
	defer s.comm.enter("Ready").Leave()
	return s.comm.wrap("Ready", s.parts.Ready(partition))
}

// Arrived reports whether a partition of the latest Start may be read.
func (r *PartitionedRecv) Arrived(partition int) (bool, error) {
	defer r.comm.enter("Arrived").Leave()
	arrived, err := r.parts.Arrived(partition)
	return arrived, r.comm.wrap("Arrived", err)
}
