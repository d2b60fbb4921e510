package pt2pt

import (
	"slices"

	"github.com/covey-mpi/covey/internal/base/errs"
	"github.com/covey-mpi/covey/internal/mca/btl"
	"github.com/covey-mpi/covey/internal/mca/osc"
)

// A contiguous put or get may go straight to the target's memory, by a single copy or by RDMA.
// The target exposes that memory when an origin first asks for its key. If either side cannot, operations
// carry the data.

// key is the answer to kindKey. The length of its RDMA part comes last, so it is zero until the rest is there.
type key [8 + btl.MaxKey + 1]byte

func (k *key) exposed() uint64 { return wire.Uint64(k[:]) }
func (k *key) rdma() []byte    { return k[8:][:k[len(k)-1]] }

// minSingleCopy is the shortest access for which a system call beats a message to a target that is in MPI.
// One that may be computing gets shorter ones too, unless it has operations to serve anyway.
const minSingleCopy = 16 << 10

// rdma returns the endpoint whose RDMA leads to the host memory of t. That has none if there is no such
// way, or it is not connected yet.
func (t *target) rdma() *btl.Endpoint {
	if t.peer.Endpoint.Limits.MinRDMA == 0 {
		return &t.network
	}
	return &t.peer.Endpoint
}

// bypass reports whether a transport has taken a put or a get.
func (m *module) bypass(t *target, a *osc.Access, x *transfer) (taken bool, err error) {
	local := a.Origin
	if a.Op == osc.Get {
		local = a.Result
	}
	way := t.rdma()
	copies := t.peer.Endpoint.SingleCopy != nil && !t.copyRefused && (a.Size >= minSingleCopy || a.Passive && t.unanswered+len(t.expected) == 0)
	rdma := way.Limits.MinRDMA > 0 && (a.Size >= int64(way.Limits.MinRDMA) || a.Passive && a.Size <= maxInFlight*int64(way.Limits.BufferedRDMA))
	if !copies && !rdma || m.Dynamic || !local.Contiguous() || !a.Type.Dense() {
		return false, nil
	}
	if err := m.prepare(t); err != nil {
		return false, err
	}
	low, _ := a.Type.TrueExtent()
	switch {
	case copies && t.key.exposed() != 0:
		m.copied = true
		return t.viaSingleCopy(a.Op, local.Bytes()[:a.Size], a.Offset+low), nil
	case rdma && len(t.key.rdma()) > 0:
		return m.viaRDMA(t, a.Op, local.Bytes()[:a.Size], a.Offset+low, x), nil
	}
	return false, nil
}

func (t *target) viaSingleCopy(o osc.Op, local []byte, offset int64) bool {
	if copier := t.peer.Endpoint.SingleCopy; o == osc.Put {
		t.copyRefused = copier.Store(local, t.key.exposed(), offset) != nil
	} else {
		t.copyRefused = copier.Copy(local, t.key.exposed(), offset) != nil
	}
	return !t.copyRefused
}

// viaRDMA cuts an access that is too short to be worth a registration into pieces that need none.
func (m *module) viaRDMA(t *target, o osc.Op, local []byte, offset int64, x *transfer) bool {
	way, size := t.rdma(), len(local)
	if way.RDMA == nil { // the peer has failed meanwhile
		return false
	}
	move := way.RDMA.Get
	if o == osc.Put {
		move = way.RDMA.Put
	}
	if size < way.Limits.MinRDMA {
		size = way.Limits.BufferedRDMA
	}
	for piece := range slices.Chunk(local, size) {
		end := &answer{module: m, target: t, transfer: x}
		if move(piece, t.key.rdma(), offset, end) != nil {
			return false // operations can move the same bytes
		}
		t.transfers++
		m.track(end)
		offset += int64(size)
	}
	return true
}

// prepare waits for a target's key, until it has passed the latest fence, and for room for one more transfer.
func (m *module) prepare(t *target) error {
	passed := m.fences.passed
	var err error
	switch {
	case t.key == nil:
		t.key = new(key)
		err = m.inquire(t, kindKey, t.key[:])
	case t.passed < passed:
		m.ask(t, kindFlush)
		err = m.awaitAnswers(t)
	default:
		return m.awaitRoom()
	}
	t.passed = passed
	return err
}

// Done takes the end of a transfer, which stands in line with the answers.
func (a *answer) Done(err error) {
	if err != nil {
		err = errs.New(a.module.Peers.LossClass(), "accessing the memory of rank %d: %w", a.target.rank, err)
	}
	a.target.transfers--
	a.arrive(false, err)
}

// keyFor returns the answer to kindKey, in memory from the pool.
func (s *server) keyFor(origin *target, connected bool) []byte {
	answer := s.pool.Get(len(key{}))
	clear(answer)
	if !s.Regions.OnHost() {
		return answer
	}
	if connected {
		s.Peers.Connect(origin.peer)
	}
	if copier := origin.peer.Endpoint.SingleCopy; copier != nil {
		wire.PutUint64(answer, copier.Expose(s.Regions.First()))
	}
	way, name := origin.rdma(), origin.peer.Transport
	if way.RDMA == nil {
		return answer
	}
	if way == &origin.network {
		name = ""
	}
	region, tried := s.registered[name]
	if !tried {
		region, _ = way.RDMA.Register(s.Regions.First(), true) // the transport says why if it cannot
		s.registered[name] = region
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
