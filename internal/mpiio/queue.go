package mpiio

import (
	"sync"

	"github.com/covey-mpi/covey/internal/core"
)

// waitForPending waits for the operations in flight.
func (f *File) waitForPending() {
	f.collectives.wait()
	f.independents.wait()
}

// queue runs functions in the background, one at a time and in order.
type queue struct {
	rank *core.Instance

	mu   sync.Mutex    // guards last
	last chan struct{} // closed when the last one has run
}

func (q *queue) add(run func()) {
	q.mu.Lock()
	defer q.mu.Unlock()
	before, done := q.last, make(chan struct{})
	q.last = done
	finish := q.rank.Occupy()
	go func() {
		defer finish()
		defer close(done)
		if before != nil {
			<-before
		}
		q.rank.Engine().Work(run)
	}()
}

func (q *queue) wait() {
	q.mu.Lock()
	last := q.last
	q.mu.Unlock()
	if last != nil {
		<-last
	}
}
