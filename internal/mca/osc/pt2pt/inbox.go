package pt2pt

import (
	"github.com/covey-mpi/covey/internal/base/request"
	"github.com/covey-mpi/covey/internal/data/datatype"
)

// inbox receives the operations of the origins that fit one of the messaging layer's wildcards.
type inbox struct {
	server  *server
	source  int
	memory  []byte
	receive *request.Request // nil while it serves an operation, and once it has stopped
}

func (s *server) openInboxes() {
	for _, source := range s.PML.Wildcards(s.Comm) {
		s.inboxes = append(s.inboxes, &inbox{server: s, source: source, memory: make([]byte, maxOperation)})
	}
	for _, b := range s.inboxes {
		b.listen()
	}
}

func (s *server) closeInboxes() {
	inboxes := s.inboxes
	s.inboxes = nil
	for _, b := range inboxes {
		if b.receive != nil {
			_ = b.receive.Cancel() // only after a loss can an operation have matched it
		}
	}
}

// listen serves the operations that have come, in a loop so that the stack stays flat, and waits for the next.
func (b *inbox) listen() {
	for {
		r := b.server.PML.Irecv(b.server.Comm, datatype.Bytes(b.memory), b.source, tagOperation)
		if !r.Done() {
			b.receive = r
			r.Then(b)
			return
		}
		if !b.take(r) {
			return
		}
	}
}

func (b *inbox) Completed(r *request.Request) {
	b.receive = nil
	if b.take(r) {
		b.listen()
	}
}

// take finishes a receive, and reports whether there may be more. An operation that was on its way at a loss is
// dropped, since the program may have taken its memory back.
func (b *inbox) take(r *request.Request) bool {
	s := b.server
	status, err := r.Finish()
	if err == nil {
		err = s.Comm.Revoked
	}
	if err != nil || status.Cancelled || s.inboxes == nil {
		s.settle(err)
		return false
	}
	s.serveBatch(int(status.Source), b.memory[:status.Bytes])
	return true
}
