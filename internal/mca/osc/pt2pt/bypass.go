package pt2pt

import (
	"slices"

	"github.com/covey-mpi/covey/internal/base/errs"
	"github.com/covey-mpi/covey/internal/data/datatype"
	"github.com/covey-mpi/covey/internal/mca/bml"
	"github.com/covey-mpi/covey/internal/mca/btl"
	"github.com/covey-mpi/covey/internal/mca/osc"
)

// A contiguous put or get may go straight to the target's memory, by a transport's single copy or RDMA.
// The target exposes that memory when an origin first asks for its key. If either side cannot, operations
// carry the data. Accumulates always go as operations: a device's atomics would not exclude the processor's.

// key is the answer to kindKey. The length of its RDMA part comes last, so it is zero until the rest is there.
type key [8 + btl.MaxKey + 1]byte

func (k *key) exposed() uint64 { return wire.Uint64(k[:]) }
func (k *key) rdma() []byte    { return k[8:][:k[len(k)-1]] }

// minSingleCopy is the shortest access for which a system call beats a message to a target that is in MPI.
// One that may be computing gets shorter ones too, unless it has operations to serve anyway.
const minSingleCopy = 16 << 10

// rdmaTo returns the way into a peer's memory, or nil if it has none or is not connected yet.
func (m *module) rdmaTo(p *bml.Peer) btl.RDMA {
	if m.Dynamic || p.Endpoint.Limits.MinRDMA == 0 {
		return nil
	}
	return p.Endpoint.RDMA
}

// bypass reports whether a transport has taken an access. It waits only for a put that is too long to copy.
func (m *module) bypass(t *target, a *osc.Access, x *transfer) (taken bool, err error) {
	local := a.Origin
	if a.Op == osc.Get {
		local = a.Result
	}
	endpoint := &t.peer.Endpoint
	copies := endpoint.SingleCopy != nil && !m.Dynamic && !t.copyRefused && (a.Size >= minSingleCopy || a.Passive && t.unanswered+len(t.expected) == 0)
	rdma := m.rdmaTo(t.peer) != nil && (a.Size >= int64(endpoint.Limits.MinRDMA) || a.Passive && a.Size <= maxBuffered(endpoint.Limits))
	if !copies && !rdma || a.Op != osc.Put && a.Op != osc.Get || !local.Contiguous() || !a.Type.Dense() {
		return false, nil
	}
	if err := m.prepare(t); err != nil {
		return false, err
	}
	low, _ := a.Type.TrueExtent()
	switch {
	case rdma && len(t.key.rdma()) > 0:
		taken, err = m.viaRDMA(t, a.Op, local.Bytes()[:a.Size], a.Offset+low, x)
	case copies && t.key.exposed() != 0:
		taken = t.viaSingleCopy(a.Op, local.Bytes()[:a.Size], a.Offset+low)
		m.copied = true
	}
	if taken {
		a.NoteBypass()
	}
	return taken, err
}

func (t *target) viaSingleCopy(o osc.Op, local []byte, offset int64) bool {
	if copier := t.peer.Endpoint.SingleCopy; o == osc.Put {
		t.copyRefused = copier.Store(local, t.key.exposed(), offset) != nil
	} else {
		t.copyRefused = copier.Copy(local, t.key.exposed(), offset) != nil
	}
	return !t.copyRefused
}

// maxBuffered returns the longest access that goes through a transport's own memory, in pieces.
func maxBuffered(limits btl.Limits) int64 { return maxInFlight * int64(limits.BufferedRDMA) }

func (m *module) viaRDMA(t *target, o osc.Op, local []byte, offset int64, x *transfer) (bool, error) {
	rdma := t.peer.Endpoint.RDMA
	move := rdma.Get
	if o == osc.Put {
		move = rdma.Put
	}
	limits, size := t.peer.Endpoint.Limits, len(local)
	buffered := int64(size) <= maxBuffered(limits) && (o == osc.Put || size < limits.MinRDMA)
	if buffered {
		size = limits.BufferedRDMA
	}
	var end *answer
	for piece := range slices.Chunk(local, size) {
		end = &answer{module: m, target: t, transfer: x}
		if move(piece, t.key.rdma(), offset, end) != nil {
			return false, nil // operations can move the same bytes
		}
		t.transfers++
		m.track(end)
		offset += int64(size)
	}
	if o == osc.Get || buffered {
		return true, nil
	}
	return true, m.await(func() bool { return end.came })
}

// prepare waits for a target's key, until it has passed the latest fence, and for room for one more transfer.
func (m *module) prepare(t *target) error {
	passed := m.fences.passed
	switch {
	case t.key == nil:
		t.key = new(key)
		m.expect(t, datatype.Bytes(t.key[:]), nil)
		m.ask(t, kindKey)
	case t.passed < passed:
		m.ask(t, kindFlush)
	default:
		return m.awaitRoom()
	}
	err := m.flush(t.rank, t.rank+1, true)
	t.passed = passed
	return err
}

// Done takes the end of a transfer, which stands in line with the answers.
func (a *answer) Done(err error) {
	if err != nil {
		err = errs.New(errs.ProcAborted, "accessing the memory of rank %d: %w", a.target.rank, err)
	}
	a.target.transfers--
	a.arrive(false, err)
}

// keyFor returns the answer to kindKey, in memory from the pool.
func (s *server) keyFor(origin int) []byte {
	answer := s.pool.Get(len(key{}))
	clear(answer)
	peer := s.Peers.Peer(s.Comm.Peers.Proc(origin))
	s.Peers.Connect(peer)
	if copier := peer.Endpoint.SingleCopy; copier != nil {
		wire.PutUint64(answer, copier.Expose(s.Regions.First()))
	}
	rdma := s.rdmaTo(peer)
	if rdma == nil {
		return answer
	}
	region, tried := s.registered[peer.Transport]
	if !tried {
		region, _ = rdma.Register(s.Regions.First(), true) // the transport says why if it cannot
		s.registered[peer.Transport] = region
	}
	if region != nil {
		answer[len(answer)-1] = byte(copy(answer[8:], region.Key()))
	}
	return answer
}

func (s *server) unregister() {
	for _, region := range s.registered {
		if region != nil {
			region.Release()
		}
	}
}
