package external

import (
	"fmt"
	"math/bits"

	"github.com/covey-mpi/covey/internal/base/param"
	"github.com/covey-mpi/covey/internal/mca/coll"
	"github.com/covey-mpi/covey/internal/mca/coll/algorithm"
	published "github.com/covey-mpi/covey/mpi/mca/coll"
)

// Coll adapts a source of algorithms, or says what is wrong with its description.
func Coll(c published.Component) (*coll.Component, error) {
	d, err := describe(coll.Name, c.Info, c.Open != nil)
	if err != nil {
		return nil, err
	}
	d.Check = func(r *param.Registry) error {
		_, err := c.Open(d.values(r))
		return err
	}
	open := func(r *param.Registry) (param.Offer[coll.Module], error) {
		choose, err := c.Open(d.values(r))
		return param.Offer[coll.Module]{Module: &chooser{c.Name, choose}, Priority: r.Int(d.priority)}, err
	}
	return &coll.Component{Component: d.Component, Open: open}, nil
}

var operations = map[coll.Operation]published.Operation{
	coll.Barrier: published.Barrier, coll.Bcast: published.Bcast, coll.Reduce: published.Reduce,
	coll.Allreduce: published.Allreduce, coll.Allgather: published.Allgather, coll.Alltoall: published.Alltoall,
}

type chooser struct {
	name   string
	choose published.Chooser
}

// Choose shows the component only a class of sizes. Ranks must choose alike, and one of them may
// ask about the largest size of a class where another asks about the call's own.
func (c *chooser) Choose(ranks *coll.Participants, shape coll.Shape) coll.Algorithm {
	operation, listed := operations[shape.Operation]
	if !listed || shape.Split != 0 {
		return nil
	}
	class := published.Class{
		Operation: operation, Ranks: ranks.Size, MaxBytes: 1 << bits.Len64(uint64(max(shape.Bytes, 256)-1)),
		Commutes: shape.Commutes && shape.Operation.Reduces(),
	}
	chosen := c.choose(class)
	if chosen == nil {
		return nil
	}
	return func(p *coll.Schedule) {
		if p.Uneven != nil { // a part of another collective, with unequal blocks
			algorithm.AllgatherRing(p)
			return
		}
		s := &schedule{plan: p, name: c.name}
		s.prepare(class)
		chosen(s.call, s)
	}
}

// schedule checks the steps of a published algorithm, and adds them to a plan.
type schedule struct {
	plan *coll.Schedule
	name string
	call published.Call
}

// A published span's Buffer is its role, or copiedInput.
const copiedInput = -1 // scratch space that stands for the input, and so is only read

func export(s coll.Span) published.Span {
	return published.Span{Buffer: int(s.Role), Offset: s.Offset, Size: s.Size}
}

func (s *schedule) prepare(class published.Class) {
	p := s.plan
	in, out := p.Whole(coll.Send), p.Whole(coll.Recv)
	switch class.Operation {
	case published.Barrier:
		in, out = coll.Span{}, coll.Span{}
	case published.Bcast:
		in = out
	case published.Reduce:
		if p.Rank != p.Root {
			out = coll.Span{}
		}
	case published.Allgather:
		out = p.Blocks(coll.Recv, 0, p.Size)
	case published.Alltoall:
		in, out = p.Blocks(coll.Send, 0, p.Size), p.Blocks(coll.Recv, 0, p.Size)
	default:
	}
	s.call = published.Call{Class: class, Rank: p.Rank, Bytes: p.Bytes, Unit: p.Grain(), In: export(in), Out: export(out)}
	if p.Operation.Rooted() {
		s.call.Root = p.Root
	}
	if p.InPlace && in.Role == coll.Send && out.Size > 0 {
		space := p.Temporary(in.Size)
		p.Copy(space, in)
		s.call.In = published.Span{Buffer: copiedInput, Offset: space.Offset, Size: space.Size}
	}
}

func (s *schedule) require(ok bool, format string, args ...any) {
	if !ok {
		panic(fmt.Sprintf("coll %s, in a %v on rank %d of %d: ", s.name, s.plan.Operation, s.call.Rank, s.call.Ranks) + fmt.Sprintf(format, args...))
	}
}

func (s *schedule) read(span published.Span) coll.Span {
	switch {
	case span.Size == 0:
		return coll.Span{}
	case span.Buffer == copiedInput:
		return coll.Span{Role: coll.Scratch, Offset: span.Offset, Size: span.Size}
	}
	return coll.Span{Role: coll.Role(span.Buffer), Offset: span.Offset, Size: span.Size}
}

func (s *schedule) written(span published.Span) coll.Span {
	isInput := span.Buffer == s.call.In.Buffer && (s.call.Operation != published.Bcast || s.call.Rank == s.call.Root)
	s.require(!isInput || span.Size == 0, "a step writes to the input")
	return s.read(span)
}

func (s *schedule) peer(rank int) int {
	s.require(rank >= 0 && rank < s.call.Ranks && rank != s.call.Rank, "a step names rank %d as its peer", rank)
	return rank
}

func (s *schedule) Send(rank int, data published.Span) { s.plan.Send(s.peer(rank), s.read(data)) }

func (s *schedule) Receive(rank int, data published.Span) {
	s.plan.Recv(s.peer(rank), s.written(data))
}

func (s *schedule) Wait() { s.plan.Wait() }

func (s *schedule) Copy(dst, src published.Span) {
	s.require(dst.Size == src.Size, "a step copies %d bytes to a span of %d", src.Size, dst.Size)
	if dst != src {
		s.plan.Copy(s.written(dst), s.read(src))
	}
}

func (s *schedule) Combine(dst, a, b published.Span) {
	s.require(s.plan.Operation.Reduces(), "a step combines data, and the call has no reduction")
	s.require(dst.Size == a.Size && a.Size == b.Size && a.Size%s.call.Unit == 0,
		"a step combines %d and %d bytes into %d, and an element has %d", a.Size, b.Size, dst.Size, s.call.Unit)
	s.plan.Apply(s.written(dst), s.read(a), s.read(b))
}

func (s *schedule) Temporary(bytes int64) published.Span {
	s.require(bytes >= 0, "a temporary has %d bytes", bytes)
	return export(s.plan.Temporary(bytes))
}
