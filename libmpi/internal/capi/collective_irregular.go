package capi

import (
	"sync"

	"github.com/covey-mpi/covey/internal/base/errs"
	"github.com/covey-mpi/covey/internal/data/datatype"
	"github.com/covey-mpi/covey/internal/mca/coll"
)

// areas is the index of an address that has arrays of counts and of displacements after it, and
// then a datatype or an array of them.
type areas int

func (*call) areas(i int) areas { return areas(i) }

// lists is room to describe the blocks of one call.
type lists struct {
	coll.Blocks
	counts, displacements []int64
}

var spareLists = sync.Pool{New: func() any { return new(lists) }}

func borrowLists() *lists { return spareLists.Get().(*lists) }

func (l *lists) giveBack() {
	clear(l.Send)
	clear(l.Recv)
	l.Send, l.Recv, l.Sizes = l.Send[:0], l.Recv[:0], l.Sizes[:0]
	spareLists.Put(l)
}

// readCounts returns length counts, or none if one is bad.
func (c *call) readCounts(l *lists, counts numbers, length int) []int64 {
	l.counts = counts.appendTo(l.counts[:0], c, length)
	for i, count := range l.counts {
		if count < 0 {
			c.fail(errs.Count, counts.index, "has %d at index %d, which is negative", count, i)
			return nil
		}
	}
	return l.counts
}

// typing is how a call describes its blocks.
type typing int

const (
	oneType       typing = iota // a v form: displacements count extents
	manyTypes                   // a w form: displacements count bytes
	manyTypesAint               // the same, and they are always of type MPI_Aint
)

// appendBlocks checks the first length blocks of an area, and appends them to list. In a neighbour call it is
// given each block's peer, and leaves the blocks of MPI_PROC_NULL empty.
func (c *call) appendBlocks(list []datatype.Buffer, l *lists, a areas, length int, how typing, peers []int) []datatype.Buffer {
	if length == 0 {
		return list
	}
	i, width := int(a), cInt
	if how == manyTypesAint {
		width = cAint
	}
	counts := c.readCounts(l, c.numbers(i+1, cInt, cCount), length)
	l.displacements = c.numbers(i+2, width, cAint).appendTo(l.displacements[:0], c, length)
	var t *dataType
	var types []handle
	if how == oneType {
		t = c.datatype(i + 3)
	} else {
		types = array[handle](i+3).slice(c, length)
	}
	for j := 0; j < length && c.err == nil; j++ {
		if j < len(peers) && peers[j] < 0 {
			counts[j] = 0
		}
		displacement, fits := l.displacements[j], true
		switch {
		case counts[j] == 0: // its datatype may be anything
		case how == oneType:
			displacement, fits = datatype.Multiply(displacement, t.extent())
		default:
			t = c.datatypeAt(i+3, types[j])
		}
		if !fits {
			c.fail(errs.Arg, i+2, "has %d at index %d, which is beyond any memory", l.displacements[j], j)
		}
		list = append(list, c.bufferAt(i, displacement, counts[j], t))
	}
	return list
}

// neighbors returns nil unless o is a neighbour call.
func (c *call) neighbors(m *comm, o coll.Operation) (sources, destinations []int) {
	if c.err == nil && o.Neighborly() {
		sources, destinations, _, _ = m.Neighbors() // blockCounts has reported any error
	}
	return sources, destinations
}

func (c *call) collGatherv(send area, recv areas, root int, m *comm, f form) error {
	return c.gatherv(coll.Gatherv, send, recv, root, m, f)
}

func (c *call) collAllgatherv(send area, recv areas, m *comm, f form) error {
	return c.gatherv(coll.Allgatherv, send, recv, 0, m, f)
}

func (c *call) collNeighborAllgatherv(send area, recv areas, m *comm, f form) error {
	return c.gatherv(coll.NeighborAllgatherv, send, recv, 0, m, f)
}

func (c *call) gatherv(o coll.Operation, send area, recv areas, root int, m *comm, f form) error {
	l := borrowLists()
	defer l.giveBack()
	call := coll.Call{Shape: coll.Shape{Operation: o, Root: root}, Blocks: &l.Blocks}
	sends, recvs := c.blockCounts(m, o, root)
	sources, _ := c.neighbors(m, o)
	l.Recv = c.appendBlocks(l.Recv, l, recv, recvs, oneType, sources)
	call.Send, call.Apart = c.ownPart(send, sends, l.Recv, m, o)
	return c.run(m, &call, f)
}

func (c *call) collScatterv(send areas, recv area, root int, m *comm, f form) error {
	l := borrowLists()
	defer l.giveBack()
	call := coll.Call{Shape: coll.Shape{Operation: coll.Scatterv, Root: root}, Blocks: &l.Blocks}
	sends, recvs := c.blockCounts(m, coll.Scatterv, root)
	l.Send = c.appendBlocks(l.Send, l, send, sends, oneType, nil)
	call.Recv, call.Apart = c.ownPart(recv, recvs, l.Send, m, coll.Scatterv)
	return c.run(m, &call, f)
}

// ownPart returns the area with this rank's block or, in place, that block of all.
func (c *call) ownPart(a area, blocks int, all []datatype.Buffer, m *comm, o coll.Operation) (_ datatype.Buffer, apart bool) {
	if m.Rank() < len(all) && c.asksInPlace(int(a), m, o) {
		return all[m.Rank()], false
	}
	return c.used(a, blocks), true
}

func (c *call) collAlltoallv(send, recv areas, m *comm, f form) error {
	return c.alltoallv(coll.Alltoallv, send, recv, oneType, m, f)
}

func (c *call) collAlltoallw(send, recv areas, m *comm, f form) error {
	return c.alltoallv(coll.Alltoallv, send, recv, manyTypes, m, f)
}

func (c *call) collNeighborAlltoallv(send, recv areas, m *comm, f form) error {
	return c.alltoallv(coll.NeighborAlltoallv, send, recv, oneType, m, f)
}

func (c *call) collNeighborAlltoallw(send, recv areas, m *comm, f form) error {
	return c.alltoallv(coll.NeighborAlltoallv, send, recv, manyTypesAint, m, f)
}

func (c *call) alltoallv(o coll.Operation, send, recv areas, how typing, m *comm, f form) error {
	l := borrowLists()
	defer l.giveBack()
	call := coll.Call{Shape: coll.Shape{Operation: o}, Blocks: &l.Blocks, Apart: !c.asksInPlace(int(send), m, o)}
	sends, recvs := c.blockCounts(m, o, 0)
	sources, destinations := c.neighbors(m, o)
	l.Recv = c.appendBlocks(l.Recv, l, recv, recvs, how, sources)
	if call.Apart {
		l.Send = c.appendBlocks(l.Send, l, send, sends, how, destinations)
	} else {
		l.Send = append(l.Send, l.Recv...)
	}
	return c.run(m, &call, f)
}
