package pt2pt

import (
	"github.com/covey-mpi/covey/internal/base/progress"
	"github.com/covey-mpi/covey/internal/base/shm"
	"github.com/covey-mpi/covey/internal/data/datatype"
	"github.com/covey-mpi/covey/internal/data/op"
	"github.com/covey-mpi/covey/internal/mca/accelerator"
	"github.com/covey-mpi/covey/internal/mca/btl"
)

// server carries out the operations for this rank's memory.
type server struct {
	*module
	inboxes []*inbox // nil once the window is closed
	kernels map[uint32]*op.Table
	refused map[int]bool // the origins that are yet to hear of a refusal

	registered map[string]btl.Region // by btl, or "" for the messaging layer's network; nil if it has refused

	lock    windowLock
	permits permits
	held    []deferredOperation // an accumulate that must wait, and all that have come after it
	retry   progress.Token      // held while that waits for a rank of this host
}

func newServer(m *module) server {
	return server{
		module: m, kernels: map[uint32]*op.Table{}, refused: map[int]bool{},
		registered: map[string]btl.Region{},
	}
}

func (s *server) serve(origin int, operation []byte) {
	switch h := headerIn(operation); {
	case h.kind == kindRecall: // these two wait for nothing, since the others may be waiting for them
		s.onRecall(s.target(origin))
	case h.kind == kindReturn:
		s.onReturn()
	case s.defers(origin, operation):
	case len(s.held) > 0 || h.accumulates() && !s.beginAccumulate():
		s.held = append(s.held, s.keep(origin, operation))
	default:
		s.carryOut(origin, h, operation)
		if h.accumulates() && s.Host != nil {
			s.Host.UnlockDirect(s.Segment.Index(s.Comm.Rank))
		}
	}
}

// beginAccumulate keeps the network's atomics and the other ranks of this host out of the rank's
// memory. If it reports false, resume is called when it may succeed.
func (s *server) beginAccumulate() bool {
	if s.Host == nil {
		return s.recallPermits()
	}
	if s.Host.LockDirect(s.Segment.Index(s.Comm.Rank)) {
		return true
	}
	if !s.retry.Held() {
		s.retry = s.Engine.Enable((*retrier)(s))
	}
	return false
}

// resume serves the operations that have been held.
func (s *server) resume() {
	due := s.held
	s.held = nil
	s.replay(due)
}

// retrier is a server that tries again at each poll, since an unlock in shared memory wakes nobody.
type retrier server

func (r *retrier) Poll() bool {
	s := (*server)(r)
	own := s.Segment.Index(s.Comm.Rank)
	if s.failure != nil { // the holder may have died
		s.retry.Release()
		return false
	}
	if !s.Host.LockDirect(own) {
		return false
	}
	s.Host.UnlockDirect(own)
	s.retry.Release()
	s.resume()
	return true
}

func (*retrier) Arm() bool { return false }
func (*retrier) Disarm()   {}

func (s *server) carryOut(origin int, h header, operation []byte) {
	switch h.kind {
	case kindLockShared, kindLockExclusive:
		s.lock.queue = append(s.lock.queue, lockRequest{origin, h.kind == kindLockExclusive})
		s.grant()
	case kindFence:
		s.mark(origin)
	case kindKey:
		s.send(s.keyFor(s.target(origin), h.connected), origin, tagAnswer)
	case kindPart:
		s.send(appendPart(s.pool.Get(partSize)[:0], s.Own), origin, tagAnswer)
	case kindPermit:
		s.send(s.permitFor(s.target(origin)), origin, tagAnswer)
	case kindUnlock:
		s.lock.holders = max(s.lock.holders-1, 0)
		s.grant()
		fallthrough
	case kindFlush:
		var outcome []byte
		if s.refused[origin] {
			delete(s.refused, origin)
			outcome = s.pool.Get(1)
			outcome[0] = 1
		}
		s.send(outcome, origin, tagAnswer)
	default:
		s.access(origin, h, operation[headerSize:h.length()], operation[h.length():])
	}
}

func (s *server) access(origin int, h header, vectors, data []byte) {
	var old []byte
	switch {
	case s.Dynamic && !s.exposes(vectors):
		if h.kind != kindFetch {
			s.refused[origin] = true
		}
	case h.kind == kindCheck:
	case h.kind == kindUpdate && h.op < 0:
		s.scatter(vectors, data)
	default:
		if h.kind == kindFetch {
			old = s.gather(vectors, h.size)
		}
		s.update(h, vectors, data)
	}
	if h.kind == kindFetch {
		s.send(old, origin, tagAnswer)
	}
}

func (s *server) update(h header, vectors, data []byte) {
	if h.op.Reads() {
		return
	}
	elements := s.inPlace(vectors, h.size)
	copied := elements == nil
	if copied {
		elements = s.gather(vectors, h.size)
	}
	if h.op >= 0 {
		op.ApplyIn(h.rounding, s.kernel(h), elements, elements, data)
	} else {
		h.op.Update(nil, elements, data)
	}
	if copied {
		s.scatter(vectors, elements)
		s.pool.Put(elements)
	}
}

// inPlace returns the memory of some vectors if a kernel can work on it: one block on the host, aligned for any element.
func (s *server) inPlace(vectors []byte, size int) []byte {
	if v := vectorIn(vectors); v.size == int64(size) {
		for piece, device := range s.Regions.Pieces(v.offset, v.size) {
			if device == nil && len(piece) == size && shm.Address(piece)%16 == 0 {
				return piece
			}
		}
	}
	return nil
}

func (s *server) kernel(h header) op.Func {
	if s.kernels[h.element] == nil {
		s.kernels[h.element] = op.TableOf(datatype.FromCode(h.element), s.CNumbers)
	}
	return s.kernels[h.element][h.op]
}

func (s *server) exposes(vectors []byte) bool {
	for offset, size := range blocks(vectors) {
		missing := size
		for piece := range s.Regions.Pieces(offset, size) {
			missing -= int64(len(piece))
		}
		if missing > 0 {
			return false
		}
	}
	return true
}

// gather returns the data of some vectors, in memory from the pool.
func (s *server) gather(vectors []byte, size int) []byte {
	data := s.pool.Get(size)
	if !s.Regions.OnHost() {
		s.copyGPU(accelerator.ToHost, vectors, data)
		return data
	}
	data = data[:0]
	for offset, size := range blocks(vectors) {
		for piece := range s.Regions.Pieces(offset, size) {
			data = append(data, piece...)
		}
	}
	return data
}

func (s *server) scatter(vectors, data []byte) {
	if !s.Regions.OnHost() {
		s.copyGPU(accelerator.ToDevice, vectors, data)
		return
	}
	for offset, size := range blocks(vectors) {
		for piece := range s.Regions.Pieces(offset, size) {
			data = data[copy(piece, data):]
		}
	}
}
