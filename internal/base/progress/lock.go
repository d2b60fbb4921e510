package progress

import (
	"runtime"
	"sync"
	"sync/atomic"

	"github.com/covey-mpi/covey/internal/base/goruntime"
)

// lock is the rank's lock. A thread that wants it retries and is never woken by the holder, so
// releasing it is one store. While one goroutine alone uses it, it is biased to that one (bias.go).
type lock struct {
	held uint32 // it stays 1 while there is a bias
	// contenders counts the threads that want it, and one more while there are callbacks to run.
	// A waiter ends its burst of polls when this is not zero.
	contenders atomic.Int32
	bias       atomic.Pointer[bias] // or nil
	word       *uint32              // what the holder clears to release it: held, or that of a bias

	queue sync.Mutex // lets one contending goroutine retry, and parks the others
	biases
}

// Lock takes the rank's lock.
func (e *Engine) Lock() {
	goroutine := goruntime.BiasID()
	if b := e.bias.Load(); b != nil && b.goroutine == goroutine && e.enterBiased(b) {
		goruntime.StoreRooted(&e.word, &b.held)
		return
	}
	if !atomic.CompareAndSwapUint32(&e.held, 0, 1) {
		e.lockContended()
	}
	goruntime.StoreRooted(&e.word, &e.held)
	if e.countStreak(goroutine) {
		e.grantBias(goroutine)
	}
}

// Unlock releases the rank's lock. It is not a full fence: a later load may pass it.
func (e *Engine) Unlock() { goruntime.StoreRelease(e.word, 0) }

func (e *Engine) lockContended() {
	e.contenders.Add(1)
	defer e.contenders.Add(-1)
	if !e.config.CThreads {
		e.queue.Lock()
		defer e.queue.Unlock()
	}
	for try := -32; atomic.LoadUint32(&e.held) != 0 || !atomic.CompareAndSwapUint32(&e.held, 0, 1); try++ {
		if e.revokeBias() {
			return
		}
		e.giveWay(try)
	}
}

// giveWay follows a try for the lock that has failed.
func (e *Engine) giveWay(try int) {
	if try >= 0 && !e.config.CThreads {
		runtime.Gosched() // the holder may be waiting for this processor
	}
	BackOff(try)
}
