package coll_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/covey-mpi/covey/internal/base/errs"
	"github.com/covey-mpi/covey/internal/data/datatype"
	"github.com/covey-mpi/covey/internal/data/op"
	"github.com/covey-mpi/covey/internal/mca/coll"
)

// element is the map x -> a*x + b. Its 12 bytes show up any cut that assumes a power of two.
type element struct{ a, b, c uint32 }

const unit = 12

func compose(x, y element) element { return element{x.a * y.a, x.b*y.a + y.b, x.c + y.c} }
func add(x, y element) element     { return element{x.a + y.a, x.b + y.b, x.c + y.c} }

func elementwise[T any](f func(x, y T) T) op.Func {
	return op.Kernel[T](func(dst, a, b []T) {
		for i := range dst {
			dst[i] = f(a[i], b[i])
		}
	})
}

// scenario is one call of all ranks. Count is the elements of a block, or about that.
type scenario struct {
	coll.Operation
	coll.Participants
	root, count, split int
	commutes           bool
}

// peers returns the ranks that a rank exchanges blocks with.
func (s scenario) peers(rank int) []int {
	if rank < s.split {
		return ranksFrom(s.split, s.Size-s.split)
	}
	if s.split > 0 {
		return ranksFrom(0, s.split)
	}
	return ranksFrom(0, s.Size)
}

// group returns the ranks on a rank's side, and its index among them.
func (s scenario) group(rank int) ([]int, int) {
	group := s.peers(s.peers(rank)[0])
	return group, rank - group[0]
}

// length returns the elements that go from one rank to another, in a call that does not reduce.
func (s scenario) length(from, to int) int {
	switch s.Operation {
	case coll.Gatherv, coll.Allgatherv:
		return s.count * (from % 3)
	case coll.Scatterv:
		return s.count * (to % 3)
	case coll.Alltoallv:
		return s.count * ((from + to) % 3)
	case coll.Allgather, coll.Alltoall:
		if from < s.split {
			return s.count + 1
		}
	default:
	}
	return s.count
}

// results returns the elements of each block of a rank's group, in a reduction.
func (s scenario) results(rank int) (lengths []int) {
	group, _ := s.group(rank)
	if s.Operation < coll.ReduceScatterBlock {
		return []int{s.count}
	}
	each := s.count
	if s.split > 0 {
		each *= len(s.peers(rank)) // both groups have the same total
	}
	lengths = slices.Repeat([]int{each}, len(group))
	for i := 1; i < len(group) && s.Operation == coll.ReduceScatter; i += 3 {
		lengths[i-1], lengths[i] = 0, 2*each
	}
	return lengths
}

func data(from, to, length int) []element {
	block := make([]element, length)
	for i := range block {
		seed := uint32(from*1_000_003+to*10_007+i) * 2654435761
		block[i] = element{seed | 1, seed >> 7, seed >> 3}
	}
	return block
}

// role is what the reference says of one rank: its blocks of input, and those it must end with.
type role struct{ in, want [][]element }

func (s scenario) roleOf(rank int) (r role) {
	peers := s.peers(rank)
	isRoot, hearsRoot := rank == s.root, slices.Contains(peers, s.root)
	if s.Reduces() {
		return s.reducer(rank, isRoot, hearsRoot)
	}
	var sendsTo, hearsFrom []int
	switch s.Operation {
	case coll.Bcast:
		return role{want: when(isRoot || hearsRoot, data(s.root, 0, s.count))}
	case coll.Gather, coll.Gatherv:
		sendsTo, hearsFrom = when(hearsRoot, s.root), when(isRoot, peers...)
	case coll.Scatter, coll.Scatterv:
		sendsTo, hearsFrom = when(isRoot, peers...), when(hearsRoot, s.root)
	case coll.Allgather, coll.Allgatherv:
		for _, peer := range peers {
			r.want = append(r.want, data(peer, 0, s.length(peer, 0)))
		}
		return role{when(true, data(rank, 0, s.length(rank, 0))), r.want}
	case coll.Alltoall, coll.Alltoallv:
		sendsTo, hearsFrom = peers, peers
	default:
	}
	for _, peer := range sendsTo {
		r.in = append(r.in, data(rank, peer, s.length(rank, peer)))
	}
	for _, peer := range hearsFrom {
		r.want = append(r.want, data(peer, rank, s.length(peer, rank)))
	}
	return r
}

func when[T any](condition bool, values ...T) []T {
	if condition {
		return values
	}
	return nil
}

func (s scenario) combine() func(x, y element) element {
	if s.commutes {
		return add
	}
	return compose
}

func (s scenario) reducer(rank int, isRoot, hearsRoot bool) role {
	sources, lengths := s.peers(rank), s.results(rank)
	total, first, length := 0, 0, lengths[0]
	for i, n := range lengths {
		if _, index := s.group(rank); i == index {
			first, length = total, n
		}
		total += n
	}
	switch s.Operation {
	case coll.Reduce:
		sources = when(isRoot, sources...)
	case coll.Scan:
		sources = sources[:rank+1]
	case coll.Exscan:
		sources = sources[:rank]
	default:
	}
	var sum []element
	for i, source := range sources {
		operand := data(source, 0, first+length)[first:]
		for j := 0; j < length && i > 0; j++ {
			operand[j] = s.combine()(sum[j], operand[j])
		}
		sum = operand
	}
	return role{when(s.Operation != coll.Reduce || hearsRoot, data(rank, 0, total)), when(len(sources) > 0, sum)}
}

