package progress

import (
	"runtime"
	"sync"
	"sync/atomic"

	"github.com/covey-mpi/covey/internal/base/goruntime"
)

// lock is the rank's lock. A thread that wants it retries and is never woken by the holder, so
// releasing it is one store.
type lock struct {
	held uint32
	// contenders counts the threads that want it, and one more while there are callbacks to run.
	// A waiter ends its burst of polls when this is not zero.
	contenders atomic.Int32
	queue      sync.Mutex // lets one contending goroutine retry, and parks the others
}

// Lock takes the rank's lock.
func (e *Engine) Lock() {
	if !atomic.CompareAndSwapUint32(&e.held, 0, 1) {
		e.lockContended()
	}
}

// Unlock releases the rank's lock. It is not a full fence: a later load may pass it.
func (e *Engine) Unlock() { goruntime.StoreRelease(&e.held, 0) }

func (e *Engine) lockContended() {
	e.contenders.Add(1)
	defer e.contenders.Add(-1)
	if !e.config.CThreads {
		e.queue.Lock()
		defer e.queue.Unlock()
	}
	for try := -32; atomic.LoadUint32(&e.held) != 0 || !atomic.CompareAndSwapUint32(&e.held, 0, 1); try++ {
		if try >= 0 && !e.config.CThreads {
			runtime.Gosched() // the holder may be waiting for this processor
		}
		BackOff(try)
	}
}
