package pt2pt

import (
	"github.com/covey-mpi/covey/internal/base/request"
	"github.com/covey-mpi/covey/internal/data/datatype"
	"github.com/covey-mpi/covey/internal/data/op"
	"github.com/covey-mpi/covey/internal/mca/btl"
)

// server carries out the operations for this rank's memory.
type server struct {
	*module
	inbox   []byte
	receive *request.Request // nil while it serves an operation, and once it has stopped
	kernels map[uint32]*op.Table
	refused map[int]bool // the origins that are yet to hear of a refusal

	registered map[string]btl.Region // by transport; nil if it has refused

	lock windowLock
}

func newServer(m *module) server {
	return server{
		module: m, inbox: make([]byte, maxOperation), kernels: map[uint32]*op.Table{}, refused: map[int]bool{},
		registered: map[string]btl.Region{},
	}
}

// listen serves the operations that have come, in a loop so that the stack stays flat, and waits for the next.
func (s *server) listen() {
	for {
		r := s.PML.Irecv(s.Comm, datatype.Bytes(s.inbox), request.AnySource, tagOperation)
		if !r.Done() {
			s.receive = r
			r.Then(s)
			return
		}
		if !s.take(r) {
			return
		}
	}
}

func (s *server) Completed(r *request.Request) {
	s.receive = nil
	if s.take(r) {
		s.listen()
	}
}

// take finishes a receive, and reports whether there may be more.
func (s *server) take(r *request.Request) bool {
	status, err := r.Finish()
	if err != nil || status.Cancelled {
		s.settle(err)
		return false
	}
	s.serve(int(status.Source), s.inbox[:status.Bytes])
	return true
}

func (s *server) serve(origin int, operation []byte) {
	if s.defers(origin, operation) {
		return
	}
	switch h := headerIn(operation); h.kind {
	case kindLockShared, kindLockExclusive:
		s.lock.queue = append(s.lock.queue, lockRequest{origin, h.kind == kindLockExclusive})
		s.grant()
	case kindFence:
		s.mark(origin)
	case kindKey:
		s.send(s.keyFor(origin), origin, tagAnswer)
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
	elements := s.gather(vectors, h.size)
	if h.op >= 0 {
		op.ApplyIn(h.rounding, s.kernel(h), elements, elements, data)
	} else {
		h.op.Update(nil, elements, data)
	}
	s.scatter(vectors, elements)
	s.pool.Put(elements)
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
	data := s.pool.Get(size)[:0]
	for offset, size := range blocks(vectors) {
		for piece := range s.Regions.Pieces(offset, size) {
			data = append(data, piece...)
		}
	}
	return data
}

func (s *server) scatter(vectors, data []byte) {
	for offset, size := range blocks(vectors) {
		for piece := range s.Regions.Pieces(offset, size) {
			data = data[copy(piece, data):]
		}
	}
}