// buffers lays out a role's input and output, each as one slice. In place, one lies in the other.
func (s scenario) buffers(rank int, r role, inPlace bool) (send, recv []element) {
	send, recv = slices.Concat(r.in...), make([]element, len(slices.Concat(r.want...)))
	switch {
	case s.Operation == coll.Bcast && rank == s.root:
		recv = slices.Clone(r.want[0])
	case !inPlace:
	case len(r.in) < len(r.want):
		own := recv[len(slices.Concat(r.want[:rank]...)):][:len(send)]
		copy(own, send)
		send = own
	case len(r.in) > len(r.want):
		recv = send[len(slices.Concat(r.in[:rank]...)):][:len(recv)]
	default:
		recv = send[:len(recv)]
	}
	return send, recv
}

func cut(all []element, like [][]element) (list []datatype.Buffer) {
	for _, block := range like {
		list, all = append(list, datatype.Of(all[:len(block)])), all[len(block):]
	}
	return list
}

// call returns what the core would hand to the Runner.
func (s scenario) call(rank int, r role, send, recv []element, inPlace bool) coll.Call {
	c := coll.Call{Send: datatype.Of(send), Recv: datatype.Of(recv), Op: elementwise(s.combine())}
	c.Shape = coll.Shape{Operation: s.Operation, InPlace: inPlace, Commutes: s.commutes, Split: int32(s.split), Root: s.root}
	if s.Rooted() && r.in == nil && r.want == nil {
		c.Root = -1
	}
	if c.Bytes = unit * int64(s.count); s.Operation == coll.Barrier {
		c.Bytes = 0
	}
	if s.Irregular() || s.Operation == coll.ReduceScatter {
		c.Blocks = &coll.Blocks{Send: cut(send, r.in), Recv: cut(recv, r.want)}
	}
	switch s.Operation {
	case coll.Allgather, coll.Alltoall:
		c.Bytes, c.Excess = unit*int64(len(r.in[0])), unit*int64(len(r.want[0])-len(r.in[0]))
	case coll.Alltoallv:
		c.Bytes *= 2
	case coll.Allgatherv:
		for _, block := range c.Blocks.Recv {
			c.Blocks.Sizes = append(c.Blocks.Sizes, block.Size())
		}
	case coll.ReduceScatterBlock:
		c.Bytes = c.Recv.Size()
	case coll.ReduceScatter:
		for _, length := range s.results(rank) {
			c.Blocks.Sizes = append(c.Blocks.Sizes, unit*int64(length))
		}
	default:
	}
	if s.Reduces() {
		c.Unit = unit
	}
	return c
}

// check runs a scenario, with some ranks in place, and compares every buffer with the reference.
// Only an outage excuses a rank, which must then fail because of it.
func (n *network) check(s scenario) {
	n.t.Helper()
	n.name = fmt.Sprintf("%v of %d on %+v, root %d, split %d, commutes %t", s.Operation, s.count, s.Participants, s.root, s.split, s.commutes)
	var calls []coll.Call
	var checks []func()
	for rank := range s.Size {
		r := s.roleOf(rank)
		inPlace := s.split == 0 && r.in != nil && r.want != nil && n.random.IntN(2) == 0
		send, recv := s.buffers(rank, r, inPlace)
		calls = append(calls, s.call(rank, r, send, recv, inPlace))
		checks = append(checks, func() {
			if !slices.Equal(recv, slices.Concat(r.want...)) {
				n.failf("rank %d (in place: %t) has a wrong result", rank, inPlace)
			}
			if !inPlace && !slices.Equal(send, slices.Concat(r.in...)) {
				n.failf("rank %d has had its input changed", rank)
			}
		})
	}
	for rank, err := range n.run(slices.Repeat([]coll.Participants{s.Participants}, s.Size), calls) {
		if err == nil {
			checks[rank]()
		} else if !n.outage.begun || !errors.Is(err, errs.ProcAborted) || !strings.Contains(err.Error(), "lost a rank") {
			n.failf("rank %d: %v", rank, err)
		}
	}
	if s.Operation == coll.Bcast && n.received[s.root] > 0 {
		n.failf("the root's buffer was written")
	}
}

// checkSome checks an operation on some ranks with several roots and awkward counts.
func (n *network) checkSome(o coll.Operation, ranks coll.Participants, split int) {
	n.t.Helper()
	counts := []int{0, 1, 2 + n.random.IntN(5)}
	if o <= coll.Exscan {
		counts = append(counts, ranks.Size-1, 2*ranks.Size+3)
	}
	roots := []int{0, ranks.Size - 1, n.random.IntN(ranks.Size)}
	for i, count := range counts {
		s := scenario{Operation: o, Participants: ranks, count: count, split: split}
		if o.Rooted() {
			s.root = roots[(i+ranks.Size)%len(roots)]
		}
		if n.check(s); o.Reduces() && count > 1 {
			s.commutes = true
			n.check(s)
		}
	}
}

func ranksFrom(first, count int) (ranks []int) {
	for i := range count {
		ranks = append(ranks, first+i)
	}
	return ranks
}

func total(sizes []int64) int64 { return coll.UnevenOf(sizes).Offset(len(sizes)) }

// hosts takes the host of each rank.
func hosts(of ...int) *coll.Partition {
	return coll.PartitionBy(len(of), func(rank int) int { return of[rank] })
}
