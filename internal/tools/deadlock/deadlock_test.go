package deadlock

import (
	"math"
	"math/rand/v2"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/covey-mpi/covey/internal/base/callsite"
)

// receiving returns a job in which each rank waits for a peer.
func receiving(size int, peer, tag func(rank int) int) Snapshot {
	job := make(Snapshot, size)
	for rank := range job {
		receive := Entry{Kind: Receive, Peer: peer(rank), Local: peer(rank), Tag: tag(rank)}
		job[rank] = State{
			Phase: Blocked, Comms: []Comm{{Name: "W", Peers: [][2]int{{0, size - 1}}}},
			Waits: []Wait{{Call: "MPI_Recv", Where: callsite.Place{Text: "a.c:1"}, Entries: []Entry{receive}}},
		}
	}
	return job
}

func zero(int) int         { return 0 }
func partner(rank int) int { return rank ^ 1 }

func TestOnlyAJobThatCannotMoveIsDeadlocked(t *testing.T) {
	fence := []Wait{{Call: "MPI_Finalize", Fence: true}}
	const moving, stalled, deadlocked = "moving", "stalled", "deadlocked"
	for name, c := range map[string]struct {
		both, second func(s []State)
		want         string
	}{
		"nothing else":         {want: deadlocked},
		"all packets arrived":  {both: func(s []State) { s[0].Sent, s[1].Received = 3, 3 }, want: deadlocked},
		"one has finished":     {both: func(s []State) { s[0].Waits = fence }, want: deadlocked},
		"a packet on its way":  {both: func(s []State) { s[0].Sent = 1 }, want: moving},
		"a packet meanwhile":   {second: func(s []State) { s[0].Sent, s[1].Received = 1, 1 }, want: moving},
		"activity meanwhile":   {second: func(s []State) { s[1].Activity++ }, want: moving},
		"one is silent":        {both: func(s []State) { s[1].Phase = Silent }, want: moving},
		"one has work":         {both: func(s []State) { s[1].Phase = Busy }, want: moving},
		"one may resume":       {both: func(s []State) { s[1].Phase = Finalized }, want: moving},
		"all are at the fence": {both: func(s []State) { s[0].Waits, s[1].Waits = fence, fence }, want: moving},
		"a release on its way": {both: func(s []State) { s[0].Waits, s[1].Fences = fence, 1 }, want: moving},
		"a thread ran":         {second: func(s []State) { s[1].ThreadSwitches++ }, want: stalled},
		"a timer has gone":     {both: func(s []State) { s[1].MayWake = "x" }, second: func(s []State) { s[1].MayWake = "" }, want: stalled},
		"a library may hold":   {both: func(s []State) { s[0].Sent, s[1].Opaque = 1, true }, want: stalled},
		"another job":          {both: func(s []State) { s[0].Sent, s[0].External = 1, true }, want: stalled},
		"one has exited":       {both: func(s []State) { s[1] = State{Phase: Exited} }, want: stalled},
	} {
		before, after := receiving(2, partner, zero), receiving(2, partner, zero)
		if c.both != nil {
			c.both(before)
			c.both(after)
		}
		for _, s := range []Snapshot{before, after} {
			s[0].Sent += math.MaxUint64 // the next packet wraps the count
			s[0].Received += math.MaxUint64
		}
		if c.second != nil {
			c.second(after)
		}
		got := moving
		if v := Analyze(before, after); v.Deadlocked() {
			got = deadlocked
		} else if v.Stalled {
			got = stalled
		}
		if got != c.want {
			t.Errorf("%s: the job is %s, not %s", name, got, c.want)
		}
	}
}

func TestRanksInOneStateFold(t *testing.T) {
	for want, job := range map[string]Snapshot{
		"  ranks 0-255: MPI_Recv at a.c:1, a receive from rank 0 with tag 0 on W\n":                 receiving(256, zero, zero),
		"  ranks 1, 3 ... 255: MPI_Recv at a.c:1, a receive from rank-1 with tag 0 on W\n":          receiving(256, partner, zero),
		"  ranks 0-255, for example rank 0: MPI_Recv at a.c:1, a receive from rank 1 with tag 1 on": receiving(256, partner, partner),
	} {
		if got := job.Report(nil); !strings.Contains(got, want) || strings.Count(got, "\n") > 2 {
			t.Errorf("the report is:\n%s\nwant in it:\n%s", got, want)
		}
	}
}

func TestAnyJobHasATrueCycleAndFitsAScreen(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 200 {
		size := 1 + random.IntN(300)
		peers := make([]int, size)
		for rank := range peers {
			peers[rank] = random.IntN(size)
		}
		job := receiving(size, func(rank int) int { return peers[rank] }, zero)
		ranks := cycle(job)
		for i, rank := range ranks {
			if peers[rank] != ranks[(i+1)%len(ranks)] {
				t.Fatalf("%v is no cycle of %v", ranks, peers)
			}
		}
		if report := job.Report(nil); ranks == nil || strings.Count(report, "\n") > 24 {
			t.Fatalf("the report of %v is:\n%s", peers, report)
		}
	}
}

func TestAListNamesExactlyItsRanks(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	part := regexp.MustCompile(`(\d+), (\d+) \.\.\. (\d+)|(\d+)-(\d+)|and (\d+) more|(\d+)`)
	for range 2000 {
		ranks := random.Perm(14)[:1+random.IntN(14)]
		slices.Sort(ranks)
		var got []int
		for _, match := range part.FindAllStringSubmatch(Ranks(ranks), -1) {
			var n [8]int
			for i, text := range match {
				n[i], _ = strconv.Atoi(text)
			}
			first, last, step := n[1]+n[4]+n[7], n[3]+n[5]+n[7], max(n[2]-n[1], 1)
			for rank := first; rank <= last && n[6] == 0; rank += step {
				got = append(got, rank)
			}
			got = append(got, ranks[len(ranks)-n[6]:]...)
		}
		if !slices.Equal(got, ranks) {
			t.Fatalf("%v reads %q", ranks, Ranks(ranks))
		}
	}
}

// A program that was built earlier sends these names. Without any of them, a healthy job could look deadlocked.
func TestAReplyKeepsTheNamesOfItsProtocol(t *testing.T) {
	reply, _ := ParseReply(0, `{"Phase":4,"Doubt":"has a timer","Stirring":7,"Connected":true,"Waits":[{"Transfers":[{"Peer":3}]}]}`)
	if s := reply.State; s.Phase != Blocked || s.MayWake == "" || s.ThreadSwitches != 7 || !s.External || len(s.Waits[0].Entries) != 1 {
		t.Errorf("it is read as %+v", s)
	}
}
