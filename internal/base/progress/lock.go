package progress

import (
	"runtime"
	"sync"
	"sync/atomic"

	"github.com/covey-mpi/covey/internal/base/goruntime"
)

// lock is the rank's. Nobody sleeps on it waiting to be woken, so releasing it is one store.
type lock struct {
	held       uint32
	contenders atomic.Int32 // threads that want it; a spinner gives way to them
	queue      sync.Mutex   // parks all but one of the goroutines among them
}

// Lock takes the rank's lock.
func (e *Engine) Lock() {
	if !atomic.CompareAndSwapUint32(&e.held, 0, 1) {
		e.lockContended()
	}
}

// Unlock releases the rank's lock. It is no fence.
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
