package deadlock

import (
	"encoding/json"
	"runtime"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/covey-mpi/covey/internal/base/param"
)

// watch runs a monitor for a simulated minute, over two ranks that wait for each other unless change
// says otherwise. It returns the names of the monitor's calls to the launcher, other than for snapshots,
// and how many requests went to all ranks.
func watch(t *testing.T, action string, change func(s *State, rank, round int)) (calls []string, broadcasts int) {
	frameworks := []*param.Framework{param.Base, {Name: "mpi", Params: []*param.Param{Action, {Name: "mpi_check", Type: param.Bool, Default: "false"}}}}
	params, err := param.Load(frameworks, []string{param.EnvPrefix + "mca_base_param_files=none", param.EnvPrefix + "mpi_deadlock=" + action})
	if err != nil {
		t.Fatal(err)
	}
	synctest.Test(t, func(*testing.T) {
		m, end := &Monitor{open: map[int]chan Reply{}}, time.Now().Add(time.Minute)
		note := func(call string) func(string) { return func(string) { calls = append(calls, call) } }
		send := func(r Request) {
			if time.Now().After(end) {
				runtime.Goexit()
			}
			if r.Interrupt {
				note("interrupt")("")
			}
			if r.Rank == AllRanks {
				broadcasts++
			}
			for rank, s := range receiving(2, partner, zero) {
				s.Round = r.Round
				change(&s, rank, r.Round)
				if s.Phase != Silent && (r.Rank == AllRanks || r.Rank == rank) {
					m.Receive(Reply{rank, s})
				}
			}
		}
		m.launcher = Launcher{
			Size: 2, Params: params, Send: send,
			Warn: note("warn"), End: note("end"), Interrupting: note("interrupting"), OnlyExits: func() {},
		}
		done := make(chan struct{})
		go func() {
			defer close(done)
			m.detect()
		}()
		<-done
	})
	return calls, broadcasts
}

func TestMonitorEndsOnlyADeadlockAndWarnsOnce(t *testing.T) {
	for name, c := range map[string]struct {
		action string
		change func(s *State, rank, round int)
		want   []string
	}{
		"deadlocked":     {"abort", func(*State, int, int) {}, []string{"end"}},
		"told to warn":   {"warn", func(*State, int, int) {}, []string{"warn"}},
		"deferred":       {"abort", func(s *State, _, _ int) { s.Deferred = true }, []string{"interrupting", "interrupt", "end"}},
		"another thread": {"abort", func(s *State, _, _ int) { s.MayWake = OtherThread }, []string{"warn"}},
		"slow network":   {"abort", func(s *State, _, _ int) { s.Sent = 1 }, nil},
		"stopped":        {"abort", func(s *State, rank, _ int) { s.Phase = []Phase{Blocked, Silent}[rank] }, nil},
		"late replies":   {"abort", func(s *State, _, _ int) { s.Round-- }, nil},
	} {
		if calls, _ := watch(t, c.action, c.change); !slices.Equal(calls, c.want) {
			t.Errorf("%s: the monitor called %q", name, calls)
		}
	}
}

func TestMonitorSamplesOnlyARankThatMoves(t *testing.T) {
	calls, broadcasts := watch(t, "abort", func(s *State, rank, round int) { s.Activity = uint64(rank * round) })
	if calls != nil || broadcasts != 2 { // one pair finds rank 1
		t.Errorf("the monitor called %q, and asked all ranks %d times", calls, broadcasts)
	}
}

func TestARankThatReturnsTheRequestIsStarting(t *testing.T) {
	text, _ := json.Marshal(Request{Round: 7, Rank: AllRanks, Timeout: time.Second, Full: true})
	if r, ok := ParseReply(3, string(text)); !ok || r.Rank != 3 || r.State.Round != 7 || r.State.Phase != Starting {
		t.Errorf("got %+v", r)
	}
}
