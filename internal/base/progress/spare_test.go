package progress

import (
	"runtime"
	"testing"
	"time"
)

func TestARankHasASpareProcessorOnlyWhileAGoroutineComputesBesideAWaiter(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
	e, err := New(Config{Spin: time.Hour})
	if err != nil {
		t.Fatal(err)
	}
	defer e.Close()
	e.AllowSpareProcessor()
	if n := runtime.GOMAXPROCS(0); n != 1 {
		t.Fatalf("GOMAXPROCS is %d before anything has waited", n)
	}
	e.Lock()
	w := e.NewWaiter(1)
	go func() {
		for runtime.GOMAXPROCS(0) != 2 {
			for start := Now(); Now()-start < starvedAfter; {
				continue
			}
		}
		e.Lock()
		defer e.Unlock()
		for !e.spareInUse { // the wait outlasts the lease, whose timer then stops
			e.Unlock()
			time.Sleep(spareLease / 10)
			e.Lock()
		}
		e.Signal(w)
	}()
	e.Wait(w)
	e.Unlock()
	for !e.mayAddSpare.Load() {
		time.Sleep(spareLease / 10)
	}
	if n := runtime.GOMAXPROCS(0); n != 1 {
		t.Errorf("GOMAXPROCS is %d once nothing waits", n)
	}
}
