package threads

import (
	"testing"

	"github.com/covey-mpi/covey/internal/base/callsite"
	"github.com/covey-mpi/covey/internal/base/goruntime"
	"github.com/covey-mpi/covey/internal/base/progress"
)

func TestOnlyTheProgramsGoroutinesOutsideAWaitCount(t *testing.T) {
	wait, poll := goruntime.FuncName((*progress.Engine).Wait), goruntime.FuncName((*progress.Engine).Poll)
	for name, c := range map[string]struct {
		state     goruntime.State
		functions []string
		want      Others
		inMPI     int
	}{
		"waits in MPI":       {goruntime.Active, []string{wait, "main.main"}, Others{}, 1},
		"is in another call": {goruntime.OnLock, []string{poll, "main.main"}, Others{Active: true}, 0},
		"is the library's":   {goruntime.Active, []string{wait, poll}, Others{}, 0},
		"computes":           {goruntime.Active, []string{"main.main"}, Others{Active: true}, 0},
		"selects":            {goruntime.OnChannel, []string{"main.main"}, Others{Selecting: true}, 0},
		"waits for a lock":   {goruntime.OnLock, []string{"main.main"}, Others{}, 0},
	} {
		all := []goruntime.Goroutine{{State: goruntime.Active}, {State: c.state, Functions: c.functions}}
		if got, inMPI := classify(all, callsite.Internal); got != c.want || inMPI != c.inMPI {
			t.Errorf("a goroutine that %s gives %+v, with %d in MPI", name, got, inMPI)
		}
	}
}
