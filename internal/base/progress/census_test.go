package progress

import (
	"sync"
	"testing"
	"time"
)

type restless struct{ armed bool }

func (*restless) Poll() bool  { return false }
func (r *restless) Arm() bool { return r.armed }
func (*restless) Disarm()     {}

func TestACensusHearsEachWaiterOnceAndOnlyTrustsSleep(t *testing.T) {
	for _, cThreads := range []bool{false, true} {
		e, err := New(Config{CThreads: cThreads, Spin: time.Hour})
		if err != nil {
			t.Fatal(err)
		}
		var callers sync.WaitGroup
		var waiters []*Waiter
		source := &restless{}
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
		if e.Census(50*time.Millisecond, func(*Waiter) {}) {
			t.Error("a rank whose source refuses to sleep passed for asleep")
		}
		source.armed = true
		for end := time.Now().Add(time.Minute); ; {
			heard := map[*Waiter]int{}
			if e.Census(time.Second, func(w *Waiter) { heard[w]++ }) && len(heard) == 3 {
				if heard[waiters[0]]*heard[waiters[1]]*heard[waiters[2]] != 1 {
					t.Errorf("the census heard %v of %v", heard, waiters)
				}
				break
			}
			if time.Now().After(end) {
				t.Fatalf("the census heard %d waiters", len(heard))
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
