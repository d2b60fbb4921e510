package progress

import "github.com/covey-mpi/covey/internal/base/goruntime"

// Work runs f on a goroutine that the library has started, and that may wait in the engine. Even
// beside C threads such a goroutine is parked by Go's scheduler, so that it holds no thread meanwhile.
// The caller does not hold the lock.
func (e *Engine) Work(f func()) {
	id := goruntime.GoroutineID()
	e.Lock()
	if e.workers == nil {
		e.workers = map[uintptr]bool{}
	}
	e.workers[id] = true
	e.Unlock()
	f()
	e.Lock()
	delete(e.workers, id)
	e.Unlock()
}

func (e *Engine) inWorker() bool { return len(e.workers) > 0 && e.workers[goruntime.GoroutineID()] }
