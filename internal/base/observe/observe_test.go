package observe

import (
	"fmt"
	"slices"
	"sync"
	"testing"
)

type eventLog struct{ lines []string }

func (d *eventLog) Enter(t *Thread) { d.lines = append(d.lines, fmt.Sprint("enter ", t.Index, t.Call)) }
func (d *eventLog) Leave(t *Thread) { d.lines = append(d.lines, fmt.Sprint("leave ", t.Index, t.Call)) }

func TestInnerCallIsPartOfTheOuter(t *testing.T) {
	d := &eventLog{}
	calls := &Calls{Observers: []Observer{d}}
	outer := calls.Enter("RecvNew")
	calls.Enter("Mprobe").Leave()
	if calls.Current() != outer {
		t.Error("the inner call ended the outer one")
	}
	outer.Leave()
	if want := []string{"enter 0RecvNew", "leave 0RecvNew"}; !slices.Equal(d.lines, want) || calls.Current() != nil {
		t.Errorf("observed %q, and %v is current", d.lines, calls.Current())
	}
}

func TestThreadsInCallsAtOnceAreToldApart(t *testing.T) {
	const threads = 200
	calls, seen := &Calls{}, make([]bool, threads)
	var inside, done sync.WaitGroup
	inside.Add(threads)
	for range threads {
		done.Go(func() {
			thread := calls.Enter("Recv")
			defer thread.Leave()
			inside.Done()
			inside.Wait()
			seen[thread.Index] = calls.Current() == thread
		})
	}
	done.Wait()
	if i := slices.Index(seen, false); i >= 0 {
		t.Errorf("no thread found itself under the index %d", i)
	}
}
