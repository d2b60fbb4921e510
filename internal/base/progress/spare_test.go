package progress

import (
	"runtime"
	"testing"
	"time"
)

func TestTheSpareProcessorIsWithheldOnlyWhileCallersTakeTurns(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
	e, err := New(Config{})
	if err != nil {
		t.Fatal(err)
	}
	defer e.Close()
	e.AddSpareProcessor()
	if n := runtime.GOMAXPROCS(0); n != 2 {
		t.Fatalf("GOMAXPROCS is %d", n)
	}
	for runtime.GOMAXPROCS(0) != 1 {
		e.Lock()
		for range 2 * busyTurns {
			e.countTurn()
		}
		e.Unlock()
		runtime.Gosched()
	}
	for withheld := true; withheld; time.Sleep(sparePause) {
		e.Lock()
		withheld = e.spare.withheld
		e.Unlock()
	}
	if n := runtime.GOMAXPROCS(0); n != 2 {
		t.Errorf("GOMAXPROCS is %d once the turns have stopped", n)
	}
}
