package trace

import (
	"math/rand/v2"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/covey-mpi/covey/internal/base/callsite"
	"github.com/covey-mpi/covey/internal/base/observe"
	"github.com/covey-mpi/covey/internal/rte/pmi"
)

// job is a rank and its collector, with a stand-in for mpirun.
type job struct {
	*Collector
	recorder *Recorder
	calls    *observe.Calls

	mu       sync.Mutex
	timeline []byte
	summary  Summary
	skews    []Skew
	trouble  string
}

const ahead = int64(time.Hour) // mpirun's clock is

func start(t testing.TB, mode Mode) *job {
	j, clock, ready := &job{}, NewClock(), make(chan struct{})
	var err error
	j.Collector, err = Collect(mode, true, func(body any) {
		<-ready
		j.mu.Lock()
		defer j.mu.Unlock()
		switch body := body.(type) {
		case Chunk:
			j.timeline = append(j.timeline, body.Records...)
			time.AfterFunc(20*time.Millisecond, func() { j.Handle(Stored{}) }) // so that the ring fills
		case Summary:
			j.summary = body
		case Ping:
			j.Handle(Pong{clock.Now() + ahead})
		case Skew:
			j.skews = append(j.skews, body)
		case Trouble:
			j.trouble = body.Reason
		}
	})
	if close(ready); err == nil {
		j.recorder, err = connectAt(j.Name, pmi.Proc{Job: 1, Rank: 2}, callsite.Caller, 1<<32-2*batch)
	}
	if err != nil {
		t.Fatal(err)
	}
	j.calls = &observe.Calls{Observers: []observe.Observer{j.recorder}}
	return j
}

func TestEveryRecordOfEveryThreadArrives(t *testing.T) {
	const threads, each = 4, 20000
	names := []string{"MPI_Send", "MPI_Test", "MPI_Neighbor_alltoallw_init_with_a_name_of_three_pieces"}
	j := start(t, Timeline)
	peer, via := j.recorder.Peer(pmi.Proc{Job: 1}), j.recorder.Name("tcp")
	var running sync.WaitGroup
	var made [threads][]string
	for thread := range threads {
		running.Go(func() {
			random := rand.New(rand.NewPCG(uint64(thread), 0))
			for range each {
				name := names[random.IntN(len(names))]
				call := j.calls.Enter(name)
				if made[call.Index] = append(made[call.Index], name); name == "MPI_Send" {
					r := Record{Kind: Sent, Name: via, Thread: int32(call.Index)}
					r.SetMessage(&Message{Peer: peer, Bytes: 5})
					j.recorder.Add(&r)
				}
				call.Leave()
			}
		})
	}
	running.Wait()
	j.Close()

	var shown [threads][]string
	var r Record
	var sends int64
	for encoded := range slices.Chunk(j.timeline, RecordSize) {
		if r.Decode(encoded); r.Kind == Call {
			shown[r.Thread] = append(shown[r.Thread], slices.Repeat([]string{j.summary.Names[r.Name]}, int(r.C))...)
		} else if r.Kind == Sent {
			sends++
		}
	}
	if !slices.EqualFunc(made[:], shown[:], slices.Equal) {
		t.Error("the timeline has other calls than the threads made")
	}
	s := &j.summary
	if s.Calls[slices.Index(s.Names, "MPI_Send")].Count != sends || s.Peers[peer].Links[0].Volume != (Volume{sends, 5 * sends}) ||
		s.Sizes[PointToPoint][3].Messages != sends || s.Busy <= 0 || s.Busy > s.End-s.Begin {
		t.Errorf("%d sends gave the summary %+v", sends, s)
	}
	if last := j.skews[len(j.skews)-1]; len(j.skews) < 2 || last.Least > ahead+1e5 || last.Most < ahead-1e5 {
		t.Errorf("the skews are %+v", j.skews)
	}
}

func TestOverwrittenRingIsReported(t *testing.T) {
	j := start(t, Summaries)
	j.recorder.Add(&Record{Kind: leave, Thread: 99})
	if j.Close(); j.trouble == "" {
		t.Error("a record of an unknown thread passed")
	}
}

func BenchmarkCall(b *testing.B) {
	j := start(b, Summaries)
	defer j.Close()
	for b.Loop() {
		j.calls.Enter("MPI_Send").Leave()
	}
}

func TestStopwatchKeepsToTheClock(t *testing.T) {
	const slack = int64(time.Microsecond)
	s := stopwatch{Clock: NewClock()}
	for end, last := s.Now()+20*baseline, int64(0); last < end; {
		before, now, after := s.Now(), s.now(), s.Now()
		if now < last || now < before-slack || now > after+slack {
			t.Fatalf("after %d it read %d, between the clock's %d and %d", last, now, before, after)
		}
		last = now
	}
}
