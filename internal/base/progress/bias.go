package progress

import (
	"fmt"
	"sync/atomic"

	"github.com/covey-mpi/covey/internal/base/goruntime"
)

// A compare-and-swap waits for all earlier stores, among them those of the last message, which must
// first get their cache lines from the receiver. Most ranks call MPI from one thread, so the lock is
// biased to a goroutine that has taken it many times in a row, which then needs only plain stores:
//
//	the owner locks                 another goroutine revokes
//	  bias.held = 1                   lock.bias = nil
//	  is lock.bias still mine?        membarrier: every thread of the process passes a fence
//	  if not, bias.held = 0           wait until bias.held is 0
//
// Either the owner sees the nil or the other sees the 1, so they never both have the lock. The
// other then holds it in the ordinary way. bias.pml is a model that checks this.

// bias is a goroutine's claim. It is never freed or given to another, since an owner that was
// interrupted may write to it long after it has been revoked.
type bias struct {
	goroutine uintptr
	held      uint32 // only that goroutine writes it
}

// biases is guarded by the lock.
type biases struct {
	lastHolder  uintptr
	streak      int // how often in a row it has taken the lock in the ordinary way
	byGoroutine map[uintptr]*bias
}

// streakForBias ordinary locks cost about as much as one revocation, which bounds what a bias can lose.
const streakForBias = 1024

// enterBiased is the owner's way to lock.
func (l *lock) enterBiased(b *bias) bool {
	if b.held != 0 { // a signal handler has called MPI
		return false
	}
	goruntime.StoreRelease(&b.held, 1)
	if l.bias.Load() != b {
		goruntime.StoreRelease(&b.held, 0)
		return false
	}
	return true
}

// countStreak follows an ordinary lock, and reports whether its holder has earned the bias.
func (b *biases) countStreak(goroutine uintptr) bool {
	if b.lastHolder != goroutine {
		b.lastHolder, b.streak = goroutine, 0
	}
	b.streak++
	return b.streak >= streakForBias
}

// grantBias turns an ordinary hold of the lock into a biased one, if it can.
func (l *lock) grantBias(goroutine uintptr) {
	l.streak = 0
	if goroutine == 0 || !haveMembarrier() {
		return
	}
	if l.byGoroutine == nil {
		l.byGoroutine = map[uintptr]*bias{}
	}
	if l.byGoroutine[goroutine] == nil {
		l.byGoroutine[goroutine] = &bias{goroutine: goroutine}
	}
	b := l.byGoroutine[goroutine]
	atomic.StoreUint32(&b.held, 1)
	l.word = &b.held
	l.bias.Store(b)
}

// revokeBias reports whether it has taken the lock from a goroutine that had the bias.
func (e *Engine) revokeBias() bool {
	b := e.bias.Load()
	if b == nil || !e.bias.CompareAndSwap(b, nil) {
		return false
	}
	if err := fenceAllThreads(); err != nil {
		panic(fmt.Sprintf("progress: membarrier has stopped working: %v", err))
	}
	for try := -32; atomic.LoadUint32(&b.held) != 0; try++ {
		e.giveWay(try)
	}
	return true
}
