package pmi

import (
	"bufio"
	"fmt"
	"io"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"

	"github.com/covey-mpi/covey/internal/base/shm"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func succeed(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Error(err)
	}
}

func TestFenceWaitsForEveryRankThatHasNotFinalized(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store := NewStore(NewJob(3, false), nil)
		a, b, c := must(store.Join(0)), must(store.Join(1)), must(store.Join(2))
		var passed atomic.Int32
		fence := func(rank Client) {
			succeed(t, rank.Fence())
			passed.Add(1)
		}
		expect := func(want int32) {
			t.Helper()
			if synctest.Wait(); passed.Load() != want {
				t.Fatalf("%d ranks have passed, not %d", passed.Load(), want)
			}
		}
		go fence(a)
		succeed(t, b.Finalize())
		expect(0)
		succeed(t, c.Finalize())
		expect(1)
		succeed(t, b.Resume())
		go fence(a)
		go fence(c) // which resumes it
		expect(1)
		go fence(b)
		expect(4)
	})
}

// recordingRelay is the rest of a job, as a list of what it was asked.
type recordingRelay struct{ calls []string }

func (d *recordingRelay) Fence() { d.calls = append(d.calls, "fence") }
func (d *recordingRelay) SetFinalized(all bool) {
	d.calls = append(d.calls, fmt.Sprint("finalized ", all))
}

func (*recordingRelay) Command([]byte) ([]byte, error) { return nil, nil }

func (d *recordingRelay) Get(peer Proc, key string) string {
	d.calls = append(d.calls, fmt.Sprint("get ", peer.Rank))
	return key + " of " + peer.String()
}

func TestOtherHostsAreAskedOnlyOnDemandAndOnce(t *testing.T) {
	job, rest := NewJob(4, false), &recordingRelay{}
	job.Placement = Place([]int{0, 1, 0, 1})
	store := NewStore(job, nil)
	store.Confine(1, 2, rest)
	if _, err := store.Join(2); err == nil {
		t.Error("a rank of another host joined")
	}
	ranks := []Client{must(store.Join(1)), must(store.Join(3))}
	var fencing sync.WaitGroup
	for _, rank := range ranks {
		succeed(t, rank.Put("key", "local"))
		fencing.Go(func() { succeed(t, rank.Fence()) })
	}
	fencing.Wait()
	for _, rank := range ranks {
		if got := must(rank.Get(Proc{job.ID, 3}, "key")) + ", " + must(rank.Get(Proc{job.ID, 2}, "key")); got != "local, key of rank 2" {
			t.Errorf("got %s", got)
		}
		succeed(t, rank.Finalize())
	}
	succeed(t, ranks[0].Resume())
	if got := strings.Join(rest.calls, ", "); got != "fence, get 2, finalized true, finalized false" {
		t.Errorf("the other hosts were asked: %s", got)
	}
}

// FuzzServerOutlivesItsClients has some process write anything, and then a true rank join.
func FuzzServerOutlivesItsClients(f *testing.F) {
	hello := `{"Op":"join","Rank":1,"Version":"` + protocol + "\"}\n"
	for _, seed := range []string{
		"GET / HTTP/1.1\r\n\r\n", strings.Repeat("[", 2*maxCall), `{"Op":"join","Version":"covey-pmi-0"}` + "\n",
		strings.Replace(hello, "1", "-1", 1), hello + `{"Op":"get","Rank":-5}` + "\n" + `{"Op":"dance"}` + "\n",
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		store := NewStore(NewJob(2, false), func(int, int, string) {})
		defer store.Break(io.EOF)
		rank := must(store.Join(0))
		server := must(Serve(store, func(int, string, bool) {}, func(err error) { t.Error(err) }))
		defer server.Close()
		conn := must(shm.Dial(server.Name))
		defer conn.Close()
		go func() {
			_, _ = io.WriteString(conn, text) // the server may hang up first
			_ = conn.CloseWrite()
		}()
		_, _ = io.Copy(io.Discard, conn)
		succeed(t, rank.Put("key", "value"))
		if _, err := dial(server.Name, "0", false); err == nil || !strings.Contains(err.Error(), "already started MPI as rank 0") {
			t.Errorf("the server's answer to a second rank 0 is %v", err)
		}
	})
}

// Programs carry their own copy of the client, so these names must not change.
func TestTheServerKeepsTheNamesOfEachProtocolThatItServes(t *testing.T) {
	for _, version := range served {
		dialects := make(chan string, 1)
		store := NewStore(Job{ID: 1, Size: 1, Oversubscribed: true, AnyOversubscribed: true, ManyHosts: true}, nil)
		server := must(Serve(store, func(_ int, dialect string, _ bool) { dialects <- dialect }, func(err error) { t.Error(err) }))
		conn := must(shm.Dial(server.Name))
		fmt.Fprintf(conn, `{"ID":1,"Op":"join","Version":%q,"Format":%q}`+"\n", version, format())
		answer := must(bufio.NewReader(conn).ReadString('\n'))
		for _, field := range []string{"Crowded", "AnyCrowded", "Roomy"} {
			if !strings.Contains(answer, `"`+field+`":true`) {
				t.Fatalf("%s is answered with %s", version, answer)
			}
		}
		if err := CheckDialects(0, Dialect(), 1, <-dialects); (err == nil) != (version == protocol) {
			t.Errorf("a job that mixes %s and %s gives %v", protocol, version, err)
		}
		conn.Close()
		server.Close()
	}
}
