package pt2pt

import (
	"github.com/covey-mpi/covey/internal/base/errs"
	"github.com/covey-mpi/covey/internal/data/datatype"
	"github.com/covey-mpi/covey/internal/mca/bml"
	"github.com/covey-mpi/covey/internal/mca/btl"
	"github.com/covey-mpi/covey/internal/mca/osc"
)

// Over a btl.RDMA, a long contiguous put or get goes straight to the target's memory, which the
// target registers when an origin first asks for its key. If either side cannot, operations carry it.
// Accumulates always go as operations: a device's atomics would not exclude the processor's.

// key is the answer to kindKey. Its length comes last, so it is zero until the rest is there.
type key [btl.MaxKey + 1]byte

func (k *key) bytes() []byte { return k[:k[btl.MaxKey]] }

// rdmaTo returns the way into a peer's memory, or nil if it has none or is not connected yet.
func (m *module) rdmaTo(p *bml.Peer) btl.RDMA {
	if m.Dynamic || p.Endpoint.Limits.MinRDMA == 0 {
		return nil
	}
	return p.Endpoint.RDMA
}

// viaRDMA reports whether the transport has taken an access. It waits for a put, which has no copy.
func (m *module) viaRDMA(t *target, a *osc.Access, x *transfer) (bool, error) {
	local := a.Origin
	if a.Op == osc.Get {
		local = a.Result
	}
	rdma := m.rdmaTo(t.peer)
	if rdma == nil || a.Size < int64(t.peer.Endpoint.Limits.MinRDMA) || a.Op != osc.Put && a.Op != osc.Get || !local.Contiguous() || !a.Type.Dense() {
		return false, nil
	}
	if err := m.prepare(t); err != nil || len(t.key.bytes()) == 0 {
		return false, err
	}
	move := rdma.Get
	if a.Op == osc.Put {
		move = rdma.Put
	}
	low, _ := a.Type.TrueExtent()
	end := &answer{module: m, target: t, transfer: x}
	if move(local.Bytes()[:a.Size], t.key.bytes(), a.Offset+low, end) != nil {
		return false, nil //nolint:nilerr // it has done nothing, so operations can
	}
	t.transfers++
	m.track(end)
	if a.Op == osc.Get {
		return true, nil
	}
	return true, m.await(func() bool { return end.came })
}

// prepare waits for a target's key, and for room for one more transfer.
func (m *module) prepare(t *target) error {
	if t.key != nil {
		return m.awaitRoom()
	}
	t.key = new(key)
	m.expect(t, datatype.Bytes(t.key[:]), nil)
	m.ask(t, kindKey)
	return m.flush(t.rank, t.rank+1, true)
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
		answer[btl.MaxKey] = byte(copy(answer, region.Key()))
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
