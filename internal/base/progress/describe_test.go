package progress

import (
	"sync"
	"testing"
	"time"
)

type quietSource struct{ armed bool }

func (*quietSource) Poll() bool  { return false }
func (r *quietSource) Arm() bool { return r.armed }
func (*quietSource) Disarm()     {}

func TestEachWaiterIsDescribedOnceAndOnlySleepIsTrusted(t *testing.T) {
	for _, cThreads := range []bool{false, true} {
		e, err := New(Config{CThreads: cThreads, Spin: time.Hour})
		if err != nil {
			t.Fatal(err)
		}
		var callers sync.WaitGroup
		var waiters []*Waiter
		source := &quietSource{}
		e.Lock()
		e.Enable(source)
		need := e.Need(true)
		for range 3 {
			w := e.NewWaiter(1)
			waiters = append(waiters, w)
			callers.Go(func() {
				e.Lock()
				defer e.Unlock()
				e.Wait(w)
			})
		}
		if e.DescribeWaiters(50*time.Millisecond, func(*Waiter) {}) {
			t.Error("a rank whose source refuses to sleep passed for asleep")
		}
		source.armed = true
		for end := time.Now().Add(time.Minute); ; {
			described := map[*Waiter]int{}
			if e.DescribeWaiters(time.Second, func(w *Waiter) { described[w]++ }) && len(described) == 3 {
				if described[waiters[0]]*described[waiters[1]]*described[waiters[2]] != 1 {
					t.Errorf("it described %v of %v", described, waiters)
				}
				break
			}
			if time.Now().After(end) {
				t.Fatalf("it described %d waiters", len(described))
			}
		}
		need.Release()
		for _, w := range waiters {
			e.Signal(w)
		}
		e.Unlock()
		callers.Wait()
		e.Close()
	}
}
