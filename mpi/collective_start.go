package mpi

import (
	"github.com/covey-mpi/covey/internal/core"
	"github.com/covey-mpi/covey/internal/mca/coll"
)

// Ibarrier starts a [Comm.Barrier].
//
// The everyday collectives have such a form. To start any other without waiting, describe it with
// its Init function and call [Persistent.Start].
func (c *Comm) Ibarrier() (Request, error) {
	return startCollective[byte](c, "Ibarrier", coll.Barrier, nil, nil, nil, 0)
}

// Ibcast starts a [Bcast]. The request owns data until it completes.
func Ibcast[T any](c *Comm, data []T, root int) (Request, error) {
	return startCollective(c, "Ibcast", coll.Bcast, nil, data, nil, root)
}

// Iallreduce starts an [Allreduce]. The request owns both slices until it completes.
func Iallreduce[T any](c *Comm, data, result []T, op Op[T]) (Request, error) {
	return startCollective(c, "Iallreduce", coll.Allreduce, data, result, op, 0)
}

func startCollective[T any](c *Comm, name string, o coll.Operation, send, recv []T, f Op[T], root int) (Request, error) {
	call := coll.Call{Shape: coll.Shape{Operation: o, Root: root}}
	if err := fillCall(c, &call, send, recv, f); err != nil {
		return Request{}, c.wrap(name, err)
	}
	return c.startCollective(name, &call, describer[T](f), sizeOf[T]())
}

func (c *Comm) startCollective(name string, call *coll.Call, d core.Describer, size int) (Request, error) {
	thread := c.enter(name)
	ref, err := c.typed().Icollective(call, d)
	thread.Leave()
	return Request{ref, c, size}, c.wrapSized(name, size, err)
}

// BarrierInit describes a [Comm.Barrier].
//
// All ranks describe their persistent collectives in the same order. They may start them in any.
func (c *Comm) BarrierInit() (*Persistent, error) {
	return initCollective[byte](c, "BarrierInit", coll.Barrier, nil, nil, nil, 0)
}

// BcastInit describes a [Bcast].
func BcastInit[T any](c *Comm, data []T, root int) (*Persistent, error) {
	return initCollective(c, "BcastInit", coll.Bcast, nil, data, nil, root)
}

// ReduceInit describes a [Reduce].
func ReduceInit[T any](c *Comm, data, result []T, op Op[T], root int) (*Persistent, error) {
	return initCollective(c, "ReduceInit", coll.Reduce, data, result, op, root)
}

// AllreduceInit describes an [Allreduce].
func AllreduceInit[T any](c *Comm, data, result []T, op Op[T]) (*Persistent, error) {
	return initCollective(c, "AllreduceInit", coll.Allreduce, data, result, op, 0)
}

// ScanInit describes a [Scan].
func ScanInit[T any](c *Comm, data, result []T, op Op[T]) (*Persistent, error) {
	return initCollective(c, "ScanInit", coll.Scan, data, result, op, 0)
}

// ExscanInit describes an [Exscan].
func ExscanInit[T any](c *Comm, data, result []T, op Op[T]) (*Persistent, error) {
	return initCollective(c, "ExscanInit", coll.Exscan, data, result, op, 0)
}

// ReduceScatterInit describes a [ReduceScatter].
func ReduceScatterInit[T any](c *Comm, data, block []T, op Op[T]) (*Persistent, error) {
	return initCollective(c, "ReduceScatterInit", coll.ReduceScatterBlock, data, block, op, 0)
}

// GatherInit describes a [Gather].
func GatherInit[T any](c *Comm, block, all []T, root int) (*Persistent, error) {
	return initCollective(c, "GatherInit", coll.Gather, block, all, nil, root)
}

// AllgatherInit describes an [Allgather].
func AllgatherInit[T any](c *Comm, block, all []T) (*Persistent, error) {
	return initCollective(c, "AllgatherInit", coll.Allgather, block, all, nil, 0)
}

// ScatterInit describes a [Scatter].
func ScatterInit[T any](c *Comm, all, block []T, root int) (*Persistent, error) {
	return initCollective(c, "ScatterInit", coll.Scatter, all, block, nil, root)
}

// AlltoallInit describes an [Alltoall].
func AlltoallInit[T any](c *Comm, out, in []T) (*Persistent, error) {
	return initCollective(c, "AlltoallInit", coll.Alltoall, out, in, nil, 0)
}

// NeighborAllgatherInit describes a [NeighborAllgather].
func NeighborAllgatherInit[T any](c *Comm, block, in []T) (*Persistent, error) {
	return initCollective(c, "NeighborAllgatherInit", coll.NeighborAllgather, block, in, nil, 0)
}

// NeighborAlltoallInit describes a [NeighborAlltoall].
func NeighborAlltoallInit[T any](c *Comm, out, in []T) (*Persistent, error) {
	return initCollective(c, "NeighborAlltoallInit", coll.NeighborAlltoall, out, in, nil, 0)
}

func initCollective[T any](c *Comm, name string, o coll.Operation, send, recv []T, f Op[T], root int) (*Persistent, error) {
	defer c.enter(name).Leave()
	call := coll.Call{Shape: coll.Shape{Operation: o, Root: root}}
	if err := fillCall(c, &call, send, recv, f); err != nil {
		return nil, c.wrap(name, err)
	}
	p, err := c.typed().CollectiveInit(&call, describer[T](f))
	return c.persistent(name, p, sizeOf[T](), err)
}
