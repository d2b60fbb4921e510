// Package coll is the framework of collective operations. An Algorithm is a pure function from a
// rank's place among the Participants and a call's Shape to a Schedule of steps (schedule.go), which
// may include other collectives among some of the ranks (stage.go) and loops (loop.go). A component picks
// an algorithm for each shape. One Runner executes every schedule, for blocking, nonblocking and persistent
// calls alike (run.go, invocation.go), over matched messages or over mailboxes (mailbox.go).
//
// The one optional interface is MailboxModule. The package imports pml, the data packages and the base.
package coll

import (
	"github.com/covey-mpi/covey/internal/base/errs"
	"github.com/covey-mpi/covey/internal/base/param"
)

// Operation is a kind of collective call.
type Operation uint8

// The operations. The w forms are v forms, since every block brings its own datatype.
const (
	Barrier Operation = iota
	Bcast
	Reduce
	Allreduce
	Scan
	Exscan
	ReduceScatterBlock
	ReduceScatter
	Gather
	Scatter
	Allgather
	Alltoall
	NeighborAllgather
	NeighborAlltoall
	Gatherv
	Scatterv
	Allgatherv
	Alltoallv
	NeighborAllgatherv
	NeighborAlltoallv

	// Operations is their number.
	Operations
)

var names = [Operations]string{
	"barrier", "bcast", "reduce", "allreduce", "scan", "exscan", "reduce_scatter_block", "reduce_scatter",
	"gather", "scatter", "allgather", "alltoall", "neighbor_allgather", "neighbor_alltoall",
	"gatherv", "scatterv", "allgatherv", "alltoallv", "neighbor_allgatherv", "neighbor_alltoallv",
}

func (o Operation) String() string { return names[o] }

// Reduces reports whether o combines data.
func (o Operation) Reduces() bool { return Reduce <= o && o <= ReduceScatter }

// Irregular reports whether a call of o lists its blocks, which may lie anywhere and have any size.
func (o Operation) Irregular() bool { return o >= Gatherv }

// Rooted reports whether o has a root.
func (o Operation) Rooted() bool {
	return 1<<o&(1<<Bcast|1<<Reduce|1<<Gather|1<<Scatter|1<<Gatherv|1<<Scatterv) != 0
}

// Neighborly reports whether o follows the edges of a topology.
func (o Operation) Neighborly() bool {
	return o == NeighborAllgather || o == NeighborAlltoall || o >= NeighborAllgatherv
}

// Shape is all that a schedule depends on, beside the rank's place and the Sizes of Blocks. Ranks
// that exchange messages agree on it, however they describe their data, except where it says not.
// Schedule.serves names each field.
type Shape struct {
	Operation Operation
	// InPlace says that this rank's Send and Recv buffers share memory. It may differ between
	// ranks, so it never changes which messages they exchange.
	InPlace bool
	// Commutes says that a reduction may take its operands in any order.
	Commutes bool
	// CallsBack says that the reduction is a C program's own, which runs as a progress.Callback.
	CallsBack bool
	// Split is 0, or the size of the first group of an intercommunicator. The participants are then both
	// groups, one after the other.
	Split int32
	// Root is negative on the ranks of an intercommunicator that take no part.
	Root int
	// Bytes is the data of one rank or, where each peer has its own block, of the average block.
	// Where only this rank knows the sizes, it is 0, or in place enough for the largest.
	Bytes int64
	// Excess is how much longer a block of Recv is than one of Send. They can differ between
	// groups and between neighbours.
	Excess int64
	// Unit is the size of an element of a reduction, which no step splits.
	Unit int64
}

// Participants are the ranks of a call. Every rank has the same value, except for its neighbours and Domains.
type Participants struct {
	Size int
	// Oversubscribed says that ranks take turns on their cores, so that each round of messages waits for
	// the scheduler.
	Oversubscribed bool
	// Hosts divides the ranks among their hosts.
	Hosts *Partition
	// Domains divides the ranks of this rank's host, numbered from 0, among its packages or NUMA nodes.
	Domains *Partition
	// Sources and Destinations are this rank's neighbours. A negative one is missing.
	Sources, Destinations []int
	// Cartesian says that the neighbours come in pairs, one each way along a dimension.
	Cartesian bool
}

// Algorithm adds the steps of one rank to a schedule. A reduction combines operands in rank order
// unless they commute, and gives every rank the same bits.
type Algorithm func(p *Schedule)

// Module picks algorithms. Its choice depends only on what all ranks share.
type Module interface {
	// Choose returns the algorithm for a call, or nil to leave it to the next module.
	Choose(ranks *Participants, shape Shape) Algorithm
}

// Modules is the open modules, best first.
type Modules []param.Offer[Module]

// Open opens the components.
func Open(params *param.Registry, components []*Component) (Modules, error) {
	return param.Rank(params, Name, components, func(c *Component, _ bool) (param.Offer[Module], error) {
		return c.Open(params)
	})
}

func (m Modules) choose(ranks *Participants, shape Shape) (Algorithm, error) {
	for _, offer := range m {
		if algorithm := offer.Module.Choose(ranks, shape); algorithm != nil {
			return algorithm, nil
		}
	}
	return nil, errs.New(errs.UnsupportedOperation, "no selected coll component has an algorithm for %v; "+
		"add basic to the coll parameter", shape.Operation)
}

// Component is a source of algorithms.
type Component struct {
	param.Component
	// Open returns a module and its priority, or the reason to decline.
	Open func(*param.Registry) (param.Offer[Module], error)
}

// Priority describes the parameter that ranks a component.
func Priority(component, value string) *param.Param {
	return &param.Param{
		Name: "coll_" + component + "_priority", Type: param.Int, Default: value, Min: -1 << 20, Max: 1 << 20,
		Level: param.TunerAll, Scope: param.AllEqual, Help: "The priority of " + component + " among the coll components.",
	}
}

// Name is the framework's name.
const Name = "coll"
