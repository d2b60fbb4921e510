package progress

import "github.com/covey-mpi/covey/internal/base/goruntime"

// Work runs f on a goroutine that the library has started, and that may wait in the engine. The
// caller does not hold the lock.
func (e *Engine) Work(f func()) {
	id := goruntime.GoroutineID()
	e.Lock()
	if e.workers == nil {
		e.workers = map[uintptr]bool{}
	}
	e.workers[id] = true
	e.Unlock()
	e.guarded(f)
	e.Lock()
	delete(e.workers, id)
	e.Unlock()
}

func (e *Engine) guarded(f func()) {
	if e.config.Guard == nil {
		f()
	} else {
		e.config.Guard(f)
	}
}

// fewWorkers is how many workers may park as C threads do, which wakes them sooner but costs a thread each.
const fewWorkers = 4

// parksOnFutex reports whether the caller parks in the kernel, and not in Go's scheduler.
func (e *Engine) parksOnFutex() bool {
	return e.config.CThreads && (len(e.workers) <= fewWorkers || !e.workers[goruntime.GoroutineID()])
}
