//go:build !linux || portable

package progress

import (
	"errors"
	"runtime"
	"time"

	"github.com/covey-mpi/covey/internal/base/shm"
)

// kernel is where the watcher sleeps. With no epoll, that is on a channel, which goroutines of the transports ring.
type kernel struct{ doorbell shm.Doorbell }

func (k *kernel) open(bool) error {
	k.doorbell = make(shm.Doorbell, 1)
	return nil
}

func (*kernel) close()   {}
func (*kernel) arm()     {}
func (k *kernel) sleep() { <-k.doorbell }

// Doorbell returns what wakes this rank. Any goroutine may ring it, at any time. It needs no lock.
func (e *Engine) Doorbell() shm.Doorbell { return e.kernel.doorbell }

// Watch fails.
func (*Engine) Watch(int) error { return errors.ErrUnsupported }

// Unwatch has nothing to undo.
func (*Engine) Unwatch(int) {}

func yieldCore() { runtime.Gosched() }

// BackOff waits for a lock whose holder may have lost its core. It needs no lock.
func BackOff(try int) {
	if try >= 224 {
		time.Sleep(50 * time.Microsecond)
	}
}

// With no membarrier the lock is never biased.
func haveMembarrier() bool   { return false }
func fenceAllThreads() error { return errors.ErrUnsupported }

// Nap sleeps.
func Nap(d time.Duration) { time.Sleep(d) }
